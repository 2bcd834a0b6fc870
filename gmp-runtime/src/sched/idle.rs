//! Idle Ps and Ms, and how they meet work.
//!
//! **No wake-up is lost.** A thread that queues work for any P then fences, and wakes a P if one is
//! idle and no M spins. An M that finds nothing makes its P idle and stops spinning, then fences,
//! and looks at the queues once more before it sleeps. One of the two sees the other. A spinning M
//! that finds work stops spinning, fences and looks in the same way, to pass the search on.
//!
//! A P is held, idle, stopped or an *orphan*: it has work, and no thread was at hand. Only the
//! run thread makes threads, so nothing here allocates.

use super::detached_start::DetachedStart;
use super::held::Held;
use super::{P, Scheduler, SharedM};
use crate::atomic::Ordering::{Relaxed, Release, SeqCst};
use crate::atomic::fence;
use crate::builder::Settings;
use crate::clock::{self, MILLISECOND, NEVER};
use crate::lock::Guard;
use crate::publish::address;
use gmp_abi::{MAX_PS, MState, PStatus};
use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct Idle {
    pub(super) settings: Settings,
    /// The idle Ps. Their queues are empty.
    pub(super) ps: Vec<&'static P>,
    /// Ps that have work, and wait for a thread.
    pub(super) orphans: Vec<&'static P>,
    /// How many Ps a stop of the world has stopped so far.
    pub(super) stopped: usize,
    /// The Ms that sleep for lack of work, the most recent last.
    pub(super) ms: Vec<&'static SharedM>,
    /// The Ms that are back from a blocking call, and wait for a P. While there is one, no P is
    /// idle.
    pub(super) returning: VecDeque<&'static SharedM>,
    /// The one of `ms` that wakes for the timers of idle Ps, and when.
    pub(super) alarm: Option<(&'static SharedM, u64)>,
    /// The M that sleeps in the network poller.
    pub(super) polling: Option<&'static SharedM>,
    pub(super) detached_start: DetachedStart,
    /// Every M of the runtime.
    pub(super) members: Vec<&'static SharedM>,
    /// Threads made and not ended, and how many of those have yet to look for work.
    pub(super) threads: usize,
    pub(super) starting: usize,
    /// The id of the run thread.
    pub(super) run_thread_tid: u32,
    pub(super) sysmon_asleep: bool,
    /// Whether a P has been acquired since sysmon last looked.
    pub(super) p_acquired: bool,
    /// Whether shutdown has begun.
    pub(super) closed: bool,
    /// Whether the run thread has finished its part of shutdown.
    pub(super) shutdown_done: bool,
}

impl Idle {
    pub(super) fn new(settings: &Settings) -> Self {
        let threads = settings.max_threads.min(1 << 16);
        Self {
            settings: *settings,
            ps: Vec::with_capacity(MAX_PS),
            orphans: Vec::with_capacity(MAX_PS),
            ms: Vec::with_capacity(threads),
            returning: VecDeque::with_capacity(threads),
            members: Vec::with_capacity(threads),
            ..Self::default()
        }
    }

    /// When some M will next look at the timers of idle Ps.
    pub(super) fn alarm_time(&self) -> u64 {
        self.alarm.map_or(NEVER, |(_, time)| time)
    }

    pub(super) fn is_polling(&self, m: &SharedM) -> bool {
        self.polling.is_some_and(|polling| std::ptr::eq(polling, m))
    }

    /// Takes `m` off the list of sleepers, if it is there.
    pub(super) fn unlist(&mut self, m: &SharedM) {
        if let Some(at) = self.ms.iter().rposition(|other| std::ptr::eq(*other, m)) {
            self.ms.remove(at);
        }
        self.alarm.take_if(|(owner, _)| std::ptr::eq(*owner, m));
    }

    /// The most recent sleeper that watches neither timers nor the network.
    pub(super) fn free_m(&self) -> Option<&'static SharedM> {
        let has_alarm = |m| self.alarm.is_some_and(|(owner, _)| std::ptr::eq(owner, m));
        let is_free = |m: &&SharedM| !self.is_polling(m) && !has_alarm(*m);
        self.ms.iter().copied().rfind(is_free)
    }

    /// The sleeper to wake: a free one if possible.
    fn pop_m(&mut self) -> Option<&'static SharedM> {
        let m = self.free_m().or(self.ms.last().copied())?;
        self.unlist(m);
        Some(m)
    }

    /// Whether a P that needs a thread can get one.
    pub(super) fn can_get_thread(&self) -> bool {
        !self.ms.is_empty()
            || !self.returning.is_empty()
            || self.threads < self.settings.max_threads
    }
}

