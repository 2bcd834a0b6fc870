//! Futex waits, timed at context switches, so that no system call on the host pays for it.

use crate::maps::{self, FUTEX_WAITS};
use crate::task::{self, CurrentMemory, INTERRUPTIBLE, Switch, Task, TaskIterator};
use aya_ebpf::helpers::generated::bpf_get_prandom_u32;
use gmp_ebpf::futex::{FutexKind, FutexWait};
use gmp_ebpf::histogram::TIME;
use gmp_ebpf::target::{Hit, Target};

#[unsafe(no_mangle)]
#[unsafe(link_section = "tp_btf/sched_switch")]
extern "C" fn sched_switch(switch: &Switch) -> i32 {
    if let Some(target) = note_run(switch.previous)
        && switch.preempted as u8 == 0
        && switch.previous_state as u32 & INTERRUPTIBLE != 0
    {
        begin_wait(target, switch.previous);
    }
    if let Some(target) = note_run(switch.next) {
        end_wait(target, switch.next.tid());
    }
    0
}

/// The task's target, if it is watched, which the sampler must now read again.
#[inline(always)]
fn note_run(task: Task) -> Option<&'static Target> {
    let tgid = task.tgid();
    if tgid == 0 {
        return None;
    }
    let (_, target) = maps::target(tgid)?;
    maps::count(Hit::Switch);
    // A load first keeps the cache line shared between the CPUs.
    if target.has_run.get() == 0 {
        target.has_run.set(1);
    }
    Some(target)
}

/// A wait is chosen at its start, and at random, so that its length has no say in the choice.
#[inline(always)]
fn begin_wait(target: &Target, task: Task) -> Option<()> {
    let mask = target.futex_mask.get() as u32;
    // SAFETY: the helper has no preconditions.
    if mask != 0 && unsafe { bpf_get_prandom_u32() } & mask != 0 {
        return None;
    }
    let address = task.registers().awaited_futex()?;
    let wait = FutexWait {
        start: task::now(),
        serial: target.serial,
        weight: mask.wrapping_add(1),
        kind: target.futex_plan.classify(&CurrentMemory, address) as u32,
    };
    maps::count(Hit::Futex);
    FUTEX_WAITS.insert(task.tid(), wait, 0).ok()
}

#[inline(always)]
fn end_wait(target: &Target, tid: u32) -> Option<()> {
    // SAFETY: the map is preallocated, and only this thread's own switches write its entry.
    let wait = *unsafe { FUTEX_WAITS.get(tid) }?;
    FUTEX_WAITS.remove(tid).ok()?;
    if wait.serial == target.serial {
        let nanos = task::now().wrapping_sub(wait.start);
        // Linux 6.1 forgets a comparison made after the index went to the stack, but not a mask.
        const { assert!(FutexKind::ALL.len().is_power_of_two()) };
        let waits = &target.futex_waits[wait.kind as usize % FutexKind::ALL.len()];
        waits.record(&TIME, nanos, wait.weight.into());
    }
    Some(())
}

/// Counts the threads of one process that are in a futex wait now, however old it is.
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter.s/task")]
extern "C" fn census(context: &TaskIterator) -> i32 {
    count_waiter(context);
    TaskIterator::NEXT
}

#[inline(always)]
fn count_waiter(context: &TaskIterator) -> Option<()> {
    let task = context
        .task
        .filter(|task| task.state() & INTERRUPTIBLE != 0)?;
    let address = task.registers().awaited_futex()?;
    let (_, target) = maps::target(task.tgid())?;
    let kind = target.futex_plan.classify(&task, address);
    target.futex_waiters.get(kind as usize)?.add(1);
    Some(())
}
