//! A send, as a future and as an arm of `select!`.

use super::SendError;
use super::channel::{Channel, Parking, Sent};
use super::select::{Arm, Candidates, Replaceable, Selector};
use super::state::{Offer, Side};
use crate::sync::Site;
use crate::sync::wait_list::{Status, Waiter};
use crate::waiting;
use gmp_abi::WaitReason;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

type Outcome<T> = Result<(), SendError<T>>;

/// The future of [`Sender::send`](super::Sender::send). Dropped undelivered, it drops its message.
#[must_use = "nothing is sent unless this is awaited"]
pub struct Sending<'a, T> {
    channel: &'a Channel<T>,
    site: Site,
    waiter: Waiter<Offer<T>>,
}

impl<'a, T> Sending<'a, T> {
    #[inline(always)]
    pub(super) fn new(channel: &'a Channel<T>, message: Option<T>, site: Site) -> Self {
        let waiter = Offer::waiter(message);
        Self {
            channel,
            site,
            waiter,
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn into_arm(self) -> impl Arm<Output = Outcome<T>>
    where
        T: Replaceable,
    {
        SendArm(self)
    }

    #[inline]
    fn waiter(self: Pin<&Self>) -> Pin<&Waiter<Offer<T>>> {
        // SAFETY: the waiter never moves out of the future.
        unsafe { self.map_unchecked(|this| &this.waiter) }
    }

    /// Without a message this is pending, and queues nothing.
    ///
    /// # Safety
    /// The waiter is not queued, and is the one in `parking`.
    #[inline(always)]
    unsafe fn attempt(&self, parking: Parking<T>) -> Poll<Outcome<T>> {
        // SAFETY: the waiter is ours until it is queued, and `drop` sees it off the list.
        unsafe {
            let slot = &raw mut self.waiter.data().message;
            if (*slot).is_none() {
                return Poll::Pending;
            }
            match self.channel.send(slot, parking) {
                Sent::Yes => Poll::Ready(Ok(())),
                Sent::Closed => Poll::Ready((*slot).take().map(SendError).map_or(Ok(()), Err)),
                Sent::Full => Poll::Pending,
            }
        }
    }

    #[cold]
    fn give_up(&self) {
        self.leave();
    }

    /// Stops waiting, and delivers nothing more.
    #[inline]
    fn leave(&self) {
        // SAFETY: the waiter joins only this list.
        unsafe { self.channel.leave(Side::Send, &self.waiter) }
    }

    /// Uses the turn if it has come, and else waits on with `waker`, or without one stops waiting.
    /// `Served` is given once.
    #[inline(always)]
    fn resume(&self, waker: Option<&Waker>) -> Status {
        let status = match self.waiter.status() {
            // SAFETY: the waiter joins only this list.
            Status::Queued => unsafe { self.channel.resume_send(&self.waiter, waker) },
            status => status,
        };
        if status == Status::Served {
            self.waiter.reset();
        }
        status
    }
}

impl<T> Future for Sending<'_, T> {
    type Output = Outcome<T>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Outcome<T>> {
        let this = self.into_ref();
        let status = this.resume(Some(cx.waker()));
        if status == Status::Served {
            return Poll::Ready(Ok(()));
        }
        if status == Status::Idle {
            ready!(waiting::proceed(cx));
            // SAFETY: the waiter is idle.
            if let Poll::Ready(outcome) = unsafe { this.attempt(Some((this.waiter(), cx.waker()))) }
            {
                return Poll::Ready(outcome);
            }
        }
        waiting::record_on(this.channel.record(), WaitReason::ChanSend, this.site);
        Poll::Pending
    }
}

impl<T> Drop for Sending<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.waiter.status() == Status::Queued {
            self.give_up();
        }
    }
}

/// The future of [`Sender::send_from`](super::Sender::send_from).
#[must_use = "nothing is sent unless this is awaited"]
pub struct SendingFrom<'a, T> {
    sending: Sending<'a, T>,
    slot: &'a mut Option<T>,
}

impl<'a, T> SendingFrom<'a, T> {
    #[inline(always)]
    pub(super) fn new(channel: &'a Channel<T>, slot: &'a mut Option<T>, site: Site) -> Self {
        let sending = Sending::new(channel, slot.take(), site);
        Self { sending, slot }
    }

    #[doc(hidden)]
    #[inline]
    pub fn into_arm(self) -> impl Arm<Output = Outcome<T>> {
        SendArm(self)
    }
}

impl<T> Future for SendingFrom<'_, T> {
    type Output = Outcome<T>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Outcome<T>> {
        // SAFETY: the inner future never moves out of this one.
        unsafe { self.map_unchecked_mut(|this| &mut this.sending) }.poll(cx)
    }
}

impl<T> Drop for SendingFrom<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.sending.leave();
        // SAFETY: the waiter has left its list.
        *self.slot = unsafe { self.sending.waiter.data() }.message.take();
    }
}

/// Either kind of send.
trait HoldsSending {
    type Message;

    fn sending(&self) -> &Sending<'_, Self::Message>;
}

impl<T> HoldsSending for Sending<'_, T> {
    type Message = T;

    #[inline]
    fn sending(&self) -> &Sending<'_, T> {
        self
    }
}

impl<T> HoldsSending for SendingFrom<'_, T> {
    type Message = T;

    #[inline]
    fn sending(&self) -> &Sending<'_, T> {
        &self.sending
    }
}

/// A send that can no longer be polled as a future. It was not pinned before, so it is idle.
struct SendArm<S>(S);

impl<T, S: HoldsSending<Message = T>> Arm for SendArm<S> {
    type Output = Outcome<T>;
    const QUEUES: bool = true;
    const SENDS: bool = true;

    #[inline]
    fn candidate(&self) -> Candidates {
        self.0.sending().channel.candidate(Side::Send)
    }

    #[inline]
    unsafe fn attempt(self: Pin<&mut Self>, _: &mut Context, _: bool) -> Poll<Outcome<T>> {
        // SAFETY: the caller promises that the arm is not queued.
        unsafe { self.0.sending().attempt(None) }
    }

    #[inline]
    unsafe fn join(self: Pin<&mut Self>, selector: &Selector) -> bool {
        // SAFETY: the future never moves out of the arm, and the caller promises the rest.
        unsafe {
            let this = Pin::new_unchecked(self.0.sending());
            this.waiter.data().message.is_none()
                || this.channel.join(Side::Send, this.waiter(), selector)
        }
    }

    #[inline]
    fn leave(self: Pin<&mut Self>) -> Option<Outcome<T>> {
        (self.0.sending().resume(None) == Status::Served).then_some(Ok(()))
    }
}
