//! The clocks: the kernel's, which the kernel programs read too, and the cost of the agent's work.

use gmp_model::ids::Time;
use rustix::time::{ClockId, clock_gettime};
use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

static OWN_OFFSET: LazyLock<u64> =
    LazyLock::new(|| std::fs::File::open("/proc/self/timens_offsets").map_or(0, namespace_offset));

/// `CLOCK_MONOTONIC` outside any time namespace, in nanoseconds.
pub fn monotonic() -> u64 {
    (read(ClockId::Monotonic).as_nanos() as u64).wrapping_sub(*OWN_OFFSET)
}

/// The same, as the model has it.
pub fn now() -> Time {
    Time(monotonic())
}

/// The CPU time of the calling thread.
pub fn thread_cpu() -> Duration {
    read(ClockId::ThreadCPUTime)
}

/// The CPU time of the agent.
pub fn process_cpu() -> Duration {
    read(ClockId::ProcessCPUTime)
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

/// What a `timens_offsets` file adds to `CLOCK_MONOTONIC`, in nanoseconds, with wrapping.
pub fn namespace_offset(file: impl Read) -> u64 {
    let text = std::io::read_to_string(file).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix("monotonic"));
    let numbers = line.unwrap_or_default().split_whitespace();
    let parts = numbers
        .filter_map(|n| n.parse::<i64>().ok())
        .zip([1_000_000_000, 1]);
    parts.map(|(n, unit)| n.saturating_mul(unit)).sum::<i64>() as u64
}

/// Asks the kernel to run the calling thread as soon as its sleeps end. Otherwise it would wake
/// along with the watched programs' timers, or wait until they rest, and see too little of their work.
///
/// Returns whether the kernel agreed, as it does from Linux 6.12, or an operator has chosen a policy.
pub fn wake_on_time() -> bool {
    const SHORTEST_SLICE: u64 = 100_000;
    rustix::thread::set_current_timer_slack(Some(std::num::NonZero::<u64>::MIN)).ok();
    scheduling().filter(is_ordinary).is_none_or(|before| {
        // A thread with a shorter slice preempts one with a longer. Older kernels ignore it.
        set_scheduling(libc::sched_attr {
            sched_runtime: SHORTEST_SLICE,
            ..before
        });
        scheduling().is_some_and(|after| after.sched_runtime == SHORTEST_SLICE)
    })
}

/// The same on any kernel and beside programs of any priority, for a thread that only ever runs briefly:
/// it takes the lowest real-time priority. That needs `CAP_SYS_NICE` or an `RLIMIT_RTPRIO`. Returns
/// whether that or [`wake_on_time`] worked.
pub fn preempt_on_time() -> bool {
    let has_short_slice = wake_on_time();
    let is_real_time = scheduling().filter(is_ordinary).is_some_and(|before| {
        set_scheduling(libc::sched_attr {
            sched_policy: libc::SCHED_FIFO as u32,
            sched_flags: libc::SCHED_FLAG_RESET_ON_FORK as u64,
            sched_priority: 1,
            sched_runtime: 0,
            ..before
        })
    });
    has_short_slice || is_real_time
}

fn is_ordinary(now: &libc::sched_attr) -> bool {
    now.sched_policy == libc::SCHED_OTHER as u32
}

fn scheduling() -> Option<libc::sched_attr> {
    // SAFETY: the struct holds only integers, and the call writes no more of it than its size.
    unsafe {
        let mut attr: libc::sched_attr = std::mem::zeroed();
        let size = size_of_val(&attr);
        (libc::syscall(libc::SYS_sched_getattr, 0, &mut attr, size, 0) == 0).then_some(attr)
    }
}

fn set_scheduling(attr: libc::sched_attr) -> bool {
    // SAFETY: the call reads the struct, whose size the kernel itself filled in.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &attr, 0) == 0 }
}

/// The present second of Unix time. It does not jump when the system's clock is set.
pub fn second() -> gmp_model::history::Second {
    static BOOT: LazyLock<Duration> =
        LazyLock::new(|| read(ClockId::Realtime).saturating_sub(uptime()));
    (*BOOT + uptime()).as_secs()
}

/// The time since boot.
pub fn uptime() -> Duration {
    read(ClockId::Boottime)
}
