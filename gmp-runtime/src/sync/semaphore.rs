//! A count of permits, granted in the order they were asked for.
//!
//! The state is the number of free permits and a flag, `QUEUED`, which changes only under the
//! latch. While it is set nobody helps themselves: permits leave only for the first waiter.

use super::Site;
use super::latch::Latch;
use super::map::map;
use super::wait_list::{Status, WaitList, Waiter, wake};
use crate::atomic::AtomicU64;
use crate::waiting;
use gmp_abi::{ObjectRecord, WaitReason};
use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, ready};
use std::time::Instant;

const QUEUED: u64 = 1;
const PERMIT: u64 = 2;

/// Limits how many goroutines do something at once. A large request is not overtaken by small ones.
///
/// ```
/// # gmp_runtime::run(async {
/// let connections = gmp_runtime::sync::Semaphore::new(8);
/// let permit = connections.acquire(3).await;
/// assert_eq!(connections.available(), 5);
/// drop(permit);
/// assert_eq!(connections.available(), 8);
/// # });
/// ```
pub struct Semaphore {
    state: AtomicU64,
    /// Each waiter's data is the number of permits that it wants.
    pub(super) record: ObjectRecord,
    waiters: Latch<WaitList<u32>>,
}

impl Semaphore {
    const_unless_loom! {
        /// A semaphore with this many free permits.
        pub fn new(permits: u32) -> Self {
            Self {
                state: AtomicU64::new(permits as u64 * PERMIT),
                record: ObjectRecord::new(permits as u64),
                waiters: Latch::new(WaitList::new()),
            }
        }
    }

    /// Waits until it can take `count` permits at once.
    #[inline]
    #[track_caller]
    pub fn acquire(&self, count: u32) -> impl Future<Output = Permit<'_>> {
        self.acquire_for(count, WaitReason::Sync, Location::caller())
    }

    /// Like [`Self::acquire`], for permits that move to another goroutine.
    #[track_caller]
    pub fn acquire_owned(self: &Arc<Self>, count: u32) -> impl Future<Output = OwnedPermit> {
        map(self.acquire(count), move |permit| {
            permit.forget();
            let semaphore = Arc::clone(self);
            OwnedPermit { semaphore, count }
        })
    }

    /// A wait that is reported under `reason`, and as lock contention if that is a mutex.
    #[inline]
    pub(crate) fn acquire_for(
        &self,
        count: u32,
        reason: WaitReason,
        site: Site,
    ) -> Acquisition<'_> {
        Acquisition {
            semaphore: self,
            count,
            reason,
            site,
            since: None,
            waiter: Waiter::new(count),
        }
    }

    /// Takes `count` permits if they are free and nobody is waiting.
    #[inline]
    pub fn try_acquire(&self, count: u32) -> Option<Permit<'_>> {
        let taken = self
            .state
            .fetch_update(Acquire, Relaxed, |state| take(state, count));
        taken.ok().map(|_| Permit {
            semaphore: self,
            count,
        })
    }

    /// Adds `count` permits.
    #[inline]
    pub fn release(&self, count: u32) {
        if self.state.fetch_add(u64::from(count) * PERMIT, Release) & QUEUED != 0 {
            self.grant();
        }
    }

    /// How many permits are free.
    pub fn available(&self) -> u64 {
        self.state.load(Relaxed) / PERMIT
    }

    #[cold]
    fn grant(&self) {
        loop {
            let mut waiters = self.waiters.lock();
            let Some(mut first) = waiters.front() else {
                return;
            };
            let wanted = u64::from(*first.data()) * PERMIT;
            if self.state.load(Relaxed) < wanted {
                return;
            }
            let flag = if first.is_alone() { QUEUED } else { 0 };
            self.state.fetch_sub(wanted + flag, Acquire);
            let waker = first.remove(Status::Served);
            drop(waiters);
            wake(waker);
        }
    }
}

/// The state after a newcomer has taken `count` permits, if it may.
#[inline]
fn take(state: u64, count: u32) -> Option<u64> {
    let left = state.checked_sub(u64::from(count) * PERMIT);
    left.filter(|_| state & QUEUED == 0)
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Semaphore").field(&self.available()).finish()
    }
}

