//! The sampler: task iterators, each limited to one process, that run when the agent reads them.

use crate::maps;
use crate::task::{self, Task, TaskIterator};
use gmp_ebpf::ReadMemory;
use gmp_ebpf::sample::{self, Outcome, Subject};
use gmp_ebpf::task::Identity;

/// Tells the agent, which may be in another PID namespace, how the kernel knows this process.
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter/task")]
extern "C" fn identify(context: &TaskIterator) -> i32 {
    if let Some(task) = context.task.filter(|task| task.tid() == task.tgid()) {
        context.write(&task.identity());
    }
    TaskIterator::NEXT
}

/// Takes one step of a sample. The iterator never moves on, so each step costs one system call.
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter.s/task")]
extern "C" fn sample(context: &TaskIterator) -> i32 {
    take_step(context);
    TaskIterator::AGAIN
}

#[inline(always)]
fn take_step(context: &TaskIterator) -> Option<()> {
    let task = context.task?;
    let (index, target) = maps::target(task.tgid())?;
    if target.request.outcome.get() != Outcome::Requested as u64 {
        return None;
    }
    let page = maps::PAGES.get(target.request.page.get() as u32)?;
    // SAFETY: the agent runs one step of a target at a time, and nothing else uses its scratch.
    let scratch = unsafe { &mut *maps::SCRATCH.get_ptr_mut(index)? };
    let identity = &target.identity;
    sample::step(&Watched { task, identity }, target, page, scratch);
    Some(())
}

struct Watched<'a> {
    task: Task,
    identity: &'a Identity,
}

impl ReadMemory for Watched<'_> {
    #[inline(always)]
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.task.read(address, into)
    }
}

impl Subject for Watched<'_> {
    #[inline(always)]
    fn is_unchanged(&self) -> bool {
        self.task.identity() == *self.identity
    }

    #[inline(always)]
    fn is_suspended(&self) -> bool {
        self.task.is_suspended()
    }

    #[inline(always)]
    fn now(&self) -> u64 {
        task::now()
    }
}
