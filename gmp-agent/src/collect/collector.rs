//! All that reads one watched process. Any call here but [`Collector::sums`] can wait on it for ever.

use super::observer::Observer;
use super::sampler::Sampler;
use super::sums::SumsReader;
use super::walker::Walker;
use super::{Aggregates, Error, Subject};
use crate::host::clock;
use crate::host::cpu_budget::CpuBudget;
use crate::host::kernel::{self, Kernel};
use gmp_ebpf::counter::Counter;
use gmp_model::facts::{Dump, Observation, Reading, Sums};
use gmp_model::ids::Time;
use gmp_model::record::Program;
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;

/// What the observations of any one process may take.
const OBSERVATIONS: CpuBudget = CpuBudget(100);

/// Samples, observes and walks one process.
pub struct Collector {
    /// The process and its layout.
    pub subject: Subject,
    aggregates: Aggregates,
    sums: Mutex<SumsReader>,
    /// The sampler's own word, kept here so that passing over an idle process touches little memory.
    asleep_until: Counter,
    // A thread that is stuck in the process holds one of these three, and no other lock.
    sampler: Mutex<Sampler>,
    /// With the time at which its last observation is paid for.
    observer: Mutex<(Observer, Time)>,
    walker: Mutex<Walker>,
}

impl Collector {
    /// Attaches to `subject`, and describes what it runs.
    pub fn attach(
        subject: Subject,
        kernel: Result<&Arc<Kernel>, &kernel::Error>,
    ) -> Result<(Self, Program), Error> {
        let (mut aggregates, layout) = (Aggregates::new(&subject, kernel)?, subject.layout());
        let reasons = layout.walk.iter().flat_map(|walk| &walk.reasons);
        let program = Program {
            exe: subject.names.exe().into(),
            runtime: layout.runtime,
            version: layout.version.clone(),
            wait_reasons: reasons.map(|reason| reason.kind).collect(),
            gaps: aggregates
                .gaps
                .drain(..)
                .chain(layout.gaps.clone())
                .collect(),
        };
        let collector = Self {
            subject,
            aggregates,
            sums: Mutex::default(),
            asleep_until: Counter::default(),
            sampler: Mutex::default(),
            observer: Mutex::default(),
            walker: Mutex::default(),
        };
        Ok((collector, program))
    }

    /// What the samples and events add up to. It reads only the agent's own memory.
    pub fn sums(&self) -> Sums {
        self.sums.lock().read(&self.aggregates)
    }

    /// The time for which the samples have found it doing something, or suspended. It wraps.
    pub fn active_nanos(&self) -> u64 {
        self.aggregates.target.sampled.active_nanos.get()
    }

    /// `rounds` is from the start of the last round to that of this one. While the process is mostly
    /// idle, one round in `one_in` reads it. Returns whether this one did.
    pub fn sample(&self, rounds: Range<u64>, one_in: u64) -> Result<bool, Error> {
        if rounds.end < self.asleep_until.get() && self.aggregates.has_not_run() {
            return Ok(false);
        }
        self.sampler.try_lock().map_or(Ok(false), |mut sampler| {
            let was_read = sampler.tick(&self.subject, &self.aggregates, rounds.start, one_in);
            self.asleep_until.set(sampler.asleep_until(one_in));
            was_read
        })
    }

    /// An observation if the budget allows one, with the time from which it allows the next.
    pub fn observe(&self) -> Result<Option<(Arc<Observation>, Time)>, Error> {
        let guard = self.observer.try_lock();
        let Some(mut guard) = guard.filter(|guard| clock::now() >= guard.1) else {
            return Ok(None);
        };
        let (observer, due) = &mut *guard;
        if let Some(unchanged) = observer.unchanged(&self.subject, &self.aggregates) {
            return Ok(Some((unchanged, *due)));
        }
        let (observed, rest) =
            OBSERVATIONS.spend(|| observer.observe(&self.subject, &self.aggregates));
        *due = clock::now() + rest;
        Ok(Some((observed?, *due)))
    }

    /// A reading out of turn, for a caller with a window of its own.
    pub(super) fn read_now(&self) -> Result<Reading, Error> {
        Ok(Reading {
            observed: (self.observer.lock().0).observe(&self.subject, &self.aggregates)?,
            sums: self.sums(),
            observed_at: clock::now(),
        })
    }

    /// Takes the walk of its goroutines a little further if `budget` allows, and then gives `publish`
    /// the latest dump. Returns whether the process has run since its last walk began.
    pub fn walk(&self, budget: CpuBudget, publish: impl FnOnce(Option<Dump>)) -> bool {
        self.walker.try_lock().is_some_and(|mut walker| {
            if walker.needs_turn(budget) {
                let cpu_clock = self.aggregates.cpu_clock(&self.subject);
                publish(walker.turn(&self.subject, cpu_clock, budget));
            }
            !walker.is_current()
        })
    }
}
