//! A receive, as a future and as an arm of `select!`.

use super::TryRecvError;
use super::channel::{Channel, Offer, Parking, Side};
use super::select::{Arm, Selector};
use crate::sync::Site;
use crate::sync::wait_list::{Status, Waiter};
use crate::waiting;
use gmp_abi::WaitReason;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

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
    unsafe fn attempt(&self, parking: Parking<T>) -> Poll<Option<T>> {
        // SAFETY: the waiter is not queued, and `drop` sees it off the list.
        match unsafe { self.channel.receive(parking) } {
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

    #[cold]
    fn give_up(&self) {
        if let Some(message) = self.leave() {
            self.channel.give_back(message);
        }
    }
}

impl<T> Future for Receiving<'_, T> {
    type Output = Option<T>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<T>> {
        let this = self.into_ref();
        // SAFETY: the waiter joins only this list.
        let status = unsafe { this.channel.status(Side::Receive, &this.waiter, cx.waker()) };
        if status == Status::Served {
            this.waiter.reset();
            // SAFETY: a served waiter is ours.
            return Poll::Ready(unsafe { this.waiter.data() }.message.take());
        }
        if status == Status::Idle {
            ready!(waiting::proceed(cx));
            // SAFETY: the waiter is idle.
            if let Poll::Ready(message) = unsafe { this.attempt(Some((this.waiter(), cx.waker()))) }
            {
                return Poll::Ready(message);
            }
        }
        waiting::note(WaitReason::ChanReceive, this.site);
        Poll::Pending
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.waiter.status() != Status::Idle {
            self.give_up();
        }
    }
}

/// A receive that can no longer be polled as a future. It was not pinned before, so it is idle.
struct ReceiveArm<'a, T>(Receiving<'a, T>);

impl<T> Arm for ReceiveArm<'_, T> {
    type Output = Option<T>;
    const QUEUES: bool = true;

    #[inline]
    fn may_be_ready(&self) -> bool {
        self.0.channel.may_be_ready(Side::Receive)
    }

    #[inline]
    unsafe fn attempt(self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<T>> {
        // SAFETY: nothing is queued.
        unsafe { self.0.attempt(None) }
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
    fn leave(self: Pin<&mut Self>) -> Option<Option<T>> {
        self.0.leave().map(Some)
    }
}
