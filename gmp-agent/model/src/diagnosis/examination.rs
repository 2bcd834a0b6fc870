//! The diagnosis of one window, as a pure function of the facts that were gathered in it.

use super::recent::{Recent, STEPS};
use super::verdict::{self, Verdict};
use super::waits::SiteKey;
use super::{Cause, Certainty, Code, Figures, Finding, Place, Role, Suspects, Trend};
use crate::facts::{Gap, Missing, Reading};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// All that was gathered in one window.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Examination {
    /// One at each end of each step.
    pub readings: Vec<Reading>,
    /// Connections that waited to be accepted, at the start and at the end alike.
    pub unaccepted: Option<u64>,
    /// The rest.
    pub suspects: Suspects,
}

/// What one window shows.
#[derive(Debug)]
pub struct Diagnosis {
    /// Most serious first.
    pub findings: Vec<Finding>,
    /// What would be a finding, each with the cause that accounts for it.
    pub symptoms: Vec<(Finding, Cause)>,
    /// Where goroutines that work for someone wait, the likeliest to matter first.
    pub places: Vec<Place>,
    /// Goroutines that grow in number, and may be clients or may be a leak.
    pub growth: Option<(Code, Trend)>,
    /// What could not be checked.
    pub unseen: Vec<Gap>,
    /// What the rules went by.
    pub figures: Arc<Figures>,
}

impl Examination {
    /// Keeps every other reading and dump, to make room for a window twice as long.
    pub fn thin(&mut self) {
        self.readings = self.readings.drain(..).step_by(2).collect();
        self.suspects.dumps = self.suspects.dumps.drain(..).step_by(2).collect();
    }

    /// What the facts show, if there are two readings with samples between them.
    pub fn diagnose(&self) -> Option<Diagnosis> {
        let figures = Arc::new(Figures {
            unaccepted: self.unaccepted.map(|count| count as f64),
            ..self.figures()?
        });
        let (mut findings, mut symptoms, mut unseen) = (Vec::new(), Vec::new(), Vec::new());
        for (cause, verdict) in Cause::ALL.into_iter().zip(verdict::judge(&figures)) {
            let finding = Finding::new(cause, figures.clone());
            match verdict {
                Verdict::Named => findings.push_mut(finding).blame(&self.suspects),
                Verdict::Symptom(of) => symptoms.push((finding, of)),
                Verdict::Unchecked(why) => unseen.push(Missing::Check(cause).because(why)),
                Verdict::Clear => {}
            }
        }
        if !self.suspects.has_dump() {
            unseen.push(Missing::Dump.because("no walk of them was finished within the window"));
        }
        let growing = self
            .suspects
            .groups()
            .find(|group| SiteKey::of(group) == figures.growth_site);
        let growing = growing.map(|group| Code::of(group, Role::Waiter, Certainty::Proven));
        Some(Diagnosis {
            places: self.suspects.places(),
            growth: growing.zip(figures.growth.filter(|trend| trend.is_steady)),
            findings,
            symptoms,
            unseen,
            figures,
        })
    }

    fn figures(&self) -> Option<Figures> {
        let (mut recent, mut dumps) = (Recent::default(), self.suspects.dumps.iter().peekable());
        for reading in &self.readings {
            recent.add_reading(reading.clone());
            while let Some(dump) = dumps.next_if(|dump| dump.started <= reading.observed_at) {
                recent.add_dump(dump);
            }
        }
        dumps.for_each(|dump| recent.add_dump(dump));
        (1..=STEPS).rev().find_map(|steps| recent.figures(steps))
    }
}

impl Diagnosis {
    /// Whether it names a leak that a longer window might show levelling off.
    pub fn needs_longer(&self) -> bool {
        let trends = [self.figures.parked, self.figures.parked_at_site];
        self.findings
            .iter()
            .any(|found| found.cause == Cause::GoroutineLeak)
            && trends.iter().flatten().any(|trend| trend.may_level_off)
    }
}
