//! What happened in a process between two readings.

use super::{FutexKind, Histogram, Observation, Reading, Sums, Total, Unused};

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
    pub fn mean(&self, integral: impl Fn(&Sums) -> Option<f64>) -> Option<f64> {
        let gain = integral(&self.to.sums)? - integral(&self.from.sums)?;
        per_second(gain, self.sampled_seconds())
    }

    /// The increase a second of something that is observed, if it is known at both ends.
    pub fn rate(&self, count: impl Fn(&Observation) -> Option<f64>) -> Option<f64> {
        let gain = count(&self.to.observed)? - count(&self.from.observed)?;
        per_second(gain, self.observed_seconds())
    }

    /// The increase a second of one of the runtime's counters.
    pub fn total(&self, total: Total) -> Option<f64> {
        self.rate(|seen| Some(*seen.totals.get(&total)? as f64))
    }

    /// The cores used.
    pub fn cpu(&self) -> Option<f64> {
        self.rate(|seen| Some((seen.cpu.user + seen.cpu.system).as_secs_f64()))
    }

    /// The mean number of threads in the kernel's run queues.
    pub fn cpu_wait(&self) -> Option<f64> {
        self.rate(|seen| Some(seen.kernel_wait?.time.as_secs_f64()))
    }

    /// The share of the quota's periods in which it ran out; 0 without a quota.
    pub fn throttled_share(&self) -> Option<f64> {
        let throttled = self.rate(|seen| Some(seen.quota?.throttled_periods as f64))?;
        Some(throttled / (self.rate(|seen| Some(seen.quota?.periods as f64))?).max(f64::EPSILON))
    }

    /// The length of the waits for locks that ended, which is the mean number of waiters.
    pub fn lock_wait(&self) -> Option<f64> {
        Some(self.total(Total::MutexWaitNanos)? / 1e9)
    }

    /// The share of the time for which the world was stopped, by the runtime's count or by the
    /// share that was `sampled`. A stop is counted when it ends, so a long one could make more than all.
    pub fn stopped_share(&self, sampled: Option<f64>) -> Option<f64> {
        let counted = self
            .total(Total::StopTheWorldNanos)
            .map(|nanos| nanos / 1e9);
        Some(
            counted
                .into_iter()
                .chain(sampled)
                .reduce(f64::max)?
                .min(1.0),
        )
    }

    /// The mean number of the process's CPUs that went unused in this way.
    pub fn unused_cpus(&self, seconds: fn(Unused) -> f64) -> Option<f64> {
        let (before, now) = (self.from.observed.cpus?, self.to.observed.cpus?);
        let ((first, start), (last, end)) = (before.unused?, now.unused?);
        let mean = per_second(seconds(last) - seconds(first), (end - start).as_secs_f64())?;
        (before.count == now.count).then(|| mean.min(now.count.into()))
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
    (seconds > 0.0).then(|| increase.max(0.0) / seconds)
}
