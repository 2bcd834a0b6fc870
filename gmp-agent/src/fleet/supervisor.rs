//! Threads that go round the watched processes, and go on whatever one process does to them.
//!
//! Each piece of work on a process is a job.
//!
//! - A read of another process can block for ever, on a file system that never answers for one. A
//!   supervisor that finds a thread in one job for too long replaces it and starts another, which
//!   passes over whatever the first still has locked.
//! - A panic ends its job, or else its round, and nothing more.
//! - A duty that makes no progress all the same is stalled. That is read from a deadline, so no
//!   thread has to be alive to report it. Supervising is a duty like the others.

use crate::host::clock;
use gmp_ebpf::counter::Counter;
use parking_lot::Mutex;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

const CHECK_EVERY: Duration = Duration::from_millis(250);

/// The pause after a round that panicked, which keeps the log from flooding.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// What has gone wrong with the threads.
#[derive(Default)]
pub struct Faults {
    /// Threads that were replaced because a process held them up.
    pub stuck: Counter,
    /// Jobs and rounds that panicked.
    pub panics: Counter,
}

/// A duty's progress, whichever thread has it.
struct Heartbeat {
    name: &'static str,
    /// When it is next due to make progress, by [`clock::monotonic`].
    due: Counter,
    /// Its last round panicked. Jobs are then no progress, since the same ones may never be reached.
    is_failing: AtomicBool,
    faults: Arc<Faults>,
}

impl Heartbeat {
    fn new(name: &'static str, faults: &Arc<Faults>) -> Arc<Self> {
        let heartbeat = Self {
            name,
            due: Counter::default(),
            is_failing: AtomicBool::new(false),
            faults: faults.clone(),
        };
        heartbeat.expect_in(Duration::ZERO);
        Arc::new(heartbeat)
    }

    fn expect_in(&self, pause: Duration) {
        let due = clock::monotonic() + pause.as_nanos() as u64;
        self.due.set(due.max(self.due.get()));
    }

    /// Counts and logs a panic of `work`, and returns its message.
    fn catch<T>(&self, work: impl FnOnce() -> T) -> Result<T, String> {
        catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref().copied()).unwrap_or_default();
            let message = gmp_model::text::printable(text.as_bytes());
            self.faults.panics.add(1);
            tracing::error!("the {} thread panicked, and goes on: {message}", self.name);
            message
        })
    }
}

/// The thread that has a duty, until it is replaced.
pub struct Worker {
    /// Odd during a job.
    progress: AtomicU64,
    replaced: AtomicBool,
    heartbeat: Arc<Heartbeat>,
}

impl Worker {
    /// Does `job` for each item, until this thread is replaced. `on_panic` gets each item whose job
    /// panicked, with the message.
    pub fn for_each<T>(
        &self,
        mut items: impl Iterator<Item = T>,
        mut job: impl FnMut(&T),
        mut on_panic: impl FnMut(&T, String),
    ) {
        while self.is_current()
            && let Some(item) = items.next()
        {
            self.progress.fetch_add(1, Relaxed);
            let result = self.heartbeat.catch(|| job(&item));
            self.progress.fetch_add(1, Relaxed);
            result.unwrap_or_else(|message| on_panic(&item, message));
        }
    }

    fn is_current(&self) -> bool {
        !self.replaced.load(Relaxed)
    }

    fn work(&self, duty: &Duty) {
        clock::wake_on_time();
        while self.is_current() {
            let start = Instant::now();
            let period = self.heartbeat.catch(|| (duty.round)(self));
            let pause = period.map(|period| period.saturating_sub(start.elapsed()));
            self.heartbeat.is_failing.store(pause.is_err(), Relaxed);
            if let Ok(pause) = pause {
                self.heartbeat.expect_in(pause);
            }
            std::thread::sleep(pause.unwrap_or(RETRY_AFTER));
        }
    }
}

/// Work that is done over and over.
#[derive(Clone)]
pub struct Duty {
    /// The name of its thread.
    pub name: &'static str,
    /// How long one job may take.
    pub patience: Duration,
    /// One round, which returns how long after its start the next is due.
    pub round: Arc<dyn Fn(&Worker) -> Duration + Send + Sync>,
}

/// Keeps a thread at each duty, until it is dropped.
pub struct Supervisor {
    slots: Arc<Mutex<Vec<Slot>>>,
    _supervisor: Slot,
    heartbeats: Vec<Arc<Heartbeat>>,
}

impl Supervisor {
    /// Starts the threads.
    pub fn start(duties: Vec<Duty>, faults: &Arc<Faults>) -> std::io::Result<Self> {
        let mut heartbeats = Vec::new();
        let mut fill = |duty: Duty| {
            let heartbeat = heartbeats.push_mut(Heartbeat::new(duty.name, faults));
            Slot::fill(duty, heartbeat.clone())
        };
        let slots = duties.into_iter().map(&mut fill);
        let slots = Arc::new(Mutex::new(slots.collect::<Result<Vec<_>, _>>()?));
        let supervised = slots.clone();
        let supervisor = fill(Duty {
            name: "supervise",
            patience: Duration::MAX,
            round: Arc::new(move |_| {
                supervised.lock().iter_mut().for_each(Slot::check);
                CHECK_EVERY
            }),
        })?;
        Ok(Self {
            slots,
            _supervisor: supervisor,
            heartbeats,
        })
    }

