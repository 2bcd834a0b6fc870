//! One watched process: decides when to collect, and keeps the record of what was collected.

use super::pace;
use crate::collect::{Collector, Subject};
use crate::host::clock;
use crate::host::cpu_budget::CpuBudget;
use crate::host::kernel::{self, Kernel};
use gmp_ebpf::counter::Counter;
use gmp_inspect::Error;
use gmp_model::history::History;
use gmp_model::ids::ProcessKey;
use gmp_model::record::{Labels, Program, Record, Snapshot};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use tokio::sync::Semaphore;

/// An observation is served for this many periods. After that the process's metrics are absent.
const PERIODS_VALID: u32 = 5;

/// A calm process is observed out of turn once the samples have found it active for this long.
const ACTIVE_NANOS: u64 = 300_000_000;

/// A watched process. Outside the fleet, only the gate's methods reach the process itself.
pub struct Watch {
    pub key: ProcessKey,
    pub program: Arc<Program>,
    pub(super) collector: Arc<Collector>,
    /// Never held while the process is read.
    pub(super) record: Mutex<Record>,
    /// The right to read it on demand.
    pub(super) turn: Arc<Semaphore>,
    ended: AtomicBool,
    /// Until when it needs no observation, by [`clock::monotonic`]. 0 unless it is calm.
    calm_until: Counter,
    /// Its active time at the last observation.
    active_nanos: Counter,
}

impl Watch {
    /// Attaches to `subject`, and takes a first sample and a first observation.
    pub(super) fn start(
        subject: Subject,
        kernel: Result<&Arc<Kernel>, &kernel::Error>,
    ) -> Result<Self, Error> {
        let (collector, program) = Collector::attach(subject, kernel)?;
        let watch = Self {
            key: collector.subject.key,
            program: program.into(),
            collector: collector.into(),
            record: Mutex::default(),
            turn: Semaphore::new(1).into(),
            ended: AtomicBool::new(false),
            calm_until: Counter::default(),
            active_nanos: Counter::default(),
        };
        watch.sample(0..0, 1)?;
        watch.observe(1)?;
        watch.walk(pace::WALKS, 1);
        Ok(watch)
    }

    /// What is known now.
    pub fn snapshot(&self) -> Snapshot {
        let (sums, record) = (self.collector.sums(), self.record.lock());
        Snapshot {
            key: self.key,
            program: self.program.clone(),
            labels: record.labels.clone(),
            reading: match self.has_ended() {
                true => Err("it has ended".into()),
                false => record.reading(clock::now(), sums),
            },
            dump: record.dump.clone(),
            findings: record.monitor.findings().to_vec(),
            states: record.monitor.states(),
        }
    }

    /// Gives `read` its last 15 minutes.
    pub fn history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.record.lock().history)
    }

    pub(super) fn labels(&self) -> Labels {
        self.record.lock().labels.clone()
    }

    /// Whether the process has ended, runs another program, or is no longer wanted.
    pub fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }

    pub(super) fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    /// See [`Collector::sample`]. The process is one of so many that are `watched`.
    pub(super) fn sample(&self, rounds: Range<u64>, watched: usize) -> Result<bool, Error> {
        self.note(
            self.collector
                .sample(rounds, pace::sample_thinning(self.calm_among(watched))),
        )
    }

    /// Observes the process if it is due, and adds what is known to its record.
    pub(super) fn observe(&self, watched: usize) -> Result<(), Error> {
        let (start, active) = (clock::now(), self.collector.active_nanos());
        if start.0 < self.calm_until.get()
            && active.wrapping_sub(self.active_nanos.get()) < ACTIVE_NANOS
        {
            return Ok(());
        }
        self.active_nanos.set(active);
        // Calm processes drift apart, so that no round has them all.
        let rest = pace::calm_period(watched).mul_f64(0.8 + 0.2 * fastrand::f64());
        // With hundreds of busy processes a round comes less often than it is meant to.
        let period = pace::OBSERVE_EVERY * (1 + watched as u32 / 100);
        let observed = self.note(self.collector.observe());
        // Nobody may ask for hours, and the totals must be seen before they wrap twice.
        let (sums, now, record) = (
            self.collector.sums(),
            clock::now(),
            &mut *self.record.lock(),
        );
        if let Ok(Some((observation, next))) = &observed {
            let valid = now..now.max(*next) + rest + period * PERIODS_VALID;
            (record.observation, record.error) = (Some((observation.clone(), valid)), None);
        }
        let (reading, monitor) = (record.reading(now, sums).ok(), &mut record.monitor);
        if let (Ok(Some(_)), Some(reading)) = (&observed, &reading) {
            monitor.follow(reading.clone(), record.dump.as_ref());
        }
        let is_calm = observed.is_ok() && monitor.is_calm();
        self.calm_until
            .set(if is_calm { (start + rest).0 } else { 0 });
        let findings = monitor.has_judged().then(|| monitor.findings().to_vec());
        record.history.record(clock::second(), reading, findings);
        observed.map(drop)
    }

    /// See [`Collector::walk`].
    pub(super) fn walk(&self, budget: CpuBudget, watched: usize) -> bool {
        let budget = budget.divided(pace::walk_thinning(self.calm_among(watched)));
        self.collector
            .walk(budget, |dump| self.record.lock().dump = dump)
    }

    /// A process that is not calm gets as much attention as if it were the only one.
    fn calm_among(&self, watched: usize) -> usize {
        if self.calm_until.get() == 0 {
            1
        } else {
            watched
        }
    }

    fn note<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.inspect_err(|error| match error.is_ended() {
            true => self.end(),
            false => self.record.lock().error = Some(error.to_string()),
        })
    }
}
