//! A diagnosis on demand, with the code named. Unlike the monitor's, it may wait on the process.

use super::code::Code;
use super::recent::{Recent, STEPS};
use super::rules::{has_neighbours, rule};
use super::verdict::{self, Verdict};
use super::{Cause, Figures, Finding, Monitor};
use crate::clock;
use crate::fleet::Watch;
use crate::layout::Gap;
use crate::observe::Error;
use crate::process::neighbours::CpuClocks;
use parking_lot::Mutex;
use serde::Serialize;
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// How long [`explain`] watches which goroutines run, and how often anyone looks.
const GLANCES_FOR: Duration = Duration::from_millis(300);
const GLANCE_EVERY: Duration = Duration::from_millis(13);

/// How long a finding waits after the window for the first walk, which names its code.
const WALK_PATIENCE: Duration = Duration::from_secs(5);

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
        let clocks = watch.monitor(Monitor::has_neighbours).then(CpuClocks::read);
        if let Ok(census) = watch.subject.goroutines() {
            code.add_census(census);
        }
        let start = Instant::now();
        while start.elapsed() < GLANCES_FOR {
            std::thread::sleep(paced(GLANCE_EVERY, || code.glance(&watch.subject)));
        }
        code.site = site;
        code.neighbours = clocks.map_or(Vec::new(), |then| then.neighbours(&watch.subject.process));
        findings
            .iter_mut()
            .for_each(|finding| blame(finding, &code));
    }
    findings
}

/// Watches the process from now until `end`, and judges that window alone. Growth that may be
/// levelling off is watched for as long again.
pub fn examine(watch: &Arc<Watch>, end: Instant) -> Result<Diagnosis, Error> {
    let step = end.saturating_duration_since(Instant::now()) / STEPS as u32;
    let notes = Arc::new(Mutex::new(Notes {
        recent: Recent::default(),
        code: Code::default(),
        clocks: None,
        step,
    }));
    // A walk of a large process can outlast the window, so nobody joins this thread.
    let (walked, for_walker) = (watch.clone(), Arc::downgrade(&notes));
    std::thread::spawn(move || keep_walking(&walked, &for_walker));
    let mut figures = observe(watch, &notes, 0..=STEPS as u32)?;
    let is_named =
        |figures: &Figures, cause| verdict::judge(figures)[cause as usize] == Verdict::Named;
    let trends = [figures.parked, figures.parked_at_site];
    if is_named(&figures, Cause::GoroutineLeak)
        && trends.iter().flatten().any(|trend| trend.may_level_off)
    {
        let mut doubled = notes.lock();
        doubled.recent.thin();
        doubled.step *= 2;
        drop(doubled);
        figures = observe(watch, &notes, 1..=STEPS as u32 / 2)?;
    }

    let needs_code = Cause::ALL
        .into_iter()
        .any(|cause| cause.lies_in_code() && is_named(&figures, cause));
    let can_walk = watch.subject.layout().walk.is_some();
    let give_up = Instant::now() + WALK_PATIENCE;
    while needs_code && can_walk && !notes.lock().code.has_census() && Instant::now() < give_up {
        std::thread::sleep(GLANCE_EVERY);
    }
    let Notes { code, clocks, .. } = &mut *notes.lock();
    code.site = figures.site;
    if let Some(then) = clocks.as_ref().filter(|_| has_neighbours(&figures)) {
        std::thread::sleep(GLANCES_FOR.saturating_sub(then.age()));
        code.neighbours = then.neighbours(&watch.subject.process);
    }
    Ok(diagnosis(watch, figures, code))
}

/// What an examination has gathered.
struct Notes {
    recent: Recent,
    code: Code,
    /// From when other processes first seemed to be in the way.
    clocks: Option<CpuClocks>,
    step: Duration,
}

/// Takes a census in each step, for as long as anyone keeps the notes.
fn keep_walking(watch: &Watch, notes: &Weak<Mutex<Notes>>) {
    while let Some(step) = notes.upgrade().map(|notes| notes.lock().step) {
        std::thread::sleep(paced(step.mul_f64(0.8 + 0.3 * fastrand::f64()), || {
            if let (Ok(census), Some(notes)) = (watch.subject.goroutines(), notes.upgrade()) {
                let mut notes = notes.lock();
                notes.recent.add_census(&census);
                notes.code.add_census(census);
            }
        }));
    }
}

/// Takes a mark after each of these numbers of steps from now, and returns the figures of all.
fn observe(
    watch: &Watch,
    notes: &Mutex<Notes>,
    steps: RangeInclusive<u32>,
) -> Result<Figures, Error> {
    let (start, step, last) = (Instant::now(), notes.lock().step, *steps.end());
    let mut figures = None;
    for done in steps {
        // Uneven steps cannot keep time with a periodic workload.
        let early = (done < last).then(|| step.mul_f64(0.2 * fastrand::f64()));
        let due = start + step * done - early.unwrap_or_default();
        while Instant::now() < due {
            let pause = paced(GLANCE_EVERY, || notes.lock().code.glance(&watch.subject));
            std::thread::sleep(pause.min(due.saturating_duration_since(Instant::now())));
        }
        let mark = watch.mark_now();
        let mut notes = notes.lock();
        match mark {
            Ok(mark) => notes.recent.add_mark(mark),
            Err(error) if error.is_ended() => return Err(error),
            Err(error) => tracing::debug!("process {}: {error}", watch.subject.pid()),
        }
        figures = (1..=STEPS)
            .rev()
            .find_map(|steps| notes.recent.figures(steps));
        // Early steps are too few to go by, and the agent's own start is a neighbour in them.
        if done >= last / 2 && figures.as_ref().is_some_and(has_neighbours) {
            notes.clocks.get_or_insert_with(CpuClocks::read);
        }
    }
    figures.ok_or(Error::Inconsistent("it could not be sampled"))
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
    let terms = watch.subject.layout().runtime.terms();
    let finding = |cause| rule(cause).finding(cause, &figures, terms);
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
