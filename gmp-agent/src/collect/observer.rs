//! Follows what changes slowly or is counted by someone else: the runtime's totals, its threads,
//! and the kernel's accounts. Each count starts at 0 when the observer does.

use super::{Aggregates, Error, Subject};
use crate::host::process::Process;
use crate::host::process::descriptors::DescriptorMeter;
use crate::host::process::quota::QuotaMeter;
use crate::host::process::threads::KernelWaitMeter;
use crate::host::process::timeslices::TimesliceMeter;
use crate::host::shortage::Shortage;
use gmp_abi::MState;
use gmp_inspect::layout::HistogramLayout;
use gmp_inspect::memory::ReadError;
use gmp_model::facts::{
    CpuTime, FutexKind, Histogram, KernelWait, Observation, Scale, State, Suspension, Total,
};
use procfs::ProcError;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The state that lasts from one observation of a process to the next.
#[derive(Default)]
pub struct Observer {
    last: Option<Arc<Observation>>,
    /// The process's CPU clock just before `last` was made.
    cpu_clock: Option<Duration>,
    totals: BTreeMap<Total, Increase>,
    stolen: BTreeMap<u32, Increase>,
    latency: Vec<Increase>,
    first_cpu: Option<CpuTime>,
    kernel_wait: KernelWaitMeter,
    quota: QuotaMeter,
    descriptors: DescriptorMeter,
    locked_timeslices: TimesliceMeter,
    futex_waits: Option<(Instant, u64)>,
}

impl Observer {
    /// The last observation, if the process has not run since.
    pub fn unchanged(
        &mut self,
        subject: &Subject,
        aggregates: &Aggregates,
    ) -> Option<Arc<Observation>> {
        aggregates
            .cpu_clock(subject)
            .filter(|&now| Some(now) == self.cpu_clock)?;
        aggregates.target.wait_sampler.expect(0.0);
        // The first version of the freezer takes and frees a sleeping process without running it.
        (self.last.clone()).filter(|last| last.suspension.is_some() == aggregates.is_suspended())
    }

    /// Looks at the process.
    pub fn observe(
        &mut self,
        subject: &Subject,
        aggregates: &Aggregates,
    ) -> Result<Arc<Observation>, Error> {
        self.pace_futex_timing(aggregates);
        let cpu_clock = aggregates.cpu_clock(subject);
        let process = &subject.process;
        let stat = process.stat().map_err(|error| match error {
            ProcError::Io(io, _) if Shortage::of(&io).is_some() => ReadError::Other(io),
            _ => ReadError::Gone,
        })?;
        let (futex_waiters, kernel_wait) =
            self.threads(process, aggregates, stat.num_threads as usize);
        let quota = self.quota.read(process);
        let cpu = crate::host::process::cpu_time(&stat);
        // Last, because it checks that all of this came from the same program.
        let state = subject.state()?;

        let first_cpu = *self.first_cpu.get_or_insert(cpu);
        let threads_in = |wanted| state.ms.iter().filter(|m| m.state == wanted).count() as u32;
        let layout = subject.layout().latency.as_ref();
        let locked = state
            .ms
            .iter()
            .filter(|m| m.locked_g.is_some() && !m.is_foreign);
        let locked = Vec::from_iter(locked.map(|m| m.tid));
        let observation = Arc::new(Observation {
            maxprocs: state.ps.len() as u32,
            goroutines: state.totals.get(&Total::Goroutines).copied(),
            totals: self.increases(&state),
            stolen: self.stolen(&state),
            threads: MState::ALL.map(threads_in),
            locked_threads: locked.len() as u32,
            locked_timeslices: match aggregates.kernel {
                Some(_) => None,
                None => self.locked_timeslices.read(process, &locked),
            },
            latency: layout
                .zip(state.latency)
                .map(|(layout, counts)| self.fold(layout, &counts)),
            futex_waiters,
            suspension: (aggregates.is_suspended())
                .then(|| process.stop().unwrap_or(Suspension::Freezer)),
            cpu: CpuTime {
                user: cpu.user.saturating_sub(first_cpu.user),
                system: cpu.system.saturating_sub(first_cpu.system),
            },
            kernel_wait,
            cpus: process.cpus(),
            quota,
            descriptors: self.descriptors.read(process),
        });
        self.cpu_clock = cpu_clock;
        Ok(self.last.insert(observation).clone())
    }