/// The idle lock, and the threads to wake once it is released.
pub(super) struct IdleGuard<'a> {
    // Fields drop in this order.
    idle: Guard<'a, Idle>,
    wakes: Wakes<'a>,
}

struct Wakes<'a> {
    scheduler: &'a Scheduler,
    m: Option<&'static SharedM>,
    poller: bool,
    run_thread: bool,
    sysmon: bool,
}

impl Drop for Wakes<'_> {
    fn drop(&mut self) {
        if let Some(m) = self.m {
            m.note().wake();
        }
        if self.poller {
            self.scheduler.poller.interrupt();
        }
        if self.sysmon {
            self.scheduler.sysmon().wake();
        }
        if self.run_thread && !cfg!(loom) {
            self.scheduler.run_thread().wake();
        }
    }
}

impl std::ops::Deref for IdleGuard<'_> {
    type Target = Idle;

    fn deref(&self) -> &Idle {
        &self.idle
    }
}

impl std::ops::DerefMut for IdleGuard<'_> {
    fn deref_mut(&mut self) -> &mut Idle {
        &mut self.idle
    }
}

impl IdleGuard<'_> {
    fn scheduler(&self) -> &Scheduler {
        self.wakes.scheduler
    }

    pub(super) fn wake(&mut self, m: &'static SharedM) {
        if self.is_polling(m) {
            self.wakes.poller = true;
        } else if let Some(earlier) = self.wakes.m.replace(m) {
            earlier.note().wake();
        }
    }

    /// Has a thread made if none is left in reserve.
    pub(super) fn replenish(&mut self) {
        self.wakes.run_thread |= self.wants_thread();
    }

    /// Gives `p` to `m`, which is asleep or is the caller.
    pub(super) fn bind(&mut self, m: &'static SharedM, p: &'static P, spinning: bool) {
        m.set_spinning(spinning);
        if spinning {
            self.scheduler().spinning().fetch_add(1, SeqCst);
        }
        m.set_state([MState::Running, MState::Spinning][usize::from(spinning)]);
        m.record.p.store(address(p.record), Relaxed);
        p.record.m.store(address(m), Release);
        p.set_status(PStatus::Running);
        m.lease.set(Some(p));
        self.p_acquired = true;
        self.wakes.sysmon |= std::mem::take(&mut self.sysmon_asleep);
    }

    /// Parts `m` from `p`, which the caller must pass on.
    pub(super) fn unbind(&mut self, m: &SharedM, p: &P, state: MState) {
        m.lease.set(None);
        m.record.p.store(0, Relaxed);
        m.set_state(state);
        p.record.m.store(0, Relaxed);
    }

    /// Removes a P from the idle list: the first that is `preferred`, else the most recent.
    pub(super) fn pop_p(&mut self, preferred: impl Fn(&P) -> bool) -> Option<&'static P> {
        let at = self.ps.iter().rposition(|p| preferred(p));
        let at = at.or(self.ps.len().checked_sub(1))?;
        self.scheduler().idle_ps().fetch_sub(1, SeqCst);
        Some(self.ps.remove(at))
    }

    /// Gives `p` to the M that has waited longest to return from a blocking call, if there is one.
    pub(super) fn give_to_returning(&mut self, p: &'static P) -> bool {
        let Some(m) = self.pop_returning() else {
            return false;
        };
        self.bind(m, p, false);
        self.wake(m);
        true
    }

    pub(super) fn pop_returning(&mut self) -> Option<&'static SharedM> {
        let m = self.returning.pop_front()?;
        self.scheduler().returning.fetch_sub(1, Relaxed);
        self.scheduler().global_len().fetch_sub(1, Relaxed);
        Some(m)
    }

    /// Finds a thread for `p`.
    fn start(&mut self, p: &'static P, spinning: bool) {
        if let Some(m) = self.pop_m() {
            self.bind(m, p, spinning);
            self.wake(m);
        } else if !self.give_to_returning(p) {
            p.set_status(PStatus::Idle);
            self.orphans.push(p);
        }
        self.replenish();
    }

    /// Whether `p` has long had no checkpoint, and would now go to an M that is back from a
    /// blocking call. Such Ms could pass the P among themselves for ever, and they run no timers.
    fn is_passed_around(&self, p: &P) -> bool {
        // SAFETY: no M holds the P, and it is not on a list yet, so it is the caller's.
        let last_checkpoint = || unsafe { p.local() }.last_checkpoint.get().time;
        !cfg!(loom) && !self.returning.is_empty() && clock::now() > last_checkpoint() + MILLISECOND
    }

    /// Passes on a P that nobody holds. If the P becomes idle, the caller must look for work again
    /// or call [`Self::recheck_work`].
    pub(super) fn release(&mut self, p: &'static P) {
        if self.scheduler().stopping.load(Relaxed) {
            p.set_status(PStatus::Stopped);
            self.stopped += 1;
        } else if !p.queue.is_empty() || p.wakers.any() || self.is_passed_around(p) {
            self.start(p, false);
        } else if !self.give_to_returning(p) {
            p.set_status(PStatus::Idle);
            self.ps.push(p);
            self.scheduler().idle_ps().fetch_add(1, SeqCst);
        }
    }

    /// Whether an idle P has a timer, or the runtime a socket, that no thread is watching.
    pub(super) fn is_unwatched(&self) -> bool {
        let alarm = self.alarm_time();
        let sockets_unwatched = self.polling.is_none() && self.scheduler().poller.has_sockets();
        self.ps
            .iter()
            .any(|p| sockets_unwatched || p.timers.next() < alarm)
    }

    fn wake_p(&mut self) {
        // The M that takes an orphan searches too.
        if self.scheduler().spinning().load(Relaxed) == 0
            && self.orphans.is_empty()
            && let Some(p) = self.pop_p(|_| true)
        {
            self.start(p, true);
        }
    }

    /// After a P has become idle: looks for work once more, as an M does before it sleeps, and
    /// wakes a P if there is any.
    pub(super) fn recheck_work(&mut self) {
        fence(SeqCst);
        if self.scheduler().has_unclaimed_work() || self.is_unwatched() {
            self.wake_p();
        }
    }
}

