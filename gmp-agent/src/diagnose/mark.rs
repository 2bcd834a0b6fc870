//! The little of a reading that the rules need, so that a dozen can be kept for every process.

use crate::model::{FutexKind, Histogram, Observation, Reading};
use std::sync::Arc;
use std::time::Instant;

/// A process's totals at one moment.
pub struct Mark {
    pub(super) at: Instant,
    pub(super) observed: Arc<Observation>,
    /// The time that the samples stand for.
    pub(super) sampled_seconds: f64,
    pub(super) busy_seconds: f64,
    pub(super) spinning_seconds: f64,
    /// Stops of the world, where they are sampled because the runtime does not count them all.
    pub(super) stopped_seconds: Option<f64>,
    pub(super) suspended_seconds: f64,
    pub(super) long_slice_seconds: Option<f64>,
    /// Goroutines in the run queues at the last sample.
    pub(super) runnable: u64,
    pub(super) depth: Histogram,
    pub(super) lateness: Option<Histogram>,
    pub(super) latency: Option<Histogram>,
    /// Finished futex waits, by [`FutexKind`].
    pub(super) futex_waits: Option<[u64; FutexKind::ALL.len()]>,
}

impl Mark {
    /// The mark of a reading that was made just after an observation.
    pub fn new(reading: &Reading) -> Self {
        let sums = &reading.sums;
        Self {
            at: reading.observed_at,
            observed: reading.observed.clone(),
            sampled_seconds: sums.seconds,
            busy_seconds: sums.ps.iter().map(|p| p.busy_seconds).sum(),
            spinning_seconds: sums.spinning_seconds,
            stopped_seconds: sums.stopped_seconds,
            suspended_seconds: sums.suspended_seconds,
            long_slice_seconds: sums.long_slice_seconds,
            runnable: sums.global_runqueue + sums.ps.iter().map(|p| p.runqueue).sum::<u64>(),
            depth: sums.depth.clone(),
            lateness: sums.timer_lateness.clone(),
            latency: reading.latency().cloned(),
            futex_waits: (sums.futex_waits.as_ref())
                .map(|all| all.each_ref().map(Histogram::count)),
        }
    }

    pub(super) fn threads(&self, state: gmp_abi::MState) -> f64 {
        self.observed.threads[state as usize].into()
    }

    pub(super) fn all_threads(&self) -> f64 {
        self.observed.threads.iter().sum::<u32>().into()
    }

    /// Goroutines that neither wait for a P nor hold a thread in a call.
    pub(super) fn parked(&self) -> Option<f64> {
        let active = self.runnable as f64 + self.threads(gmp_abi::MState::Syscall);
        Some((self.observed.goroutines? as f64 - active).max(0.0))
    }
}
