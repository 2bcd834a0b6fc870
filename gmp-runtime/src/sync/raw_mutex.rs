//! The locking of a [`super::Mutex`], which has two modes.
//!
//! Normally an unlock frees the mutex and wakes one waiter to compete for it. A goroutine that is
//! already running usually wins, which saves a switch. A waiter that loses after [`STARVATION`]
//! starts the second mode, in which an unlock hands the mutex to the first waiter without freeing
//! it. That mode ends with the last waiter, or with one that had not waited so long.
//!
//! `LOCKED` changes anywhere. The other bits change only under the latch.

use super::Site;
use super::latch::Latch;
use super::wait_list::{Status, WaitList, Waiter, wake};
use crate::atomic::AtomicU32;
use crate::waiting;
use gmp_abi::{ObjectRecord, WaitReason};
use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

const LOCKED: u32 = 1;
/// The list is not empty.
const QUEUED: u32 = 2;
/// A waiter is on its way to try again, so an unlock need not wake another.
const WOKEN: u32 = 4;
/// Unlocks hand the mutex over. Implies `QUEUED` and `LOCKED`.
const STARVING: u32 = 8;

/// Loom's runs must not depend on the clock, so there every loser starves.
const STARVATION: Duration = Duration::from_millis(if cfg!(loom) { 0 } else { 1 });

/// When the waiter first parked.
type Since = Option<Instant>;

fn starved(since: Since) -> bool {
    since.is_some_and(|since| since.elapsed() >= STARVATION)
}

pub(super) struct RawMutex {
    state: AtomicU32,
    pub(super) record: ObjectRecord,
    waiters: Latch<WaitList<Since>>,
}

impl RawMutex {
    const_unless_loom! {
        pub(super) fn new() -> Self {
            Self {
                state: AtomicU32::new(0),
                record: ObjectRecord::new(1),
                waiters: Latch::new(WaitList::new()),
            }
        }
    }

    #[inline]
    pub(super) fn try_lock(&self) -> bool {
        self.state.fetch_or(LOCKED, Acquire) & LOCKED == 0
    }

    #[inline]
    pub(super) fn lock(&self, site: Site) -> Lock<'_> {
        Lock {
            mutex: self,
            site,
            waiter: Waiter::new(None),
        }
    }

    /// The caller holds the mutex.
    #[inline]
    pub(super) fn unlock(&self) {
        let state = self.state.load(Relaxed);
        let nobody_to_wake = state == LOCKED || state & (WOKEN | STARVING) == WOKEN;
        let free = || {
            self.state
                .compare_exchange(state, state & !LOCKED, Release, Relaxed)
        };
        if !nobody_to_wake || free().is_err() {
            self.unlock_for_waiter();
        }
    }

    #[cold]
    fn unlock_for_waiter(&self) {
        let mut waiters = self.waiters.lock();
        let state = self.state.load(Relaxed);
        let waker = match waiters.front() {
            Some(mut first) if state & STARVING != 0 => {
                if first.is_alone() {
                    self.state.fetch_and(!(QUEUED | STARVING), Relaxed);
                } else if !starved(*first.data()) {
                    self.state.fetch_and(!STARVING, Relaxed);
                }
                first.remove(Status::Served)
            }
            _ => {
                self.state.fetch_and(!LOCKED, Release);
                (state & WOKEN == 0)
                    .then(|| self.pass_turn(&mut waiters))
                    .flatten()
            }
        };
        drop(waiters);
        wake(waker);
    }

    /// Makes the first waiter, if any, the one that is on its way.
    fn pass_turn(&self, waiters: &mut WaitList<Since>) -> Option<Waker> {
        let Some(first) = waiters.front() else {
            self.state.fetch_and(!WOKEN, Relaxed);
            return None;
        };
        let gone = if first.is_alone() {
            QUEUED | STARVING
        } else {
            0
        };
        self.change(|state| state & !gone | WOKEN);
        first.remove(Status::Woken)
    }

    /// Changes the state in one step, and gives the one before.
    fn change(&self, next: impl Fn(u32) -> u32) -> u32 {
        let (Ok(before) | Err(before)) = self
            .state
            .fetch_update(Acquire, Relaxed, |state| Some(next(state)));
        before
    }

    /// Looks a few times for a holder on another core to finish.
    fn spin(&self) -> bool {
        if cfg!(loom) || !waiting::can_spin() {
            return false;
        }
        for round in 0..4 {
            let state = self.state.load(Relaxed);
            if state & STARVING != 0 {
                break;
            }
            if state & LOCKED == 0 && self.try_lock() {
                return true;
            }
            (0..16 << round).for_each(|_| std::hint::spin_loop());
        }
        false
    }
}

