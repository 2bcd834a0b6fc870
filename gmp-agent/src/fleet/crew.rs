//! Threads that go round the watched processes, and go on whatever one process does to them.
//!
//! Each piece of work on a process is a job.
//!
//! - A read of another process can block for ever, on a file system that never answers for one. A
//!   supervisor that finds a thread in one job for too long relieves it and starts another, which
//!   passes over whatever the first still has locked.
//! - A panic ends its job, or else its round, and nothing more.
//! - A duty that makes no progress all the same is stalled. That is read from a deadline, so no
//!   thread has to be alive to report it. Supervising is a duty like the others.

use crate::clock;
use gmp_ebpf::counter::Counter;
use parking_lot::Mutex;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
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

/// How a duty fares, whichever thread has it.
struct Pulse {
    name: &'static str,
    /// When it is next due to make progress, by [`clock::monotonic`].
    due: Counter,
    /// Its last round panicked. Jobs are then no progress, since the same ones may never be reached.
    is_failing: AtomicBool,
    faults: Arc<Faults>,
}

impl Pulse {
    fn new(name: &'static str, faults: &Arc<Faults>) -> Arc<Self> {
        let pulse = Self {
            name,
            due: Counter::default(),
            is_failing: AtomicBool::new(false),
            faults: faults.clone(),
        };
        pulse.expect_in(Duration::ZERO);
        Arc::new(pulse)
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
            let message = crate::text::printable(text.as_bytes());
            self.faults.panics.add(1);
            tracing::error!("the {} thread panicked, and goes on: {message}", self.name);
            message
        })
    }
}

/// One thread's turn at a duty.
pub struct Shift {
    /// Odd during a job.
    progress: AtomicU64,
    relieved: AtomicBool,
    pulse: Arc<Pulse>,
}

impl Shift {
    /// Does `job` for each item, until this thread is relieved. `on_panic` gets each item whose job
    /// panicked, with the message.
    pub fn for_each<T>(
        &self,
        mut items: impl Iterator<Item = T>,
        mut job: impl FnMut(&T),
        mut on_panic: impl FnMut(&T, String),
    ) {
        while self.is_on_duty()
            && let Some(item) = items.next()
        {
            self.progress.fetch_add(1, Relaxed);
            let result = self.pulse.catch(|| job(&item));
            self.progress.fetch_add(1, Relaxed);
            result.unwrap_or_else(|message| on_panic(&item, message));
        }
    }

    fn is_on_duty(&self) -> bool {
        !self.relieved.load(Relaxed)
    }

