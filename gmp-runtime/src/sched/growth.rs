//! How fast the detached threads that compute may grow in number.
//!
//! Each P that is taken from a goroutine that computes adds a thread. The first few are added at
//! once. After those, a goroutine keeps its P for a *minimum run* that grows with the number of
//! such threads. So a batch of jobs settles at the number of threads at which jobs end as fast as
//! they start, and endless loops all start in the end.
//!
//! Only the backlog waits for the whole minimum run. If other work waits, sysmon takes the P early
//! and closes the backlog, so that the Ps stay free for that work. The backlog's goroutines then
//! start at the same pace as before, but detached; see `detached_start`.

use super::detached_start::DetachedStart;
use super::{Scheduler, SharedM};
use crate::atomic::Ordering::Relaxed;
use crate::clock::{MICROSECOND, MILLISECOND};

/// What each computing thread per P adds to the minimum run.
const RUN_PER_THREAD: u64 = 500 * MICROSECOND;

/// The limit on the minimum run while work that is not in the backlog waits.
const LONGEST_WAIT: u64 = 4 * MILLISECOND;

/// How long a request for a detached start may go untaken.
const START_TIMEOUT: u64 = 50 * MILLISECOND;

/// sysmon's record of the pace.
pub(super) struct Growth {
    scheduler: &'static Scheduler,
    /// `Builder::max_detached`, which replaces the pace.
    limit: Option<usize>,
    /// When the closed backlog is to start its next goroutine.
    next_start: u64,
    /// How many threads computed when a P was last taken, and at how many takes in a row that
    /// number had risen.
    last_count: usize,
    rises: usize,
}

impl Growth {
    pub(super) fn new(scheduler: &'static Scheduler, limit: Option<usize>) -> Self {
        scheduler.backlog.closed.store(false, Relaxed);
        Self {
            scheduler,
            limit,
            next_start: 0,
            last_count: 0,
            rises: 0,
        }
    }

    fn threads(&self) -> usize {
        self.scheduler.computing.load(Relaxed) as usize
    }

    /// Whether the threads that are added at once are all in use.
    fn has_many_threads(&self) -> bool {
        let free = (4 * self.scheduler.maxprocs()).max(8);
        self.threads() >= self.limit.unwrap_or(free)
    }

    fn fills_cpus(&self) -> bool {
        self.threads() >= self.scheduler.maxprocs()
    }

    fn min_run(&self) -> u64 {
        match self.has_many_threads() {
            true => self.threads() as u64 * RUN_PER_THREAD / self.scheduler.maxprocs() as u64,
            false => 0,
        }
    }

    /// Whether a goroutine that has computed for `run` may lose its P.
    pub(super) fn allows(&self, run: u64, for_backlog: bool) -> bool {
        match (self.limit, for_backlog) {
            (Some(_), _) => !self.has_many_threads(),
            (None, true) => run >= self.min_run(),
            (None, false) => run >= self.min_run().min(LONGEST_WAIT),
        }
    }

    /// Records that a P is about to be taken from a goroutine that computes, and returns whether
    /// such goroutines pile up. If they do, and the P is needed for other work, this closes the
    /// backlog, unless no goroutine has left the backlog since it was opened.
    pub(super) fn record_take(&mut self, now: u64, for_backlog: bool) -> bool {
        let threads = self.threads();
        let has_risen = threads > std::mem::replace(&mut self.last_count, threads);
        self.rises = if has_risen { self.rises + 1 } else { 0 };
        let piling = self.has_many_threads() || self.rises >= self.scheduler.maxprocs();
        let backlog = &self.scheduler.backlog;
        let closes = piling && !for_backlog && self.limit.is_none();
        if closes && !backlog.awaits_turn.load(Relaxed) && !backlog.closed.swap(true, Relaxed) {
            self.next_start = now + self.interval();
        }
        piling
    }

    /// The time from one start of a goroutine that computes to the next, on all Ps together.
    fn interval(&self) -> u64 {
        (self.min_run() / self.scheduler.maxprocs() as u64).max(RUN_PER_THREAD)
    }

    /// While the backlog is closed, asks for detached starts. Opens the backlog when those are no
    /// longer of use: the last goroutine did not go on computing, or no thread or P was free for
    /// it.
    pub(super) fn serve_closed(&mut self, now: u64, wants_cpu: impl Fn(&SharedM) -> bool) {
        let backlog = &self.scheduler.backlog;
        if !backlog.closed.load(Relaxed) || (now < self.next_start && self.fills_cpus()) {
            return;
        }
        let waiting = backlog.len.load(Relaxed) != 0;
        // The next holder of the taken P may have yet to fill the backlog.
        if !waiting && now < self.next_start + START_TIMEOUT && self.fills_cpus() {
            return;
        }
        let detached_start = self.scheduler.lock_idle().detached_start;
        let of_use = match detached_start {
            DetachedStart::None => true,
            DetachedStart::Wanted => now < self.next_start + START_TIMEOUT,
            DetachedStart::TakenBy(m) => m.computing.load(Relaxed) && wants_cpu(m),
        };
        if !of_use || !waiting || !self.fills_cpus() {
            self.scheduler.lock_idle().detached_start = DetachedStart::None;
            backlog.awaits_turn.store(waiting, Relaxed);
            backlog.closed.store(false, Relaxed);
        } else if !matches!(detached_start, DetachedStart::Wanted) {
            self.scheduler.lock_idle().request_detached_start();
            self.next_start = now + self.interval();
        }
    }
}
