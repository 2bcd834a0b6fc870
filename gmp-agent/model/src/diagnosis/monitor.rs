//! Runs the rules on one process all the time, and keeps their answers from flapping.

use super::recent::Recent;
use super::verdict::{self, Verdict, Verdicts};
use super::waits::SiteKey;
use super::{Cause, Figures, Finding};
use crate::facts::{Dump, Reading};
use std::sync::Arc;

/// The rates are those of this many observations, a second apart.
const WINDOW: usize = 5;

/// A cause is raised once it has held in this many windows running.
const RAISED_AFTER: u8 = 2;

/// Growth may be a pool that fills or a rush of clients, so it has to go on for longer.
const GROWTH_RAISED_AFTER: u8 = 5;

/// It is cleared once it has been under this share of its thresholds in so many windows running.
const CLEARED_UNDER: f64 = 0.7;
const CLEARED_AFTER: u8 = 5;

/// Follows one process, and keeps what is wrong with it.
#[derive(Default)]
pub struct Monitor {
    recent: Recent,
    latches: [Latch; Cause::ALL.len()],
    verdicts: Option<Verdicts>,
    /// Each with the figures of the last window in which it held.
    findings: Vec<Finding>,
    /// Where goroutines were last seen to pile up.
    site: Option<SiteKey>,
}

impl Monitor {
    /// Takes a reading that was made just after an observation, and the latest dump.
    pub fn follow(&mut self, reading: Reading, dump: Option<&Dump>) {
        self.recent.add_reading(reading);
        match dump {
            Some(dump) => self.recent.add_dump(dump),
            None => self.recent.lose_dump(),
        }
        match self.recent.figures(WINDOW) {
            Some(figures) => self.weigh(figures),
            None => (self.verdicts, self.findings) = (None, Vec::new()),
        }
    }

    fn weigh(&mut self, mut figures: Figures) {
        if figures.parked_at_site.is_some_and(|trend| trend.is_steady) {
            self.site = figures.site;
        }
        figures.site = self.site;
        let figures = Arc::new(figures);
        let latches = &mut self.latches;
        let verdicts = verdict::weigh(&figures, |cause, strength| {
            latches[cause as usize].follow(cause, strength)
        });
        let mut earlier = std::mem::take(&mut self.findings);
        for cause in Cause::ALL {
            let (latch, verdict) = (&mut self.latches[cause as usize], verdicts[cause as usize]);
            latch.hushed = match verdict {
                Verdict::Symptom(_) => WINDOW + 1,
                _ => latch.hushed.saturating_sub(1),
            };
            if verdict == Verdict::Named && latch.hushed == 0 {
                self.findings.extend(match latch.against {
                    0 => Some(Finding::new(cause, figures.clone())),
                    _ => earlier.extract_if(.., |kept| kept.cause == cause).next(),
                });
            }
        }
        self.verdicts = Some(verdicts);
    }

    /// What is wrong now, most serious first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Whether it has seen enough to run the rules. Until then, no finding does not mean health.
    pub fn has_judged(&self) -> bool {
        self.verdicts.is_some()
    }

    /// Whether it has judged the process, and nothing is wrong with it or seems about to be.
    pub fn is_calm(&self) -> bool {
        let is_clear = |latch: &Latch| !latch.is_raised && latch.against == 0;
        self.has_judged() && self.latches.iter().all(is_clear) && !self.recent.is_worsening()
    }

    /// Whether each of [`Cause::ALL`] holds, or `None` where that cannot be checked.
    pub fn states(&self) -> [Option<bool>; Cause::ALL.len()] {
        Cause::ALL.map(|cause| match self.verdicts?[cause as usize] {
            Verdict::Unchecked(_) => None,
            _ => Some(self.findings.iter().any(|finding| finding.cause == cause)),
        })
    }
}

/// Whether one cause is raised, and for how many windows running the signs have said otherwise.
#[derive(Default)]
struct Latch {
    is_raised: bool,
    against: u8,
    /// A symptom stays in the window after its cause has gone, and is not named for so many more.
    hushed: usize,
}

impl Latch {
    fn follow(&mut self, cause: Cause, strength: f64) -> bool {
        let (disagrees, patience) = match (self.is_raised, cause) {
            (true, _) => (strength < CLEARED_UNDER, CLEARED_AFTER),
            (false, Cause::GoroutineLeak) => (strength >= 1.0, GROWTH_RAISED_AFTER),
            (false, _) => (strength >= 1.0, RAISED_AFTER),
        };
        self.against = if disagrees { self.against + 1 } else { 0 };
        if self.against == patience {
            (self.is_raised, self.against) = (!self.is_raised, 0);
        }
        self.is_raised
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of the findings after each window, without repeats.
    fn changes(windows: impl IntoIterator<Item = Figures>) -> Vec<Vec<&'static str>> {
        let mut monitor = Monitor::default();
        let mut names = Vec::from_iter(windows.into_iter().map(|figures| {
            monitor.weigh(figures);
            Vec::from_iter(monitor.findings().iter().map(|found| found.cause.name()))
        }));
        names.dedup();
        names
    }

    fn stopped(share: f64) -> Figures {
        Figures {
            ps: 2.0,
            stopped_share: Some(share),
            ..Figures::default()
        }
    }

    #[test]
    fn a_signal_that_hovers_at_its_threshold_is_raised_once_and_cleared_once() {
        let hovering = [0.06, 0.051, 0.04, 0.045, 0.02, 0.01]
            .into_iter()
            .cycle()
            .take(120);
        let shares = hovering.chain([0.0; 5]);
        assert_eq!(
            changes(shares.map(stopped)),
            [vec![], vec!["stop-the-world"], vec![]]
        );
    }

    #[test]
    fn one_bad_window_raises_nothing() {
        assert_eq!(changes([0.0, 0.9, 0.0, 0.9, 0.0].map(stopped)), [[""; 0]]);
    }

    #[test]
    fn a_symptom_is_not_named_when_its_cause_ends() {
        let queued = |figures| Figures {
            busy_ps: 2.0,
            depth: 100.0,
            queued_share: 1.0,
            latency_p99: Some(1.0),
            ..figures
        };
        let during = vec![queued(stopped(0.6)); 5];
        let draining = vec![queued(stopped(0.0)); 3];
        let windows = [during, draining, vec![stopped(0.0); 10]].concat();
        assert_eq!(changes(windows), [vec![], vec!["stop-the-world"], vec![]]);
    }

    #[test]
    fn what_cannot_be_checked_has_no_state() {
        let mut monitor = Monitor::default();
        assert_eq!(monitor.states(), [None; Cause::ALL.len()]);
        monitor.weigh(stopped(0.0));
        assert_eq!(monitor.states()[Cause::StopTheWorld as usize], Some(false));
        assert_eq!(monitor.states()[Cause::CpuQuota as usize], None);
    }
}
