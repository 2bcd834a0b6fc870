//! What a timeline holds, in numbers.

use serde::Serialize;

/// What a timeline holds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    /// Readings of the scheduler.
    pub samples: u64,
    /// Stretches in which a goroutine ran on a thread.
    pub runs: Count,
    /// Steals that took something.
    pub steals: Count,
    /// Ps that left a thread whose goroutine went on.
    pub handoffs: Count,
    /// Times that a goroutine was parked or runnable.
    pub goroutine_waits: Count,
    /// Such waits that are not drawn, because too many were under way.
    pub goroutine_waits_not_drawn: Count,
    /// Times that a thread waited on a futex.
    pub futex_waits: Count,
    /// Times that a thread waited for a CPU.
    pub cpu_waits: Count,
    /// Events that the kernel could not hand over.
    pub lost_events: u64,
    /// The time in which they were lost.
    pub lost_nanos: u64,
    /// Other time in which the scheduler was not sampled.
    pub unsampled_nanos: u64,
}

impl Counts {
    /// Zero for all that these sources can tell.
    pub(in crate::collect::trace) fn new(has_kernel: bool, has_probes: bool) -> Self {
        let [kernel, probes] = [has_kernel, has_probes].map(|has| Count(has.then_some(0)));
        Self {
            runs: probes,
            steals: probes,
            handoffs: probes,
            goroutine_waits: probes,
            goroutine_waits_not_drawn: probes,
            futex_waits: kernel,
            cpu_waits: kernel,
            ..Self::default()
        }
    }
}

/// A count, unless its source is missing.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Count(pub Option<u64>);

impl std::ops::AddAssign<u64> for Count {
    fn add_assign(&mut self, more: u64) {
        self.0 = self.0.map(|count| count + more);
    }
}