    /// How many threads are in each kind of futex wait, and how long all have waited for a CPU.
    fn threads(
        &mut self,
        process: &Process,
        aggregates: &Aggregates,
        expected: usize,
    ) -> (Option<[u64; FutexKind::ALL.len()]>, Option<KernelWait>) {
        let Some(attachment) = &aggregates.kernel else {
            return (None, self.kernel_wait.read(process));
        };
        let Ok(threads) = attachment.threads(expected) else {
            return (None, None);
        };
        let waiters = FutexKind::ALL.map(|kind| {
            let kinds = threads.iter().map(|thread| thread.futex_kind);
            kinds.filter(|&code| code == kind as u32).count() as u64
        });
        let now = crate::host::clock::monotonic();
        let waits = threads.iter().map(|thread| {
            let (time, timeslices) = (Duration::from_nanos(thread.run_delay), thread.timeslices);
            let age = move || Some(Duration::from_nanos(now.saturating_sub(thread.start_time)));
            (thread.tid, KernelWait { time, timeslices }, age)
        });
        (Some(waiters), self.kernel_wait.follow(waits))
    }

    fn pace_futex_timing(&mut self, aggregates: &Aggregates) {
        let (now, waits) = (Instant::now(), aggregates.futex_waits());
        let rate = |(then, before): (Instant, u64)| {
            waits.saturating_sub(before) as f64 / (now - then).as_secs_f64()
        };
        let last = self.futex_waits.replace((now, waits));
        aggregates
            .target
            .wait_sampler
            .expect(last.map_or(0.0, rate));
    }

    fn increases(&mut self, state: &State) -> BTreeMap<Total, u64> {
        let rising = state
            .totals
            .iter()
            .filter(|&(&total, _)| total != Total::Goroutines);
        let follow = |(&total, &now)| (total, self.totals.entry(total).or_default().follow(now));
        rising.map(follow).collect()
    }

    fn stolen(&mut self, state: &State) -> Vec<(u32, u64)> {
        let counts = state.ps.iter().filter_map(|p| Some((p.id, p.stolen?)));
        let follow = |(p, now)| (p, self.stolen.entry(p).or_default().follow(now));
        counts.map(follow).collect()
    }

    /// The runtime keeps no sum, so each time is taken to be in the middle of its bucket.
    ///
    /// The first bucket is left out. It counts each return to running that was no wait for a P: before
    /// Go 1.26, every system call and every call of C. Hardly any real wait is so short.
    fn fold(&mut self, layout: &HistogramLayout, counts: &[u64]) -> Histogram {
        self.latency.resize_with(counts.len(), Increase::default);
        let mut folded = Histogram::empty(Scale::Time);
        let buckets = layout.edges.windows(2).zip(counts).zip(&mut self.latency);
        for ((edges, &count), increase) in buckets.skip(1) {
            let top = edges[1].min(edges[0].saturating_mul(2).max(64));
            folded.add(edges[0].midpoint(top), increase.follow(count));
        }
        folded
    }
}

/// Adds up the increases of a number that only grows, but is read in parts while it does.
///
/// A reading below the highest so far may have been torn, and is ignored. A second in a row means
/// that the number did fall, as a sum over threads does when one ends, and counting goes on from there.
#[derive(Default)]
struct Increase {
    total: u64,
    highest: Option<u64>,
    dip: Option<u64>,
}

impl Increase {
    fn follow(&mut self, now: u64) -> u64 {
        let mut from = self.highest.unwrap_or(now);
        let dip = self.dip.take();
        if now < from {
            match dip {
                Some(dip) => from = dip.min(now),
                None => self.dip = Some(now),
            }
        }
        self.total = self.total.saturating_add(now.saturating_sub(from));
        self.highest = Some(from.max(now));
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::Increase;

    fn followed<const N: usize>(readings: [u64; N]) -> [u64; N] {
        let mut increase = Increase::default();
        readings.map(|now| increase.follow(now))
    }

    #[test]
    fn a_torn_reading_is_not_counted_twice() {
        assert_eq!(followed([100, 110, 95, 120]), [0, 10, 10, 20]);
    }

    #[test]
    fn counting_goes_on_after_a_real_fall() {
        assert_eq!(followed([100, 110, 40, 45, 50]), [0, 10, 10, 15, 20]);
    }
}