impl Scheduler {
    #[cfg_attr(debug_assertions, track_caller)]
    pub(super) fn lock_idle(&self) -> IdleGuard<'_> {
        IdleGuard {
            idle: self.idle.lock(),
            wakes: Wakes {
                scheduler: self,
                m: None,
                poller: false,
                run_thread: false,
                sysmon: false,
            },
        }
    }

    /// Whether a P is idle and no M looks for work.
    #[inline(always)]
    pub(super) fn wants_spinner(&self) -> bool {
        self.idle_ps().load(Relaxed) != 0 && self.spinning().load(Relaxed) == 0
    }

    /// Whether an idle P would find something to do.
    pub(super) fn has_unclaimed_work(&self) -> bool {
        self.has_global_work() || self.has_open_backlog() || self.ps().any(P::has_surplus)
    }

    /// Sets an idle P looking for work, unless one is.
    #[inline(never)]
    pub(super) fn wake_p(&self) {
        self.lock_idle().wake_p();
    }

    /// Makes sure that some P will see the work, timer or socket that the caller has just added.
    pub(crate) fn announce_work(&self) {
        fence(SeqCst);
        if self.wants_spinner() {
            self.wake_p();
        }
    }
}

impl Held {
    /// Parts the M from the P, which the caller must pass on.
    pub(super) fn unbind(self, idle: &mut IdleGuard<'_>, state: MState) {
        idle.unbind(self.m, self.p, state);
        if self.m.is_spinning() {
            self.m.set_spinning(false);
            self.scheduler().spinning().fetch_sub(1, SeqCst);
        }
    }

    /// Lets go of the P. The M goes on to `await_p`.
    pub(super) fn give_up(self) {
        let mut idle = self.scheduler().lock_idle();
        self.unbind(&mut idle, MState::Idle);
        idle.release(self.p);
    }

    /// Passes the P on, while the M stays with its goroutine.
    pub(super) fn hand_off(self, state: MState) {
        let mut idle = self.scheduler().lock_idle();
        self.unbind(&mut idle, state);
        idle.release(self.p);
        idle.recheck_work();
    }
}
