//! Keeps a census of a process's goroutines, walking a slice at a time.

use super::Subject;
use crate::clock;
use crate::walk::{self, Census, Walk};
use std::time::{Duration, Instant};

/// The CPU time of one turn. The first census is not made to wait for the budget, so that a large
/// process has one within seconds.
const SLICE: Duration = Duration::from_millis(3);
const FIRST_SLICE: Duration = Duration::from_millis(20);

/// A walk that fails this many times running was not just caught in a change.
const FAILURES_BORNE: u32 = 3;

/// The state that lasts from one turn to the next.
#[derive(Default)]
pub struct Walker {
    walk: Walk,
    census: Option<Census>,
    /// The process's CPU clock at the start of the walk that is under way, if one is.
    under_way: Option<Option<Duration>>,
    /// The same for the walk that gave `census`.
    counted_at: Option<Duration>,
    /// When the last turn was, and the CPU time that it must pay for.
    debt: Option<(Instant, Duration)>,
    is_past_first: bool,
    is_current: bool,
    /// The process has run since the last walk began.
    is_outdated: bool,
    failures: u32,
}

impl Walker {
    /// Whether the process had not run since the census, at the last turn.
    pub fn is_current(&self) -> bool {
        self.is_current
    }

    /// Whether a turn could change anything. It could not if the process is known to have run since
    /// its census, and the last turn is not paid for.
    pub fn needs_turn(&self, share: u32) -> bool {
        !self.is_outdated || self.is_paid(share)
    }

    fn is_paid(&self, share: u32) -> bool {
        (self.debt).is_none_or(|(since, cost)| since.elapsed() >= cost * share)
    }

    /// Walks on if one part in `share` of a core allows, and returns the latest census.
    pub fn turn(
        &mut self,
        subject: &Subject,
        cpu_clock: Option<Duration>,
        share: u32,
    ) -> Option<Census> {
        self.is_current = cpu_clock.is_some() && cpu_clock == self.counted_at;
        if let Some(census) = self.census.as_mut().filter(|_| self.is_current) {
            // The process has not run since, so all of it still holds.
            census.started = Instant::now();
        } else if subject.layout().walk.is_some() && self.is_paid(share) {
            let (cpu_before, was_past_first) = (clock::thread_cpu(), self.is_past_first);
            let slice = if was_past_first { SLICE } else { FIRST_SLICE };
            if let Err(error) = self.walk_until(subject, cpu_clock, cpu_before + slice) {
                tracing::debug!("process {}: {error}", subject.pid());
                (self.under_way, self.is_past_first) = (None, true);
                self.failures += 1;
                self.census.take_if(|_| self.failures >= FAILURES_BORNE);
            }
            let cost = clock::thread_cpu() - cpu_before;
            let cost = if was_past_first {
                cost
            } else {
                cost.min(SLICE)
            };
            self.debt = self.is_past_first.then(|| (Instant::now(), cost));
        }
        self.is_outdated = cpu_clock != self.counted_at;
        self.census.clone()
    }

    fn walk_until(
        &mut self,
        subject: &Subject,
        cpu_clock: Option<Duration>,
        cpu: Duration,
    ) -> Result<(), walk::Error> {
        let started_at = *self.under_way.get_or_insert(cpu_clock);
        let census = subject.walk(|view| {
            loop {
                let census = self.walk.advance(view)?;
                if census.is_some() || clock::thread_cpu() >= cpu {
                    return Ok(census);
                }
            }
        })?;
        if census.is_some() {
            (self.census, self.counted_at, self.under_way) = (census, started_at, None);
            (self.is_past_first, self.failures) = (true, 0);
        }
        Ok(())
    }
}
