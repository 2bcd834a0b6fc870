//! Gathers the facts for a diagnosis on demand, with the code and the neighbours named.

use super::{Collector, Error, Subject};
use crate::host::cpu_budget::CpuBudget;
use crate::host::process::neighbours::CpuClocks;
use gmp_inspect::walk::Walk;
use gmp_model::diagnosis::{Diagnosis, Examination, Finding, STEPS, Suspects, has_neighbours};
use parking_lot::Mutex;
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long [`blame`] samples which goroutines run, and how often anyone does.
const SAMPLE_FOR: Duration = Duration::from_millis(300);
const SAMPLE_EVERY: Duration = Duration::from_millis(13);

/// The most dumps that it takes meanwhile.
const BLAME_DUMPS: u32 = 4;

/// How long a finding waits after the window for the first walk, which names its code.
const WALK_PATIENCE: Duration = Duration::from_secs(5);

/// For each way of looking for the code.
const LOOKING: CpuBudget = CpuBudget(10);

/// Names the code or the neighbours responsible for `findings`.
pub fn blame(subject: &Subject, findings: &mut [Finding]) {
    if findings.is_empty() {
        return;
    }
    let is_crowded = findings.iter().any(|found| has_neighbours(&found.figures));
    let (clocks, mut suspects) = (is_crowded.then(CpuClocks::read), Suspects::default());
    let (start, mut walk, mut dumps) = (Instant::now(), Walk::thorough(), 0);
    loop {
        // A lock's holder is named over several readings, where those are quick.
        if start.elapsed() >= SAMPLE_FOR * dumps / BLAME_DUMPS {
            subject
                .settled_dump(&mut walk)
                .into_iter()
                .for_each(|dump| suspects.add_dump(dump));
            dumps += 1;
        }
        sleep(paced(SAMPLE_EVERY, || sample(subject, &mut suspects)));
        if start.elapsed() >= SAMPLE_FOR {
            break;
        }
    }
    subject.process.name_descriptors(suspects.dumps_mut());
    suspects.neighbours = clocks.map_or(Vec::new(), |then| then.neighbours(&subject.process));
    findings.iter_mut().for_each(|found| found.blame(&suspects));
}

/// Watches the process from now until `end`. Growth that may be levelling off is watched for as long again.
pub fn examine(collector: &Arc<Collector>, end: Instant) -> Result<Examination, Error> {
    let notes = Arc::new(Mutex::new(Notes {
        facts: Examination::default(),
        clocks: None,
        step: end.saturating_duration_since(Instant::now()) / STEPS as u32,
    }));
    // A walk of a large process can outlast the window, so nobody joins this thread.
    let (walked, for_walker) = (collector.clone(), Arc::downgrade(&notes));
    std::thread::spawn(move || keep_walking(&walked.subject, &for_walker));
    let process = &collector.subject.process;
    let unaccepted = process.unaccepted();
    let mut so_far = observe(collector, &notes, 0..=STEPS as u32)?;
    if so_far.needs_longer() {
        let mut doubled = notes.lock();
        doubled.facts.thin();
        doubled.step *= 2;
        drop(doubled);
        so_far = observe(collector, &notes, 1..=STEPS as u32 / 2)?;
    }

    let needs_dump = so_far
        .findings
        .iter()
        .any(|found| found.cause.lies_in_code())
        && collector.subject.layout().walk.is_some();
    let give_up = Instant::now() + WALK_PATIENCE;
    while needs_dump && !notes.lock().facts.suspects.has_dump() && Instant::now() < give_up {
        sleep(SAMPLE_EVERY);
    }
    let Notes { facts, clocks, .. } = &mut *notes.lock();
    if let Some(then) = clocks.as_ref().filter(|_| has_neighbours(&so_far.figures)) {
        sleep(SAMPLE_FOR.saturating_sub(then.age()));
        facts.suspects.neighbours = then.neighbours(process);
    }
    facts.unaccepted = unaccepted
        .filter(|&count| count == 0)
        .or_else(|| unaccepted.min(process.unaccepted()));
    process.name_descriptors(facts.suspects.dumps_mut());
    Ok(std::mem::take(facts))
}

/// An examination that is under way.
struct Notes {
    facts: Examination,
    /// From when other processes first seemed to be in the way.
    clocks: Option<CpuClocks>,
    step: Duration,
}

fn sample(subject: &Subject, suspects: &mut Suspects) {
    suspects.add_sample(subject.running().unwrap_or_default(), subject.state().ok());
}

/// Takes a dump in each step, for as long as anyone keeps the notes.
fn keep_walking(subject: &Subject, notes: &Weak<Mutex<Notes>>) {
    let (mut walk, mut is_first) = (Walk::thorough(), true);
    while let Some(step) = notes.upgrade().map(|notes| notes.lock().step) {
        sleep(paced(step.mul_f64(0.8 + 0.3 * fastrand::f64()), || {
            let dump = match std::mem::take(&mut is_first) {
                true => subject.settled_dump(&mut walk),
                false => subject.read(|space| walk.dump(space)),
            };
            if let (Ok(dump), Some(notes)) = (dump, notes.upgrade()) {
                notes.lock().facts.suspects.add_dump(dump);
            }
        }));
    }
}

/// Takes a reading after each of these numbers of steps from now, and returns what all of them show.
fn observe(
    collector: &Collector,
    notes: &Mutex<Notes>,
    steps: RangeInclusive<u32>,
) -> Result<Diagnosis, Error> {
    let (start, step, last) = (Instant::now(), notes.lock().step, *steps.end());
    let (subject, mut so_far) = (&collector.subject, None);
    for done in steps {
        // Uneven steps cannot keep time with a periodic workload.
        let early = (done < last).then(|| step.mul_f64(0.2 * fastrand::f64()));
        let due = start + step * done - early.unwrap_or_default();
        while Instant::now() < due {
            let pause = paced(SAMPLE_EVERY, || {
                sample(subject, &mut notes.lock().facts.suspects)
            });
            sleep(pause.min(due.saturating_duration_since(Instant::now())));
        }
        let reading = collector.read_now();
        let mut notes = notes.lock();
        match reading {
            Ok(reading) => notes.facts.readings.push(reading),
            Err(error) if error.is_ended() => return Err(error),
            Err(error) => tracing::debug!("process {}: {error}", subject.pid()),
        }
        // Early steps are too few to go by, and the agent's own start is a neighbour in them.
        so_far = (done >= last / 2).then(|| notes.facts.diagnose()).flatten();
        if so_far
            .as_ref()
            .is_some_and(|all| has_neighbours(&all.figures))
        {
            notes.clocks.get_or_insert_with(CpuClocks::read);
        }
    }
    so_far.ok_or(Error::Inconsistent("it could not be sampled"))
}

/// Does `work`, and returns the rest of its `period`, or as much more as the budget needs.
fn paced(period: Duration, work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    (period.max(LOOKING.spend(work).1)).saturating_sub(start.elapsed())
}
