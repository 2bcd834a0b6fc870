//! The last 15 minutes of a process, second by second, so that a stall that is over can still be
//! looked at. It holds figures and causes, and no names of code.

mod cell;
mod entry;
mod figure;
mod log;

pub use cell::{Cell, Load};
pub use entry::Entry;
pub use figure::{Figure, Unit};

use crate::diagnosis::Finding;
use crate::facts::{Reading, Window};
use log::Log;
use std::ops::Range;

/// A second of Unix time.
pub type Second = u64;

/// How many seconds are kept.
pub const KEPT_FOR: Second = 15 * 60;

/// Readings further apart than this say nothing of the seconds in between.
const LONGEST_ENTRY: Second = 20;

/// The most episodes that are kept.
const MAX_EPISODES: usize = 16;

/// A cause that is back within this many seconds continues its episode.
const SHORTEST_RELIEF: Second = 5;

/// A stretch of time in which a cause held.
#[derive(Clone, Debug)]
pub struct Episode {
    /// When.
    pub seconds: Range<Second>,
    /// What was found a quarter to a half of the way through it. At either end the rules also
    /// look at time in which all was well.
    pub finding: Finding,
    /// What will take its place when the episode has doubled in length.
    next: Finding,
}

/// The history of one process.
#[derive(Default)]
pub struct History {
    log: Log,
    /// The oldest first.
    episodes: Vec<Episode>,
    previous: Option<(Second, Reading)>,
}

impl History {
    /// Takes what is known in the second `now`. Without a reading, the time until the next is a gap.
    pub fn record(
        &mut self,
        now: Second,
        reading: Option<Reading>,
        findings: Option<Vec<Finding>>,
    ) {
        if self.previous.as_ref().is_some_and(|(then, _)| *then >= now) {
            return;
        }
        let previous = std::mem::replace(&mut self.previous, reading.map(|new| (now, new)));
        if let (Some((then, from)), Some((_, to))) = (&previous, &self.previous)
            && now - then <= LONGEST_ENTRY
        {
            let entry = Entry::of(Window { from, to }, self.log.latest(), findings.as_deref());
            self.log.write(*then..now, entry);
            self.note(*then..now, findings.unwrap_or_default());
        }
    }

    fn note(&mut self, seconds: Range<Second>, findings: Vec<Finding>) {
        for finding in findings {
            let goes_on = |episode: &&mut Episode| {
                episode.finding.cause == finding.cause
                    && episode.seconds.end + SHORTEST_RELIEF > seconds.start
            };
            match self.episodes.iter_mut().find(goes_on) {
                Some(episode) => episode.extend(seconds.end, finding),
                None => self.episodes.push(Episode {
                    seconds: seconds.clone(),
                    next: finding.clone(),
                    finding,
                }),
            }
        }
        (self.episodes).retain(|episode| episode.seconds.end + KEPT_FOR > seconds.end);
        while self.episodes.len() > MAX_EPISODES {
            let oldest = (0..self.episodes.len()).min_by_key(|&i| self.episodes[i].seconds.end);
            self.episodes.remove(oldest.expect("there are many"));
        }
    }

    /// The last second that was recorded, unless that was long ago.
    pub fn latest(&self, now: Second) -> Option<(Second, &Entry)> {
        let is_recent = self.log.end() + LONGEST_ENTRY >= now;
        (is_recent && self.previous.is_some()).then(|| (self.log.end() - 1, self.log.latest()))
    }

    /// Each of `seconds` of which something is known, oldest first.
    pub fn entries(&self, seconds: Range<Second>) -> Vec<(Second, Entry)> {
        self.log.read(seconds)
    }

    /// What has been wrong, the earliest first.
    pub fn episodes(&self) -> &[Episode] {
        &self.episodes
    }
}

impl Episode {
    /// Each time that the episode's length doubles, `next` becomes `finding`, and the latest finding
    /// becomes `next`.
    fn extend(&mut self, end: Second, finding: Finding) {
        let doublings = |end: Second| (end - self.seconds.start).ilog2();
        if doublings(end) > doublings(self.seconds.end) {
            self.finding = std::mem::replace(&mut self.next, finding);
        }
        self.seconds.end = end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnosis::{Cause, Figures};

    fn noted(history: &mut History, seconds: Range<Second>, cause: Option<Cause>) {
        for second in seconds {
            let figures = Figures {
                seconds: second as f64,
                ..Figures::default()
            };
            let finding = cause.map(|cause| Finding::new(cause, figures.into()));
            history.note(second..second + 1, Vec::from_iter(finding));
        }
    }

    #[test]
    fn an_episode_outlasts_a_short_relief_and_keeps_evidence_from_its_middle() {
        let mut history = History::default();
        noted(&mut history, 100..130, Some(Cause::Overload));
        noted(&mut history, 132..140, Some(Cause::Overload));
        noted(&mut history, 200..201, Some(Cause::Overload));
        let kept = history.episodes().iter();
        let kept = Vec::from_iter(kept.map(|e| (e.seconds.clone(), e.finding.figures.seconds)));
        assert_eq!(kept, [(100..140, 115.0), (200..201, 200.0)]);
        noted(&mut history, 1050..1051, None);
        assert_eq!(history.episodes().len(), 1);
    }

    #[test]
    fn a_cause_that_comes_and_goes_cannot_fill_the_memory() {
        let mut history = History::default();
        for start in (0..800).step_by(10) {
            noted(&mut history, start..start + 1, Some(Cause::CpuQuota));
        }
        assert_eq!(history.episodes().len(), MAX_EPISODES);
        assert_eq!(history.episodes()[MAX_EPISODES - 1].seconds.start, 790);
    }
}
