//! What happened in a process between two readings.

use super::{FutexKind, Histogram, Reading};
use crate::layout::Total;

/// Two readings of one process, the earlier first.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// At its start.
    pub from: &'a Reading,
    /// At its end.
    pub to: &'a Reading,
}

impl Window<'_> {
    /// The time that the samples in it stand for.
    pub fn sampled_seconds(&self) -> f64 {
        self.to.sums.seconds - self.from.sums.seconds
    }

    /// The time between the two observations.
    pub fn observed_seconds(&self) -> f64 {
        (self.to.observed_at - self.from.observed_at).as_secs_f64()
    }

    /// The mean of something that the sampler integrates over time, if there were samples.
    pub fn mean(&self, integral: impl Fn(&super::Sums) -> f64) -> Option<f64> {
        per_second(
            integral(&self.to.sums) - integral(&self.from.sums),
            self.sampled_seconds(),
        )
    }

    /// The increase a second of something that is observed, if it is known at both ends.
    pub fn rate(&self, count: impl Fn(&super::Observation) -> Option<f64>) -> Option<f64> {
        per_second(
            count(&self.to.observed)? - count(&self.from.observed)?,
            self.observed_seconds(),
        )
    }

    /// The increase a second of one of the runtime's counters.
    pub fn total_rate(&self, total: Total) -> Option<f64> {
        self.rate(|observed| observed.totals.get(&total).map(|&count| count as f64))
    }

    /// What one of the histograms gained.
    pub fn histogram(&self, of: impl Fn(&Reading) -> Option<&Histogram>) -> Option<Histogram> {
        Some(of(self.to)?.since(of(self.from)?))
    }

    /// The futex waits of one kind that ended in it.
    pub fn futex_waits(&self, kind: FutexKind) -> Option<Histogram> {
        self.histogram(|reading| Some(&reading.sums.futex_waits.as_ref()?[kind as usize]))
    }
}

fn per_second(increase: f64, seconds: f64) -> Option<f64> {
    (seconds > 0.0).then(|| increase / seconds)
}
