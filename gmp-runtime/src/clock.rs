//! Time as nanoseconds of `CLOCK_MONOTONIC`, the unit of the status block.

use rustix::time::{ClockId, Timespec};
use std::time::Duration;

pub(crate) const MICROSECOND: u64 = 1_000;
pub(crate) const MILLISECOND: u64 = 1_000_000;
pub(crate) const SECOND: u64 = 1_000_000_000;

/// A time that does not come.
pub(crate) const NEVER: u64 = u64::MAX;

#[inline]
pub(crate) fn now() -> u64 {
    read(ClockId::Monotonic)
}

/// The time at the kernel's last tick, a few milliseconds ago at most. It is cheaper to read.
#[inline]
pub(crate) fn coarse() -> u64 {
    read(ClockId::MonotonicCoarse)
}

#[cfg(not(loom))]
#[inline]
fn read(clock: ClockId) -> u64 {
    let now = rustix::time::clock_gettime(clock);
    now.tv_sec as u64 * SECOND + now.tv_nsec as u64
}

#[cfg(loom)]
thread_local!(pub(crate) static MODEL_TIME: std::cell::Cell<u64> = const { std::cell::Cell::new(SECOND) });

/// A model's time passes only by [`advance`], and by readings. Each of those takes long enough that
/// no P has short runs unless the model arranges it.
#[cfg(loom)]
fn read(_: ClockId) -> u64 {
    advance(20 * MICROSECOND);
    MODEL_TIME.get()
}

#[cfg(loom)]
pub(crate) fn advance(nanos: u64) {
    MODEL_TIME.set(MODEL_TIME.get() + nanos);
}

/// The time `duration` after `start`, or [`NEVER`] if that is out of range.
#[inline]
pub(crate) fn after(start: u64, duration: Duration) -> u64 {
    start.saturating_add(duration.as_nanos().try_into().unwrap_or(NEVER))
}

/// What is left until `deadline`, as the timeout of a system call.
pub(crate) fn timeout(deadline: u64) -> Option<Timespec> {
    let left = (deadline != NEVER).then(|| deadline.saturating_sub(now()))?;
    Some(Timespec {
        tv_sec: (left / SECOND) as i64,
        tv_nsec: (left % SECOND) as i64,
    })
}
