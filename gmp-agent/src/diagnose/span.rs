//! What the totals gained between two marks, per second.

use super::Mark;
use crate::layout::Total;
use crate::model::{FutexKind, Histogram, Observation};
use crate::process::host::Unused;

/// The two ends of a window.
pub struct Span<'a> {
    pub from: &'a Mark,
    pub to: &'a Mark,
}

impl Span<'_> {
    pub fn seconds(&self) -> f64 {
        (self.to.at - self.from.at).as_secs_f64()
    }

    pub fn increase(&self, total: impl Fn(&Mark) -> Option<f64>) -> Option<f64> {
        let gain = (total(self.to)? - total(self.from)?).max(0.0);
        (self.seconds() > 0.0).then(|| gain / self.seconds())
    }

    pub fn mean(&self, integral: impl Fn(&Mark) -> f64) -> Option<f64> {
        let sampled = self.increase(|mark| Some(mark.sampled_seconds));
        Some(self.increase(|mark| Some(integral(mark)))? / sampled.filter(|&share| share > 0.0)?)
    }

    pub fn rate(&self, total: impl Fn(&Observation) -> Option<f64>) -> Option<f64> {
        self.increase(|mark| total(&mark.observed))
    }

    pub fn total(&self, total: Total) -> Option<f64> {
        self.rate(|seen| Some(*seen.totals.get(&total)? as f64))
    }

    pub fn futex_waits(&self, kind: FutexKind) -> Option<f64> {
        self.increase(|mark| Some(mark.futex_waits?[kind as usize] as f64))
    }

    pub fn histogram(&self, of: impl Fn(&Mark) -> &Option<Histogram>) -> Option<Histogram> {
        Some(of(self.to).as_ref()?.since(of(self.from).as_ref()?))
    }

    pub fn lock_wait(&self) -> Option<f64> {
        self.total(Total::MutexWaitNanos).map(|nanos| nanos / 1e9)
    }

    pub fn unused_cpus(&self, seconds: fn(Unused) -> f64) -> Option<f64> {
        let (before, now) = (self.from.observed.cpus?, self.to.observed.cpus?);
        let ((first, start), (last, end)) = (before.unused?, now.unused?);
        let mean = || (seconds(last) - seconds(first)) / (end - start).as_secs_f64();
        (before.count == now.count && end > start).then(|| mean().clamp(0.0, now.count.into()))
    }
}
