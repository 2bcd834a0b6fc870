//! The scheduler's events. Each is counted and fires its probes in one place, so the two agree.

use super::{BLOCK, Kind, usdt};
use crate::clock;
use crate::goroutine::{G, Sample};
use gmp_abi::{Counters, GStatus, Source, probe::Probe};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Where a thread keeps its counters.
pub(crate) trait HasCounters {
    fn add(&self, counter: impl FnOnce(&Counters) -> &AtomicU64, amount: u64);

    /// The thread `tid` has given up the P `p`, or had it taken.
    fn handed_off(&self, p: usize, tid: u32, taken: bool) {
        self.add(|counters| &counters.handoffs, 1);
        if usdt::enabled(Probe::Handoff) {
            usdt::handoff(p as u64, tid.into(), taken.into());
        }
    }
}

/// The counters that all threads but Ms share.
pub(crate) struct Foreign;

impl HasCounters for Foreign {
    fn add(&self, counter: impl FnOnce(&Counters) -> &AtomicU64, amount: u64) {
        counter(&BLOCK.foreign).fetch_add(amount, Relaxed);
    }
}

/// A thread in the scheduler's code, with counters and samplers at hand.
pub(crate) trait Recorder: HasCounters {
    /// See [`super::Samplers::choose`].
    fn choose(&self, kind: Kind) -> u32;

    /// The goroutine `id` has changed status. `run` is the sample of the run that this ends, if any.
    /// Unless it is now runnable or running, `g` may already be another goroutine.
    #[inline(always)]
    fn transitioned(&self, g: &G, id: u64, from: GStatus, to: GStatus, run: Option<Sample>) {
        self.add(|all| &all.transitions[from as usize][to as usize], 1);
        if usdt::enabled(Probe::Casgstatus) {
            usdt::casgstatus(id, from as u64, to as u64);
        }
        if let Some(run) = run {
            run_ended(id, to, run);
        }
        let weight = match to {
            GStatus::Runnable => self.choose(Kind::Ready),
            GStatus::Running => self.choose(Kind::Run),
            _ => 0,
        };
        if weight != 0 {
            interval_started(g, from, to, weight);
        }
    }

    /// The P `p` is about to run `g`.
    #[inline(always)]
    fn scheduled(&self, g: &G, p: usize, source: Source) {
        self.add(|counters| &counters.schedules[source as usize], 1);
        if usdt::enabled(Probe::Schedule) {
            usdt::schedule(g.id(), p as u64, source as u64);
        }
        if let Some(wait) = g.take_sample() {
            wait_ended(g.id(), p, source, wait);
        }
    }

    fn stole(&self, thief: usize, victim: usize, size: u32) {
        self.add(|counters| &counters.steals, 1);
        let [thief, victim, size] = [thief as u64, victim as u64, size.into()];
        if usdt::enabled(Probe::Steal) {
            usdt::steal(thief, victim, size);
        }
        let weight = self.choose(Kind::Steal);
        if weight != 0 && usdt::enabled(Probe::StealSampled) {
            usdt::steal_sampled(thief, victim, size, 0, weight.into());
        }
    }
}

#[cold]
fn interval_started(g: &G, from: GStatus, to: GStatus, weight: u32) {
    // A change from `Running` is chosen when its run starts, not here.
    if from != GStatus::Running && usdt::enabled(Probe::CasgstatusSampled) {
        usdt::casgstatus_sampled(g.id(), from as u64, to as u64, 0, weight.into());
    }
    // Stamped even with no tracer: one may attach before a long wait ends.
    let start = clock::now();
    g.set_sample(Sample { start, weight });
}

#[cold]
fn run_ended(id: u64, to: GStatus, run: Sample) {
    if usdt::enabled(Probe::CasgstatusSampled) {
        let (from, nanos) = (GStatus::Running, clock::now().saturating_sub(run.start));
        usdt::casgstatus_sampled(id, from as u64, to as u64, nanos, run.weight.into());
    }
}

#[cold]
fn wait_ended(id: u64, p: usize, source: Source, wait: Sample) {
    if usdt::enabled(Probe::ScheduleSampled) {
        let nanos = clock::now().saturating_sub(wait.start);
        usdt::schedule_sampled(id, p as u64, source as u64, nanos, wait.weight.into());
    }
}
