//! Threads that go round the watched processes, and are replaced when one process holds them up.
//!
//! A read of another process can block for ever, on a file system that never answers for one. So
//! each piece of work on a process is a job. A supervisor that finds a thread in one job for too
//! long relieves it and starts another, which passes over whatever the first still has locked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const CHECK_EVERY: Duration = Duration::from_millis(250);

/// One thread's turn at a duty.
#[derive(Default)]
pub struct Shift {
    /// Odd during a job.
    progress: AtomicU64,
    relieved: AtomicBool,
}

impl Shift {
    /// Does `job` for each item, until this thread is relieved.
    pub fn for_each<T>(&self, mut items: impl Iterator<Item = T>, mut job: impl FnMut(T)) {
        while self.is_on_duty()
            && let Some(item) = items.next()
        {
            self.progress.fetch_add(1, Relaxed);
            job(item);
            self.progress.fetch_add(1, Relaxed);
        }
    }

    fn is_on_duty(&self) -> bool {
        !self.relieved.load(Relaxed)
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
    _stop: mpsc::Sender<()>,
}

impl Crew {
    /// Starts the threads. `on_relief` is told of each that has to be replaced.
    pub fn start(
        duties: Vec<Duty>,
        on_relief: impl Fn() + Send + 'static,
    ) -> std::io::Result<Self> {
        let mut posts: Vec<_> = duties
            .into_iter()
            .map(Post::fill)
            .collect::<Result<_, _>>()?;
        let (stop, stopped) = mpsc::channel();
        let supervise = move || {
            while stopped.recv_timeout(CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
                for post in &mut posts {
                    if post.is_stuck()
                        && let Ok(relief) = Post::fill(post.duty.clone())
                    {
                        *post = relief;
                        on_relief();
                    }
                }
            }
        };
        std::thread::Builder::new()
            .name("supervise".into())
            .spawn(supervise)?;
        Ok(Self { _stop: stop })
    }
}

/// A duty and the thread that has it now. Dropping it relieves that thread.
struct Post {
    duty: Duty,
    shift: Arc<Shift>,
    seen: (u64, Instant),
}

impl Post {
    fn fill(duty: Duty) -> std::io::Result<Self> {
        let shift = Arc::new(Shift::default());
        let (round, own) = (duty.round.clone(), shift.clone());
        std::thread::Builder::new()
            .name(duty.name.into())
            .spawn(move || {
                crate::clock::wake_on_time();
                while own.is_on_duty() {
                    let start = Instant::now();
                    let period = round(&own);
                    std::thread::sleep(period.saturating_sub(start.elapsed()));
                }
            })?;
        let seen = (0, Instant::now());
        Ok(Self { duty, shift, seen })
    }

    fn is_stuck(&mut self) -> bool {
        let progress = self.shift.progress.load(Relaxed);
        if progress != self.seen.0 {
            self.seen = (progress, Instant::now());
        }
        progress % 2 == 1 && self.seen.1.elapsed() > self.duty.patience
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
    use parking_lot::Mutex;

    #[test]
    fn a_job_that_never_ends_does_not_hold_up_the_next() {
        let (done, finished) = mpsc::channel();
        let (_never, forever) = mpsc::channel::<()>();
        let stuck = Mutex::new(forever);
        let round = move |shift: &Shift| {
            shift.for_each([true, false].into_iter(), |hangs| match hangs {
                true => _ = stuck.try_lock().map(|forever| forever.recv()),
                false => _ = done.send(()),
            });
            Duration::from_millis(10)
        };
        let duty = Duty {
            name: "test",
            patience: Duration::ZERO,
            round: Arc::new(round),
        };
        let _crew = Crew::start(vec![duty], || ()).unwrap();
        finished.recv_timeout(Duration::from_secs(60)).unwrap();
    }
}
