//! A diagnosis on demand, with the code named. Unlike the monitor's, it may wait on the process.

use super::code::Code;
use super::recent::{Recent, STEPS};
use super::rules::rule;
use super::verdict::{self, Verdict};
use super::{Cause, Figures, Finding};
use crate::clock;
use crate::fleet::Watch;
use crate::layout::Gap;
use crate::observe::Error;
use parking_lot::Mutex;
use serde::Serialize;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long [`explain`] watches which goroutines run, and how often anyone looks.
const GLANCES_FOR: Duration = Duration::from_millis(300);
const GLANCE_EVERY: Duration = Duration::from_millis(13);

/// Looking for the code takes no more than one part in this many of a core, for each way of looking.
const SHARE: u32 = 10;

/// What one window shows.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Most serious first.
    pub findings: Vec<Finding>,
    /// What would be a finding, were it not for one of those.
    pub symptoms: Vec<Symptom>,
    /// What could not be seen.
    pub unseen: Vec<Gap>,
    /// What the rules went by.
    pub figures: Figures,
}

/// The signs of one cause, made by another.
#[derive(Debug, Serialize)]
pub struct Symptom {
    /// The cause that it looks like.
    pub looks_like: Cause,
    /// The finding that accounts for it.
    pub follows_from: Cause,
    /// Its figures.
    pub evidence: String,
}

/// [`Watch::findings`], each with the code responsible.
pub fn explain(watch: &Watch) -> Vec<Finding> {
    let (mut findings, site) = watch.monitor(|all| (all.findings().to_vec(), all.site()));
    if !findings.is_empty() {
        let mut code = Code::default();
        if let Ok(census) = watch.subject.goroutines() {
            code.add_census(census);
        }
        let start = Instant::now();
        while start.elapsed() < GLANCES_FOR {
            std::thread::sleep(paced(GLANCE_EVERY, || code.glance(&watch.subject)));
        }
        code.site = site;
        findings
            .iter_mut()
            .for_each(|finding| blame(finding, &code));
    }
    findings
}

/// Watches the process from now until `end`, and judges that window alone.
pub fn examine(watch: &Arc<Watch>, end: Instant) -> Result<Diagnosis, Error> {
    let start = Instant::now();
    let step = end.saturating_duration_since(start) / STEPS as u32;
    let shared = Arc::new(Mutex::new((Recent::default(), Code::default())));
    // A walk of a large process can outlast the window, so nobody waits for this thread.
    let (walked, notes) = (watch.clone(), Arc::downgrade(&shared));
    std::thread::spawn(move || {
        while Instant::now() < end {
            std::thread::sleep(paced(step.mul_f64(0.8 + 0.3 * fastrand::f64()), || {
                if let (Ok(census), Some(notes)) = (walked.subject.goroutines(), notes.upgrade()) {
                    let (recent, code) = &mut *notes.lock();
                    recent.add_census(&census);
                    code.add_census(census);
                }
            }));
        }
    });
    for done in 0..=STEPS as u32 {
        // Uneven steps cannot keep time with a periodic workload.
        let early = (done < STEPS as u32).then(|| step.mul_f64(0.2 * fastrand::f64()));
        let due = start + step * done - early.unwrap_or_default();
        while Instant::now() < due {
            let pause = paced(GLANCE_EVERY, || shared.lock().1.glance(&watch.subject));
            std::thread::sleep(pause.min(due.saturating_duration_since(Instant::now())));
        }
        match watch.mark_now() {
            Ok(mark) => shared.lock().0.add_mark(mark),
            Err(error) if error.is_ended() => return Err(error),
            Err(error) => tracing::debug!("process {}: {error}", watch.subject.pid()),
        }
    }
    let (recent, code) = &mut *shared.lock();
    let figures = (1..=STEPS).rev().find_map(|steps| recent.figures(steps));
    let figures = figures.ok_or(Error::Inconsistent("it could not be sampled"))?;
    code.site = figures.site;
    Ok(diagnosis(watch, figures, code))
}

/// Does `work`, and returns the rest of its `period`, or as much more as the budget needs.
fn paced(period: Duration, work: impl FnOnce()) -> Duration {
    let (start, cpu_before) = (Instant::now(), clock::thread_cpu());
    work();
    let period = period.max((clock::thread_cpu() - cpu_before) * SHARE);
    period.saturating_sub(start.elapsed())
}

fn diagnosis(watch: &Watch, figures: Figures, code: &Code) -> Diagnosis {
    let verdicts = verdict::judge(&figures);
    let finding = |cause| rule(cause).finding(cause, &figures);
    let mut findings = Vec::from_iter(verdict::named(&verdicts).map(finding));
    findings.iter_mut().for_each(|finding| blame(finding, code));
    let (mut symptoms, mut unseen) = (Vec::new(), watch.gaps().to_vec());
    let mut lacks = |what: &str, why: &str| {
        unseen.push(Gap {
            what: what.into(),
            why: why.into(),
        })
    };
    for (cause, verdict) in Cause::ALL.into_iter().zip(verdicts) {
        match verdict {
            Verdict::Unchecked(why) => lacks(cause.name(), why),
            Verdict::Symptom(follows_from) => symptoms.push(Symptom {
                looks_like: cause,
                follows_from,
                evidence: finding(cause).evidence,
            }),
            Verdict::Clear | Verdict::Named => {}
        }
    }
    if !code.has_census() {
        lacks(
            "where its goroutines wait",
            "no walk of them was finished within the window",
        );
    }
    Diagnosis {
        findings,
        symptoms,
        unseen,
        figures,
    }
}

fn blame(finding: &mut Finding, code: &Code) {
    if let Some(culprit) = (rule(finding.cause).culprit)(code) {
        finding.evidence = format!("{} {culprit}", finding.evidence);
    }
}
