//! Waiting until something kept elsewhere becomes true.
//!
//! A waiter tests its condition under the latch before it queues, and whoever makes the condition
//! true takes the latch afterwards. So one of the two sees the other.

use super::Site;
use super::latch::Latch;
use super::wait_list::{Status, WaitList, Waiter, wake};
use crate::waiting;
use gmp_abi::WaitReason;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub(super) struct Condition(Latch<Waiters>);

struct Waiters {
    /// Each waiter's data is the round in which it came.
    list: WaitList<u64>,
    round: u64,
}

impl Condition {
    const_unless_loom! {
        pub(super) fn new() -> Self {
            Self(Latch::new(Waiters {
                list: WaitList::new(),
                round: 0,
            }))
        }
    }

    /// Waits until `check` gives a value. It runs under the latch, so it only reads.
    pub(super) fn until<T: Copy>(
        &self,
        site: Site,
        check: impl Fn() -> Option<T>,
    ) -> impl Future<Output = T> {
        Until {
            condition: self,
            site,
            check,
            waiter: Waiter::new(0),
        }
    }

    /// Wakes those that wait now, and none that comes meanwhile.
    pub(super) fn wake_all(&self) {
        let mut waiters = self.0.lock();
        let round = waiters.round;
        waiters.round += 1;
        while let Some(mut first) = waiters.list.front()
            && *first.data() <= round
        {
            let waker = first.remove(Status::Idle);
            drop(waiters);
            wake(waker);
            waiters = self.0.lock();
        }
    }
}

struct Until<'a, C> {
    condition: &'a Condition,
    site: Site,
    check: C,
    waiter: Waiter<u64>,
}

impl<T, C: Fn() -> Option<T>> Future for Until<'_, C> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<T> {
        ready!(waiting::proceed(cx));
        if let Some(value) = (self.check)() {
            return Poll::Ready(value);
        }
        let waker = cx.waker().clone();
        let mut waiters = self.condition.0.lock();
        if let Some(value) = (self.check)() {
            return Poll::Ready(value);
        }
        // SAFETY: the waiter is pinned with this future, joins only this list, is ours if it is
        // not queued, and leaves in `drop`.
        let old = unsafe {
            if let Some(entry) = waiters.list.entry(&self.waiter) {
                entry.replace_waker(waker)
            } else {
                *self.waiter.data() = waiters.round;
                waiters
                    .list
                    .push_back(Pin::new_unchecked(&self.waiter), Some(waker));
                None
            }
        };
        drop((waiters, old));
        waiting::record(WaitReason::Sync, self.site);
        Poll::Pending
    }
}

impl<C> Drop for Until<'_, C> {
    fn drop(&mut self) {
        if self.waiter.status() == Status::Queued {
            let mut waiters = self.condition.0.lock();
            // SAFETY: this is the only list that the waiter joins.
            let own = unsafe { waiters.list.entry(&self.waiter) }
                .and_then(|entry| entry.remove(Status::Idle));
            drop((waiters, own));
        }
    }
}
