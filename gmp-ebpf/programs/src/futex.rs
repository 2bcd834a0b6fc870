//! Futex waits, timed at context switches, so that no system call on the host pays for it.
//! A switch calls no helper unless it begins or ends a wait that is timed.

use crate::maps::{self, FUTEX_WAITS};
use crate::task::{self, CurrentMemory, INTERRUPTIBLE, Switch, Task};
use gmp_ebpf::futex::{FutexKind, FutexWait};
use gmp_ebpf::histogram::TIME;
use gmp_ebpf::target::{Hit, Target};

#[unsafe(no_mangle)]
#[unsafe(link_section = "tp_btf/sched_switch")]
extern "C" fn sched_switch(switch: &Switch) -> i32 {
    if let Some((target, switches)) = note_run(switch.previous)
        && switch.preempted as u8 == 0
        && switch.previous_state as u32 & INTERRUPTIBLE != 0
        // A wait is chosen at its start, so that its length has no say in the choice.
        && let Some(weight) = target.wait_sampler.draw(switches)
    {
        begin_wait(target, switch.previous, weight);
    }
    if let Some((target, _)) = note_run(switch.next) {
        end_wait(target, switch.next.tid());
    }
    0
}

/// If the task is watched: its target, which the sampler must now read again, and how often this
/// CPU has come here.
#[inline(always)]
fn note_run(task: Task) -> Option<(&'static Target, u64)> {
    let (_, target) = maps::target(task.tgid())?;
    // A load first keeps the cache line shared between the CPUs.
    if target.has_run.get() == 0 {
        target.has_run.set(1);
    }
    Some((target, maps::count(Hit::Switch)?))
}

#[inline(always)]
fn begin_wait(target: &Target, task: Task, weight: u32) -> Option<()> {
    let address = task.registers().awaited_futex()?;
    let wait = FutexWait {
        start: task::now(),
        serial: target.serial,
        weight,
        kind: target.futex_plan.classify(&CurrentMemory, address) as u32,
    };
    maps::count(Hit::Futex);
    target.wait_sampler.spend();
    FUTEX_WAITS.insert(task.tid(), wait, 0).ok()?;
    target.timed.of(task.tid()).add(1);
    Some(())
}

#[inline(always)]
fn end_wait(target: &Target, tid: u32) -> Option<()> {
    let timed = target.timed.of(tid);
    if timed.get() == 0 {
        return None;
    }
    // SAFETY: the map is preallocated, and only this thread's own switches write its entry.
    let wait = *unsafe { FUTEX_WAITS.get(tid) }?;
    FUTEX_WAITS.remove(tid).ok()?;
    if wait.serial == target.serial {
        timed.add(1_u64.wrapping_neg());
        let nanos = task::now().wrapping_sub(wait.start);
        // Linux 6.1 forgets a comparison made after the index went to the stack, but not a mask.
        const { assert!(FutexKind::ALL.len().is_power_of_two()) };
        let waits = &target.futex_waits[wait.kind as usize % FutexKind::ALL.len()];
        waits.record(&TIME, nanos, wait.weight.into());
    }
    Some(())
}