pub(crate) struct Acquisition<'a> {
    semaphore: &'a Semaphore,
    count: u32,
    reason: WaitReason,
    site: Site,
    /// When a wait that counts as lock contention began.
    since: Option<Instant>,
    waiter: Waiter<u32>,
}

impl<'a> Future for Acquisition<'a> {
    type Output = Permit<'a>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Permit<'a>> {
        if self.waiter.status() == Status::Idle {
            ready!(waiting::proceed(cx));
            if let Some(permit) = self.semaphore.try_acquire(self.count) {
                return Poll::Ready(permit);
            }
        }
        self.poll_contended(cx)
    }
}

impl<'a> Acquisition<'a> {
    #[cold]
    fn poll_contended(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Permit<'a>> {
        // SAFETY: nothing is moved out.
        let this = unsafe { self.get_unchecked_mut() };
        let (semaphore, count) = (this.semaphore, this.count);
        let queued = if this.waiter.status() == Status::Idle {
            this.since = (this.reason == WaitReason::Mutex).then(Instant::now);
            let waker = cx.waker().clone();
            let mut waiters = semaphore.waiters.lock();
            let take_or_flag = |state| Some(take(state, count).unwrap_or(state | QUEUED));
            let (Ok(before) | Err(before)) =
                semaphore.state.fetch_update(Acquire, Relaxed, take_or_flag);
            let queued = take(before, count).is_none();
            if queued {
                // SAFETY: the waiter is pinned with this future, is idle, and leaves in `drop`.
                unsafe { waiters.push_back(Pin::new_unchecked(&this.waiter), Some(waker)) };
            }
            queued
        } else {
            // SAFETY: this is the only list that the waiter joins.
            this.waiter.status() == Status::Queued
                && unsafe { semaphore.waiters.stay(&this.waiter, cx.waker()) }
        };
        if queued {
            // One that begins empty is a signal, and limits nothing.
            let object = Some(&semaphore.record).filter(|record| record.limit > 0);
            waiting::record_on(object, this.reason, this.site);
            return Poll::Pending;
        }
        if this.reason == WaitReason::Sync {
            waiting::record_use(&semaphore.record);
        }
        this.end_wait();
        Poll::Ready(Permit { semaphore, count })
    }

    fn end_wait(&mut self) {
        self.waiter.reset();
        if let Some(since) = self.since.take() {
            waiting::add_mutex_wait(since.elapsed().as_nanos() as u64);
        }
    }

    #[cold]
    fn give_up(&mut self) {
        let mut waiters = self.semaphore.waiters.lock();
        // SAFETY: this is the only list that the waiter joins.
        if let Some(entry) = unsafe { waiters.entry(&self.waiter) } {
            if entry.is_alone() {
                self.semaphore.state.fetch_and(!QUEUED, Relaxed);
            }
            let own = entry.remove(Status::Idle);
            drop((waiters, own));
            // Those behind may have wanted less.
            self.semaphore.grant();
        } else {
            drop(waiters);
            self.semaphore.release(self.count);
        }
        self.end_wait();
    }
}

impl Drop for Acquisition<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.waiter.status() != Status::Idle {
            self.give_up();
        }
    }
}

/// Permits of a [`Semaphore`], which go back when this is dropped.
#[derive(Debug)]
#[must_use = "the permits go back at once if this is not kept"]
pub struct Permit<'a> {
    semaphore: &'a Semaphore,
    count: u32,
}

impl Permit<'_> {
    /// Keeps the permits out of the semaphore for good.
    pub fn forget(self) {
        std::mem::forget(self);
    }
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.semaphore.release(self.count);
    }
}

/// A [`Permit`] that keeps its semaphore alive.
#[derive(Debug)]
#[must_use = "the permits go back at once if this is not kept"]
pub struct OwnedPermit {
    semaphore: Arc<Semaphore>,
    count: u32,
}

impl Drop for OwnedPermit {
    fn drop(&mut self) {
        self.semaphore.release(self.count);
    }
}
