//! The program behind the full-rate USDT probes. The link's cookie says which one fired.

use super::ring::{record, recording_of};
use super::threads::event;
use crate::task::{CurrentMemory, Task};
use aya_ebpf::helpers::generated::{bpf_get_attach_cookie, bpf_get_current_task_btf};
use aya_ebpf::macros::map;
use aya_ebpf::maps::LruHashMap;
use gmp_abi::GStatus;
use gmp_abi::probe::Probe;
use gmp_ebpf::ReadMemory;
use gmp_ebpf::task::Registers;
use gmp_ebpf::trace::{Event, GPlan, Kind};

/// How far down the list of Ms a thread's own is looked for.
const MAX_MS: u32 = 1024;

/// The addresses that a thread leads to.
#[repr(C)]
struct Thread {
    /// Its M, or 0 if that was not found.
    m: u64,
    /// The last G that it was seen with. An M lets go of its G before it reports the run's end.
    g: u64,
}

#[map]
static THREADS: LruHashMap<u32, Thread> = LruHashMap::with_max_entries(4 * MAX_MS, 0);

#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
extern "C" fn trace_probe(registers: &Registers) -> i32 {
    let task = Task::current();
    let Some(recording) = recording_of(task) else {
        return 0;
    };
    // SAFETY: `registers` is the program's context.
    let probe = unsafe { bpf_get_attach_cookie(core::ptr::from_ref(registers).cast_mut().cast()) };
    let [first, second, third, ..] = registers.probe_arguments();
    record(recording, || {
        let mut event = event(task, Kind::Probe);
        event.code = probe as u8;
        event.arguments = [first, second, third];
        let running = GStatus::Running as u64;
        if probe == Probe::Casgstatus as u64 && (second == running || third == running) {
            describe_g(&recording.g_plan, &mut event);
        }
        event
    });
    0
}

/// A probe gives only the goroutine's id. By the time that the agent could look, it may be over.
#[inline(always)]
fn describe_g(plan: &GPlan, event: &mut Event) -> Option<()> {
    let field = |record: u64, offset: u64| CurrentMemory.word(record.wrapping_add(offset));
    // SAFETY: the map is preallocated, and only this thread uses its entry. Were the entry evicted
    // meanwhile, the comparison of ids would still keep a wrong G from being described.
    let thread = unsafe { &mut *thread(plan, event.tid)? };
    event.p = field(thread.m, plan.p)?;
    let g = match field(thread.m, plan.g)? {
        0 => thread.g,
        g => g,
    };
    thread.g = g;
    if field(g, plan.id)? == event.arguments[0] {
        event.reason = field(g, plan.reason)? as u8;
        event.start = field(g, plan.start)?;
    }
    Some(())
}

#[inline(always)]
fn thread(plan: &GPlan, tid: u32) -> Option<*mut Thread> {
    THREADS.get_ptr_mut(tid).or_else(|| {
        let m = search(plan, tid).unwrap_or(0);
        THREADS.insert(tid, &Thread { m, g: 0 }, 0).ok()?;
        THREADS.get_ptr_mut(tid)
    })
}

#[inline(always)]
fn search(plan: &GPlan, tid: u32) -> Option<u64> {
    let mut link = plan.all_ms;
    for _ in 0..MAX_MS {
        let m = CurrentMemory.word(link)?;
        if CurrentMemory.word(m.wrapping_add(plan.tid))? as u32 == tid {
            return Some(m);
        }
        link = m.wrapping_add(plan.next);
    }
    None
}

impl Task {
    #[inline(always)]
    fn current() -> Self {
        // SAFETY: a `Task` is a pointer that is not null, and some task always runs.
        unsafe { core::mem::transmute(bpf_get_current_task_btf()) }
    }
}
