//! One process that is being watched, and what is known about it.

use super::pace;
use crate::clock;
use crate::diagnose::{Finding, Mark, Monitor};
use crate::history::{self, History};
use crate::kernel::{self, Kernel};
use crate::layout::Gap;
use crate::model::{Observation, Reading};
use crate::observe::{Aggregates, Error, Observer, Sampler, Subject, SumsReader, Walker};
use crate::walk::Census;
use gmp_ebpf::counter::Counter;
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// No one process gets more than one part in this many of the observing thread's time.
const OBSERVER_SHARE: u32 = 100;

/// An observation is served for this many periods. After that the process's metrics are absent.
const PERIODS_VALID: u32 = 5;

/// A calm process is observed out of turn once the samples have found it active for this long.
const ACTIVE_NANOS: u64 = 300_000_000;

/// A watched process.
pub struct Watch {
    /// The process and its layout.
    pub subject: Subject,
    /// The value of its `service` label.
    pub service: String,
    /// The value of its `replica` label.
    pub replica: u32,
    aggregates: Aggregates,
    ended: AtomicBool,
    /// The sampler's own word, kept here so that passing over an idle process touches little memory.
    asleep_until: Counter,
    /// Until when it needs no observation, by [`clock::monotonic`]. 0 unless it is calm.
    calm_until: Counter,
    /// Its active time at the last observation.
    active_nanos: Counter,
    // A thread that is stuck in the process holds one of these three, and no other lock.
    sampler: Mutex<Sampler>,
    observer: Mutex<(Observer, Instant)>,
    walker: Mutex<Walker>,
    published: Mutex<Published>,
    history: Mutex<History>,
}

struct Published {
    sums: SumsReader,
    /// With the times from which it holds and until which it may be served.
    observation: Option<(Arc<Observation>, Range<Instant>)>,
    census: Option<Census>,
    last_error: Option<String>,
    monitor: Monitor,
}

impl Published {
    fn reading(&mut self, of: &Aggregates, observed: Arc<Observation>, at: Instant) -> Reading {
        Reading {
            sums: self.sums.read(of),
            observed,
            observed_at: at,
            census: self.census.clone(),
        }
    }
}

impl Watch {
    /// Attaches to `subject`, and takes a first sample and a first observation.
    pub(super) fn start(
        subject: Subject,
        service: String,
        kernel: Result<&Arc<Kernel>, &kernel::Error>,
    ) -> Result<Self, Error> {
        let watch = Self {
            aggregates: Aggregates::new(&subject, kernel)?,
            published: Mutex::new(Published {
                sums: SumsReader::default(),
                observation: None,
                census: None,
                last_error: None,
                monitor: Monitor::new(subject.layout().runtime.terms()),
            }),
            subject,
            service,
            replica: 0,
            ended: AtomicBool::new(false),
            asleep_until: Counter::default(),
            calm_until: Counter::default(),
            active_nanos: Counter::default(),
            sampler: Mutex::default(),
            observer: Mutex::new((Observer::default(), Instant::now())),
            walker: Mutex::default(),
            history: Mutex::default(),
        };
        watch.sample(0..0, 1)?;
        watch.observe(1)?;
        watch.walk(super::WALK_SHARE, 1);
        Ok(watch)
    }

    /// What is known now, or why nothing is. It never waits on the process.
    pub fn reading(&self) -> Result<Reading, String> {
        let mut published = self.published.lock();
        match published.observation.clone() {
            Some((observed, valid)) if Instant::now() < valid.end => {
                Ok(published.reading(&self.aggregates, observed, valid.start))
            }
            _ => Err((published.last_error.clone()).unwrap_or("its memory does not answer".into())),
        }
    }

    /// What is wrong with it, most serious first. They hold figures, and no names of code.
    pub fn findings(&self) -> Vec<Finding> {
        self.monitor(|monitor| monitor.findings().to_vec())
    }

    /// Reads what the rules have made of it.
    pub fn monitor<T>(&self, read: impl FnOnce(&Monitor) -> T) -> T {
        read(&self.published.lock().monitor)
    }

    /// Observes it out of turn, for a caller with a window of its own. It may wait on the process.
    pub fn mark_now(&self) -> Result<Mark, Error> {
        let observed = (self.observer.lock().0).observe(&self.subject, &self.aggregates);
        let observed = self.note(observed)?;
        let mut published = self.published.lock();
        let reading = published.reading(&self.aggregates, observed, Instant::now());
        Ok(Mark::new(&reading))
    }