    /// The names of the duties whose progress is more than `grace` overdue. It takes no lock.
    pub fn stalled(&self, grace: Duration) -> Vec<&'static str> {
        let limit = clock::monotonic().saturating_sub(grace.as_nanos() as u64);
        let overdue = self
            .heartbeats
            .iter()
            .filter(|heartbeat| heartbeat.due.get() < limit);
        overdue.map(|heartbeat| heartbeat.name).collect()
    }
}

impl Drop for Supervisor {
    /// A supervisor that is stuck with the lock must not keep the agent from ending.
    fn drop(&mut self) {
        if let Some(mut slots) = self.slots.try_lock_for(CHECK_EVERY) {
            slots.clear();
        }
    }
}

/// A duty and the thread that has it now. Dropping it replaces that thread.
struct Slot {
    duty: Duty,
    worker: Arc<Worker>,
    seen: (u64, Instant),
}

impl Slot {
    fn fill(duty: Duty, heartbeat: Arc<Heartbeat>) -> std::io::Result<Self> {
        let worker = Arc::new(Worker {
            progress: AtomicU64::new(0),
            replaced: AtomicBool::new(false),
            heartbeat,
        });
        let (own_duty, own_worker) = (duty.clone(), worker.clone());
        std::thread::Builder::new()
            .name(duty.name.into())
            .spawn(move || own_worker.work(&own_duty))?;
        let seen = (0, Instant::now());
        Ok(Self { duty, worker, seen })
    }

    /// Takes finished jobs as progress, so that a long round is no stall, and replaces a thread that
    /// is stuck. If no thread can be started, the next check tries again.
    fn check(&mut self) {
        let (progress, heartbeat) = (self.worker.progress.load(Relaxed), &self.worker.heartbeat);
        if progress / 2 != self.seen.0 / 2 && !heartbeat.is_failing.load(Relaxed) {
            heartbeat.expect_in(Duration::ZERO);
        }
        if progress != self.seen.0 {
            self.seen = (progress, Instant::now());
        }
        if progress % 2 == 1
            && self.seen.1.elapsed() > self.duty.patience
            && let Ok(replacement) = Self::fill(self.duty.clone(), heartbeat.clone())
        {
            heartbeat.faults.stuck.add(1);
            *self = replacement;
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.worker.replaced.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc;
    use testkit::eventually;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn supervisor(
        patience: Duration,
        round: impl Fn(&Worker) + Send + Sync + 'static,
    ) -> (Supervisor, Arc<Faults>) {
        let duty = Duty {
            name: "test",
            patience,
            round: Arc::new(move |worker| {
                round(worker);
                Duration::from_millis(10)
            }),
        };
        let faults = Arc::default();
        (Supervisor::start(vec![duty], &faults).unwrap(), faults)
    }

    fn until_stalled(supervisor: &Supervisor, names: &[&str]) {
        eventually(&format!("the stalled duties are {names:?}"), || {
            (supervisor.stalled(2 * RETRY_AFTER) == names).then_some(())
        });
    }

    #[test]
    fn a_job_that_never_ends_does_not_hold_up_the_next() {
        let (done, finished) = mpsc::channel();
        let (_never, forever) = mpsc::channel::<()>();
        let stuck = Mutex::new(forever);
        let _supervisor = supervisor(Duration::ZERO, move |worker| {
            let job = |&hangs: &bool| match hangs {
                true => _ = stuck.try_lock().map(|forever| forever.recv()),
                false => _ = done.send(()),
            };
            worker.for_each([true, false].into_iter(), job, |_, _| ());
        });
        finished.recv_timeout(PATIENCE).unwrap();
    }

    #[test]
    fn a_job_that_panics_is_reported_and_the_next_is_done() {
        let (log, lines) = mpsc::channel();
        let (_supervisor, faults) = supervisor(PATIENCE, move |worker| {
            let job = |&item: &u32| {
                assert!(item != 1, "no {item}");
                log.send(format!("did {item}")).ok();
            };
            worker.for_each(1..3, job, |_, message| _ = log.send(message));
        });
        for expected in ["no 1", "did 2", "no 1", "did 2"] {
            assert_eq!(lines.recv_timeout(PATIENCE).unwrap(), expected);
        }
        assert!(faults.panics.get() >= 2);
    }

    #[test]
    fn a_duty_is_stalled_while_its_rounds_panic_even_after_some_jobs() {
        static IS_BROKEN: AtomicBool = AtomicBool::new(true);
        let (supervisor, faults) = supervisor(PATIENCE, |worker| {
            worker.for_each(0..1, |_| (), |_, _| ());
            assert!(!IS_BROKEN.load(Relaxed));
        });
        until_stalled(&supervisor, &["test"]);
        assert!(faults.panics.get() >= 1);
        IS_BROKEN.store(false, Relaxed);
        until_stalled(&supervisor, &[]);
    }

    #[test]
    fn a_duty_that_hangs_outside_a_job_is_stalled_and_so_is_the_supervisor() {
        static LOCK: Mutex<()> = Mutex::new(());
        let (supervisor, _) = supervisor(PATIENCE, |_| drop(LOCK.lock()));
        let held = (LOCK.lock(), supervisor.slots.lock());
        until_stalled(&supervisor, &["test", "supervise"]);
        drop(held);
        until_stalled(&supervisor, &[]);
    }
}
