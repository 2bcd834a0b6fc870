//! The clocks: the kernel's, which the kernel programs read too, and the cost of the agent's work.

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