    /// Its last 15 minutes. It never waits on the process.
    pub fn history(&self) -> parking_lot::MutexGuard<'_, History> {
        self.history.lock()
    }

    /// What is absent from its readings, and why.
    pub fn gaps(&self) -> &[Gap] {
        self.aggregates.gaps()
    }

    /// Whether the process has ended, runs another program, or is no longer wanted.
    pub fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }

    pub(super) fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    /// `rounds` is from the start of the last round to that of this one. Returns whether the
    /// process was read. It is one of so many that are `watched`.
    pub(super) fn sample(&self, rounds: Range<u64>, watched: usize) -> Result<bool, Error> {
        if rounds.end < self.asleep_until.get() && self.aggregates.has_not_run() {
            return Ok(false);
        }
        let sampler = self.sampler.try_lock();
        self.note(sampler.map_or(Ok(false), |mut sampler| {
            let one_in = if self.is_calm() {
                pace::sample_thinning(watched)
            } else {
                1
            };
            let was_read = sampler.tick(&self.subject, &self.aggregates, rounds.start, one_in);
            self.asleep_until.set(sampler.asleep_until(one_in));
            was_read
        }))
    }

    /// Observes the process if it is due, and adds what is known to its history. It is one of so
    /// many that are `watched`.
    pub(super) fn observe(&self, watched: usize) -> Result<(), Error> {
        let (now, active) = (clock::monotonic(), self.aggregates.active_nanos());
        if now < self.calm_until.get()
            && active.wrapping_sub(self.active_nanos.get()) < ACTIVE_NANOS
        {
            return Ok(());
        }
        self.active_nanos.set(active);
        // Calm processes drift apart, so that no round has them all.
        let rest = pace::calm_period(watched).mul_f64(0.8 + 0.2 * fastrand::f64());
        // With hundreds of busy processes a round comes less often than it is meant to.
        let period = super::OBSERVE_EVERY * (1 + watched as u32 / 100);
        let observed = self.observe_if_due(rest + period * PERIODS_VALID);
        // Nobody may ask for hours, and the totals must be seen before they wrap twice.
        let reading = self.reading().ok();
        let findings = {
            let monitor = &mut self.published.lock().monitor;
            if let (Ok(true), Some(reading)) = (&observed, &reading) {
                monitor.follow(Mark::new(reading), reading.census.as_ref());
            }
            let is_calm = observed.is_ok() && monitor.is_calm();
            self.calm_until.set(if is_calm {
                now + rest.as_nanos() as u64
            } else {
                0
            });
            monitor.has_judged().then(|| monitor.findings().to_vec())
        };
        self.history().record(history::now(), reading, findings);
        observed.map(drop)
    }

    fn observe_if_due(&self, valid_for: Duration) -> Result<bool, Error> {
        let Some(mut guard) = self.observer.try_lock() else {
            return Ok(false);
        };
        let (observer, due) = &mut *guard;
        if Instant::now() < *due {
            return Ok(false);
        }
        let observation = match observer.unchanged(&self.subject, &self.aggregates) {
            Some(observation) => observation,
            None => {
                let cpu_before = clock::thread_cpu();
                let result = observer.observe(&self.subject, &self.aggregates);
                *due = Instant::now() + (clock::thread_cpu() - cpu_before) * OBSERVER_SHARE;
                self.note(result)?
            }
        };
        let (mut published, now) = (self.published.lock(), Instant::now());
        published.observation = Some((observation, now..now.max(*due) + valid_for));
        published.last_error = None;
        Ok(true)
    }

    /// Takes the walk of its goroutines a little further, if one part in `share` of a core allows
    /// that. Returns whether the process has run since its last walk began.
    pub(super) fn walk(&self, share: u32, watched: usize) -> bool {
        let share = share
            * if self.is_calm() {
                pace::walk_thinning(watched)
            } else {
                1
            };
        self.walker.try_lock().is_some_and(|mut walker| {
            if !walker.needs_turn(share) {
                return true;
            }
            let census = walker.turn(
                &self.subject,
                self.aggregates.cpu_clock(&self.subject),
                share,
            );
            self.published.lock().census = census;
            !walker.is_current()
        })
    }

    fn is_calm(&self) -> bool {
        self.calm_until.get() != 0
    }

    fn note<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.inspect_err(|error| match error.is_ended() {
            true => self.end(),
            false => self.published.lock().last_error = Some(error.to_string()),
        })
    }
}
