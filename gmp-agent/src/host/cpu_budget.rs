//! Keeps repeated work within a share of one core, by how long it rests.

use super::clock;
use std::time::Duration;

/// One part in so many of a core.
#[derive(Clone, Copy)]
pub struct CpuBudget(pub u32);

impl CpuBudget {
    /// The time that pays for so much CPU time.
    pub fn period(self, cost: Duration) -> Duration {
        cost * self.0
    }

    /// Does `work`, and returns its result with the time that pays for it.
    pub fn spend<T>(self, work: impl FnOnce() -> T) -> (T, Duration) {
        let (result, cost) = measure(work);
        (result, self.period(cost))
    }

    /// The budget of each of so many equal parts.
    pub fn divided(self, parts: u32) -> Self {
        Self(self.0 * parts.max(1))
    }
}

/// Does `work`, and returns its result with the CPU time that it took this thread.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let before = clock::thread_cpu();
    (work(), clock::thread_cpu() - before)
}
