//! The waits of threads, from the kernel's scheduler.

use super::ring::{record, recording_of};
use crate::task::{self, CurrentMemory, INTERRUPTIBLE, Switch, Task, TaskIterator};
use aya_ebpf::helpers::bpf_probe_read_kernel;
use gmp_ebpf::ReadMemory;
use gmp_ebpf::trace::{Event, Kind, Recording, ThreadOffsets};

/// The agent fills this in before it loads the programs.
#[unsafe(no_mangle)]
static THREAD_OFFSETS: ThreadOffsets = ThreadOffsets {
    flags: 0,
    thread_pid: 0,
    level: 0,
    numbers: 0,
};

/// The flag of a task that is on its way out, and may have lost its id.
const EXITING: u32 = 4;

/// The size of `struct upid`, which starts with the id.
const UPID: u64 = 16;

/// An event of `task`, now.
#[inline(always)]
pub fn event(task: Task, kind: Kind) -> Event {
    Event {
        time: task::now(),
        tid: own_tid(task).unwrap_or(0),
        kind: kind as u8,
        ..Event::default()
    }
}

/// The id by which the thread knows itself, and which its M holds.
#[inline(always)]
fn own_tid(task: Task) -> Option<u32> {
    let pid: u64 = task.field(&THREAD_OFFSETS.thread_pid);
    // SAFETY: the helper checks the addresses. The offsets are volatile for the reason in `field`.
    unsafe {
        let at = |offset| pid.wrapping_add(core::ptr::read_volatile::<u32>(offset).into());
        let level = bpf_probe_read_kernel(at(&THREAD_OFFSETS.level) as *const u32).ok()?;
        let number = at(&THREAD_OFFSETS.numbers).wrapping_add(u64::from(level) * UPID);
        bpf_probe_read_kernel(number as *const u32).ok()
    }
}

#[inline(always)]
fn traced(task: Task) -> Option<&'static Recording> {
    recording_of(task).filter(|_| task.field::<u32>(&THREAD_OFFSETS.flags) & EXITING == 0)
}

/// The event of a task that sleeps in `state`.
#[inline(always)]
fn sleep(recording: &Recording, task: Task, state: u32, memory: &impl ReadMemory) -> Event {
    let (mut event, registers) = (event(task, Kind::Sleep), task.registers());
    event.arguments[0] = registers.system_call();
    if state & INTERRUPTIBLE != 0
        && let Some(address) = registers.awaited_futex()
    {
        event.kind = Kind::FutexWait as u8;
        event.code = recording.futex_plan.classify(memory, address) as u8;
    }
    event
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "tp_btf/sched_switch")]
extern "C" fn trace_switch(switch: &Switch) -> i32 {
    let (previous, state) = (switch.previous, switch.previous_state as u32);
    if let Some(recording) = traced(previous) {
        record(recording, || {
            match switch.preempted as u8 != 0 || state == 0 {
                true => event(previous, Kind::Preempted),
                false => sleep(recording, previous, state, &CurrentMemory),
            }
        });
    }
    note(switch.next, Kind::Resumed)
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "tp_btf/sched_wakeup")]
extern "C" fn trace_wakeup(task: &Task) -> i32 {
    note(*task, Kind::Woken)
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "tp_btf/sched_wakeup_new")]
extern "C" fn trace_birth(task: &Task) -> i32 {
    note(*task, Kind::Woken)
}

#[inline(always)]
fn note(task: Task, kind: Kind) -> i32 {
    if let Some(recording) = traced(task) {
        record(recording, || event(task, kind));
    }
    0
}

/// Records the waits that are under way, and tells the agent how the kernel knows the process.
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter.s/task")]
extern "C" fn trace_survey(context: &TaskIterator) -> i32 {
    if let Some(task) = context.task {
        if task.tid() == task.tgid() {
            context.write(&task.tgid());
        }
        let state = task.state();
        if let Some(recording) = traced(task).filter(|_| state != 0) {
            record(recording, || Event {
                found: 1,
                ..sleep(recording, task, state, &task)
            });
        }
    }
    TaskIterator::NEXT
}