    fn work(&self, duty: &Duty) {
        clock::wake_on_time();
        while self.is_on_duty() {
            let start = Instant::now();
            let period = self.pulse.catch(|| (duty.round)(self));
            let pause = period.map(|period| period.saturating_sub(start.elapsed()));
            self.pulse.is_failing.store(pause.is_err(), Relaxed);
            if let Ok(pause) = pause {
                self.pulse.expect_in(pause);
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
    pub round: Arc<dyn Fn(&Shift) -> Duration + Send + Sync>,
}

/// Keeps a thread at each duty, until it is dropped.
pub struct Crew {
    posts: Arc<Mutex<Vec<Post>>>,
    _supervisor: Post,
    pulses: Vec<Arc<Pulse>>,
}

impl Crew {
    /// Starts the threads.
    pub fn start(duties: Vec<Duty>, faults: &Arc<Faults>) -> std::io::Result<Self> {
        let mut pulses = Vec::new();
        let mut fill = |duty: Duty| {
            let pulse = pulses.push_mut(Pulse::new(duty.name, faults));
            Post::fill(duty, pulse.clone())
        };
        let posts = duties.into_iter().map(&mut fill);
        let posts = Arc::new(Mutex::new(posts.collect::<Result<Vec<_>, _>>()?));
        let supervised = posts.clone();
        let supervisor = fill(Duty {
            name: "supervise",
            patience: Duration::MAX,
            round: Arc::new(move |_| {
                supervised.lock().iter_mut().for_each(Post::check);
                CHECK_EVERY
            }),
        })?;
        Ok(Self {
            posts,
            _supervisor: supervisor,
            pulses,
        })
    }

    /// The names of the duties whose progress is more than `grace` overdue. It takes no lock.
    pub fn stalled(&self, grace: Duration) -> Vec<&'static str> {
        let limit = clock::monotonic().saturating_sub(grace.as_nanos() as u64);
        let overdue = self.pulses.iter().filter(|pulse| pulse.due.get() < limit);
        overdue.map(|pulse| pulse.name).collect()
    }
}

impl Drop for Crew {
    /// A supervisor that is stuck with the lock must not keep the agent from ending.
    fn drop(&mut self) {
        if let Some(mut posts) = self.posts.try_lock_for(CHECK_EVERY) {
            posts.clear();
        }
    }
}

/// A duty and the thread that has it now. Dropping it relieves that thread.
struct Post {
    duty: Duty,
    shift: Arc<Shift>,
    seen: (u64, Instant),
}

impl Post {
    fn fill(duty: Duty, pulse: Arc<Pulse>) -> std::io::Result<Self> {
        let shift = Arc::new(Shift {
            progress: AtomicU64::new(0),
            relieved: AtomicBool::new(false),
            pulse,
        });
        let (own_duty, own_shift) = (duty.clone(), shift.clone());
        std::thread::Builder::new()
            .name(duty.name.into())
            .spawn(move || own_shift.work(&own_duty))?;
        let seen = (0, Instant::now());
        Ok(Self { duty, shift, seen })
    }

    /// Takes finished jobs as progress, so that a long round is no stall, and relieves a thread that
    /// is stuck. If no thread can be started, the next check tries again.
    fn check(&mut self) {
        let (progress, pulse) = (self.shift.progress.load(Relaxed), &self.shift.pulse);
        if progress / 2 != self.seen.0 / 2 && !pulse.is_failing.load(Relaxed) {
            pulse.expect_in(Duration::ZERO);
        }
        if progress != self.seen.0 {
            self.seen = (progress, Instant::now());
        }
        if progress % 2 == 1
            && self.seen.1.elapsed() > self.duty.patience
            && let Ok(relief) = Self::fill(self.duty.clone(), pulse.clone())
        {
            pulse.faults.stuck.add(1);
            *self = relief;
        }
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.shift.relieved.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc;
    use testkit::eventually;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn crew(
        patience: Duration,
        round: impl Fn(&Shift) + Send + Sync + 'static,
    ) -> (Crew, Arc<Faults>) {
        let duty = Duty {
            name: "test",
            patience,
            round: Arc::new(move |shift| {
                round(shift);
                Duration::from_millis(10)
            }),
        };
        let faults = Arc::default();
        (Crew::start(vec![duty], &faults).unwrap(), faults)
    }

    fn until_stalled(crew: &Crew, names: &[&str]) {
        eventually(&format!("the stalled duties are {names:?}"), || {
            (crew.stalled(2 * RETRY_AFTER) == names).then_some(())
        });
    }

    #[test]
    fn a_job_that_never_ends_does_not_hold_up_the_next() {
        let (done, finished) = mpsc::channel();
        let (_never, forever) = mpsc::channel::<()>();
        let stuck = Mutex::new(forever);
        let _crew = crew(Duration::ZERO, move |shift| {
            let job = |&hangs: &bool| match hangs {
                true => _ = stuck.try_lock().map(|forever| forever.recv()),
                false => _ = done.send(()),
            };
            shift.for_each([true, false].into_iter(), job, |_, _| ());
        });
        finished.recv_timeout(PATIENCE).unwrap();
    }

    #[test]
    fn a_job_that_panics_is_reported_and_the_next_is_done() {
        let (log, lines) = mpsc::channel();
        let (_crew, faults) = crew(PATIENCE, move |shift| {
            let job = |&item: &u32| {
                assert!(item != 1, "no {item}");
                log.send(format!("did {item}")).ok();
            };
            shift.for_each(1..3, job, |_, message| _ = log.send(message));
        });
        for expected in ["no 1", "did 2", "no 1", "did 2"] {
            assert_eq!(lines.recv_timeout(PATIENCE).unwrap(), expected);
        }
        assert!(faults.panics.get() >= 2);
    }

    #[test]
    fn a_duty_is_stalled_while_its_rounds_panic_even_after_some_jobs() {
        static IS_BROKEN: AtomicBool = AtomicBool::new(true);
        let (crew, faults) = crew(PATIENCE, |shift| {
            shift.for_each(0..1, |_| (), |_, _| ());
            assert!(!IS_BROKEN.load(Relaxed));
        });
        until_stalled(&crew, &["test"]);
        assert!(faults.panics.get() >= 1);
        IS_BROKEN.store(false, Relaxed);
        until_stalled(&crew, &[]);
    }

    #[test]
    fn a_duty_that_hangs_outside_a_job_is_stalled_and_so_is_the_supervisor() {
        static LOCK: Mutex<()> = Mutex::new(());
        let (crew, _) = crew(PATIENCE, |_| drop(LOCK.lock()));
        let held = (LOCK.lock(), crew.posts.lock());
        until_stalled(&crew, &["test", "supervise"]);
        drop(held);
        until_stalled(&crew, &[]);
    }
}
