//! A receive, as a future and as an arm of `select!`.

use super::TryRecvError;
use super::channel::{Channel, Parking};
use super::select::{Arm, Candidates, Selector};
use super::state::{Offer, Side};
use crate::sync::Site;
use crate::sync::wait_list::{Status, Waiter};
use crate::waiting;
use gmp_abi::WaitReason;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

/// The future of [`Receiver::recv`](super::Receiver::recv).
#[must_use = "nothing is received unless this is awaited"]
pub struct Receiving<'a, T> {
    channel: &'a Channel<T>,
    site: Site,
    waiter: Waiter<Offer<T>>,
}

impl<'a, T> Receiving<'a, T> {
    #[inline(always)]
    pub(super) fn new(channel: &'a Channel<T>, site: Site) -> Self {
        let waiter = Offer::waiter(None);
        Self {
            channel,
            site,
            waiter,
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn into_arm(self) -> impl Arm<Output = Option<T>> {
        ReceiveArm(self)
    }

    #[inline]
    fn waiter(self: Pin<&Self>) -> Pin<&Waiter<Offer<T>>> {
        // SAFETY: the waiter never moves out of the future.
        unsafe { self.map_unchecked(|this| &this.waiter) }
    }

    /// # Safety
    /// The waiter of `parking` is this future's, and is not queued.
    #[inline(always)]
    unsafe fn attempt(&self, parking: Parking<T>, cannot_wait: bool) -> Poll<Option<T>> {
        // SAFETY: the waiter is not queued, and `drop` sees it off the list.
        match unsafe { self.channel.receive(parking, cannot_wait) } {
            Ok(message) => Poll::Ready(Some(message)),
            Err(TryRecvError::Closed) => Poll::Ready(None),
            Err(TryRecvError::Empty) => Poll::Pending,
        }
    }

    /// Stops waiting, and gives the message that was handed over meanwhile.
    #[inline]
    fn leave(&self) -> Option<T> {
        // SAFETY: the waiter joins only this list, and is ours once it has left.
        unsafe {
            self.channel.leave(Side::Receive, &self.waiter);
            self.waiter.data().message.take()
        }
    }
}

impl<T> Future for Receiving<'_, T> {
    type Output = Option<T>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<T>> {
        let this = self.into_ref();
        let status = match this.waiter.status() {
            // SAFETY: the waiter joins only this list.
            Status::Queued => unsafe {
                this.channel
                    .resume_receive(&this.waiter, cx.waker().clone())
            },
            status => status,
        };
        if status == Status::Served {
            this.waiter.reset();
            // SAFETY: a served waiter is ours.
            return Poll::Ready(unsafe { this.waiter.data() }.message.take());
        }
        if status == Status::Idle {
            ready!(waiting::proceed(cx));
            // SAFETY: the waiter is idle.
            let attempt = unsafe { this.attempt(Some((this.waiter(), cx.waker())), false) };
            if attempt.is_ready() {
                return attempt;
            }
        }
        waiting::record_on(this.channel.record(), WaitReason::ChanReceive, this.site);
        Poll::Pending
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.waiter.status() != Status::Idle {
            // SAFETY: the waiter joins only this list.
            unsafe { self.channel.abandon_receive(&self.waiter) };
        }
    }
}

/// A receive that can no longer be polled as a future. It was not pinned before, so it is idle.
struct ReceiveArm<'a, T>(Receiving<'a, T>);

impl<T> Arm for ReceiveArm<'_, T> {
    type Output = Option<T>;
    const QUEUES: bool = true;

    #[inline]
    fn candidate(&self) -> Candidates {
        self.0.channel.candidate(Side::Receive)
    }

    #[inline]
    unsafe fn attempt(self: Pin<&mut Self>, _: &mut Context, cannot_wait: bool) -> Poll<Option<T>> {
        // SAFETY: nothing is queued.
        unsafe { self.0.attempt(None, cannot_wait) }
    }

    #[inline]
    unsafe fn join(self: Pin<&mut Self>, selector: &Selector) -> bool {
        // SAFETY: the future never moves out of the arm, and the caller promises the rest.
        unsafe {
            let this = self.into_ref().map_unchecked(|arm| &arm.0);
            this.channel.join(Side::Receive, this.waiter(), selector)
        }
    }

    #[inline]
    unsafe fn invite(self: Pin<&mut Self>, waker: &Waker, again: bool) -> bool {
        // SAFETY: the future never moves out of the arm, and the caller promises the rest.
        unsafe {
            let this = self.into_ref().map_unchecked(|arm| &arm.0);
            this.channel.invite(this.waiter(), waker, again)
        }
    }

    #[inline]
    fn leave(self: Pin<&mut Self>) -> Option<Option<T>> {
        self.0.leave().map(Some)
    }
}
