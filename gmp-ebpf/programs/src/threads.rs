//! A look at every thread of one process, for a fraction of what `/proc` takes.

use crate::maps;
use crate::task::{INTERRUPTIBLE, Task, TaskIterator};
use gmp_ebpf::futex::FutexKind;
use gmp_ebpf::task::Thread;

#[unsafe(no_mangle)]
#[unsafe(link_section = "iter.s/task")]
extern "C" fn threads(context: &TaskIterator) -> i32 {
    if let Some(task) = context.task {
        let [run_delay, timeslices] = task.cpu_waits();
        context.write(&Thread {
            tid: task.tid(),
            futex_kind: futex_kind(task).map_or(u32::MAX, |kind| kind as u32),
            start_time: task.start_time(),
            run_delay,
            timeslices,
        });
    }
    TaskIterator::NEXT
}

/// The kind of the wait that it is in now, however old that is.
#[inline(always)]
fn futex_kind(task: Task) -> Option<FutexKind> {
    if task.state() & INTERRUPTIBLE == 0 {
        return None;
    }
    let address = task.registers().awaited_futex()?;
    let (_, target) = maps::target(task.tgid())?;
    Some(target.futex_plan.classify(&task, address))
}