/// Resolves once the mutex is held.
pub(super) struct Lock<'a> {
    mutex: &'a RawMutex,
    site: Site,
    waiter: Waiter<Since>,
}

impl Future for Lock<'_> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<()> {
        if self.waiter.status() == Status::Idle {
            ready!(waiting::proceed(cx));
            if self.mutex.try_lock() {
                return Poll::Ready(());
            }
        }
        self.into_ref().poll_contended(cx)
    }
}

impl Lock<'_> {
    #[cold]
    fn poll_contended(self: Pin<&Self>, cx: &mut Context) -> Poll<()> {
        let locked = loop {
            match self.waiter.status() {
                Status::Idle => break self.mutex.spin() || self.lock_or_queue(false, cx),
                Status::Woken => break self.lock_or_queue(true, cx),
                Status::Served => break true,
                // SAFETY: this is the only list that the waiter joins.
                Status::Queued if unsafe { self.mutex.waiters.stay(&self.waiter, cx.waker()) } => {
                    break false;
                }
                Status::Queued => {}
            }
        };
        if !locked {
            waiting::record_on(Some(&self.mutex.record), WaitReason::Mutex, self.site);
            return Poll::Pending;
        }
        self.end_wait();
        Poll::Ready(())
    }

    fn lock_or_queue(self: Pin<&Self>, woken: bool, cx: &mut Context) -> bool {
        // SAFETY: the waiter is idle or woken, so it is ours.
        let since = unsafe { self.waiter.data() };
        let starving = if starved(*since) { STARVING } else { 0 };
        since.get_or_insert_with(Instant::now);
        let turn = if woken { WOKEN } else { 0 };
        let waker = cx.waker().clone();

        let mut waiters = self.mutex.waiters.lock();
        let before = self.mutex.change(|state| match state & LOCKED {
            0 => state & !turn | LOCKED,
            _ => state & !turn | QUEUED | starving,
        });
        if before & LOCKED == 0 {
            return true;
        }
        // SAFETY: the waiter is pinned with this future, is ours, and leaves the list in `drop`.
        unsafe {
            let waiter = self.map_unchecked(|lock| &lock.waiter);
            match woken {
                true => waiters.push_front(waiter, Some(waker)),
                false => waiters.push_back(waiter, Some(waker)),
            }
        }
        false
    }

    /// Accounts for the wait. The waiter is not queued.
    fn end_wait(&self) {
        self.waiter.reset();
        // SAFETY: the waiter is not queued, so it is ours.
        if let Some(since) = unsafe { self.waiter.data() }.take() {
            waiting::add_mutex_wait(since.elapsed().as_nanos() as u64);
        }
    }

    #[cold]
    fn give_up(&self) {
        let mut waiters = self.mutex.waiters.lock();
        // SAFETY: this is the only list that the waiter joins.
        if let Some(entry) = unsafe { waiters.entry(&self.waiter) } {
            if entry.is_alone() {
                self.mutex.state.fetch_and(!(QUEUED | STARVING), Relaxed);
            }
            let own = entry.remove(Status::Idle);
            drop((waiters, own));
        } else if self.waiter.status() == Status::Woken {
            let next = self.mutex.pass_turn(&mut waiters);
            drop(waiters);
            wake(next);
        } else {
            drop(waiters);
            self.mutex.unlock();
        }
        self.end_wait();
    }
}

impl Drop for Lock<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.waiter.status() != Status::Idle {
            self.give_up();
        }
    }
}
