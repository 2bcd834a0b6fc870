//! Keeps a dump of a process's goroutines, walking a slice at a time.

use super::{Error, Subject};
use crate::host::clock;
use crate::host::cpu_budget::{self, CpuBudget};
use gmp_inspect::walk::Walk;
use gmp_model::facts::Dump;
use std::time::{Duration, Instant};

/// The CPU time of one turn. The first dump is not made to wait for the budget, so that a large
/// process has one within seconds.
const SLICE: Duration = Duration::from_millis(3);
const FIRST_SLICE: Duration = Duration::from_millis(20);

/// The analysis of code is done once, so this much of it in a process's life delays no later walk.
const ANALYSIS: Duration = Duration::from_millis(300);

/// A walk that fails this many times running was not just caught in a change.
const FAILURES_BORNE: u32 = 3;

/// The state that lasts from one turn to the next.
#[derive(Default)]
pub struct Walker {
    walk: Walk,
    dump: Option<Dump>,
    /// The process's CPU clock at the start of the walk that is under way, if one is.
    under_way: Option<Option<Duration>>,
    /// The same for the walk that gave `dump`.
    counted_at: Option<Duration>,
    /// When the last turn was, and the CPU time that it must pay for.
    debt: Option<(Instant, Duration)>,
    is_past_first: bool,
    is_current: bool,
    /// The process has run since the last walk began.
    is_outdated: bool,
    failures: u32,
    /// The walks running that have left something for the next to find.
    repeats: u32,
    forgiven: Duration,
}

impl Walker {
    /// Whether the process had not run since the dump, at the last turn.
    pub fn is_current(&self) -> bool {
        self.is_current
    }

    /// Whether a turn could change anything. It could not if the process is known to have run since
    /// its dump, and the last turn is not paid for.
    pub fn needs_turn(&self, budget: CpuBudget) -> bool {
        !self.is_outdated || self.is_paid(budget)
    }

    fn is_paid(&self, budget: CpuBudget) -> bool {
        self.is_on_credit()
            || (self.debt).is_none_or(|(since, cost)| since.elapsed() >= budget.period(cost))
    }

    /// A walk that follows up on the last begins at once, and both are paid for afterwards.
    fn is_on_credit(&self) -> bool {
        self.repeats > 0 && self.under_way.is_none() && self.failures == 0
    }

    /// Walks on if `budget` allows, and returns the latest dump.
    pub fn turn(
        &mut self,
        subject: &Subject,
        cpu_clock: Option<Duration>,
        budget: CpuBudget,
    ) -> Option<Dump> {
        self.is_current = cpu_clock.is_some() && cpu_clock == self.counted_at;
        if let Some(dump) = self.dump.as_mut().filter(|_| self.is_current) {
            // The process has not run since, so all of it still holds.
            dump.started = clock::now();
        } else if subject.layout().walk.is_some() && self.is_paid(budget) {
            let slice = if self.is_past_first {
                SLICE
            } else {
                FIRST_SLICE
            };
            let at_most = if self.is_past_first {
                Duration::MAX
            } else {
                SLICE
            };
            let owed = self
                .debt
                .filter(|_| self.is_on_credit())
                .map(|(_, cost)| cost);
            let (walked, cost) = cpu_budget::measure(|| self.walk_for(slice, subject, cpu_clock));
            let forgiven = owed.map_or(Duration::ZERO, |_| {
                cost.saturating_sub(SLICE).min(ANALYSIS - self.forgiven)
            });
            let cost = cost - forgiven;
            self.forgiven += forgiven;
            if let Err(error) = walked {
                tracing::debug!("process {}: {error}", subject.pid());
                (self.under_way, self.is_past_first) = (None, true);
                self.failures += 1;
                self.dump.take_if(|_| self.failures >= FAILURES_BORNE);
            }
            self.debt = self
                .is_past_first
                .then(|| (Instant::now(), cost.min(at_most) + owed.unwrap_or_default()));
        }
        self.is_outdated = cpu_clock != self.counted_at;
        self.dump.clone()
    }

    fn walk_for(
        &mut self,
        cpu: Duration,
        subject: &Subject,
        cpu_clock: Option<Duration>,
    ) -> Result<(), Error> {
        let until = clock::thread_cpu() + cpu;
        let started_at = *self.under_way.get_or_insert(cpu_clock);
        let dump = subject.read(|space| {
            loop {
                let dump = self.walk.advance(space)?;
                if dump.is_some() || clock::thread_cpu() >= until {
                    return Ok(dump);
                }
            }
        })?;
        if dump.is_some() {
            // A process that is wholly stuck is walked until the walks have found why.
            let is_settled = !self.walk.is_unsettled() || self.repeats >= 2;
            self.repeats = if is_settled { 0 } else { self.repeats + 1 };
            (self.dump, self.counted_at, self.under_way) =
                (dump, started_at.filter(|_| is_settled), None);
            (self.is_past_first, self.failures) = (true, 0);
        }
        Ok(())
    }
}
