//! What the ends of a channel share: a buffer and two queues of waiters, under one latch.
//!
//! Whoever comes second does the work for both. A sender puts its message straight into a waiting
//! receiver, and a receiver takes one out of a waiting sender, so the one that wakes needs no lock.
//!
//! - Receivers wait only while the buffer is empty, and senders only while it is full.
//! - The buffer passes the capacity only by messages that dropped receives gave back.
//! - A waiter that is an arm of a `select!` is served only by whoever claims its [`Selector`].
//!   One whose selector is already claimed is stale, and is taken off the list by whoever meets it.

use super::TryRecvError;
use super::select::Selector;
use crate::sync::latch::{Held, Latch};
use crate::sync::wait_list::{Status, WaitList, Waiter, wake};
use std::collections::VecDeque;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::Waker;

/// The most slots that the first message allocates.
const FIRST_SLOTS: usize = 16;
/// The most slots that an unbounded channel keeps while a receiver waits.
const IDLE_SLOTS: usize = 4096;

/// Which operation a waiter waits to do. Its value is the hint bit that says it may succeed.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Send = 1,
    Receive = 2,
}

/// A waiter's data.
pub(super) struct Offer<T> {
    /// A sender's message until it is taken, or a receiver's once it is given.
    pub(super) message: Option<T>,
    selector: Option<NonNull<Selector>>,
}

// SAFETY: a selector is made to be shared between threads.
unsafe impl<T: Send> Send for Offer<T> {}

impl<T> Offer<T> {
    #[inline]
    pub(super) fn waiter(message: Option<T>) -> Waiter<Self> {
        let selector = None;
        Waiter::new(Self { message, selector })
    }
}

/// Takes the first waiter that is not stale off `list`, after `serve` has had its message's slot.
/// Gives its waker.
#[inline]
fn finish_first<T>(
    list: &mut WaitList<Offer<T>>,
    status: Status,
    serve: impl FnOnce(&mut Option<T>),
) -> Option<Waker> {
    while let Some(mut first) = list.front() {
        // SAFETY: a selector outlives the time that its arms are queued.
        let claim = first
            .data()
            .selector
            .map(|selector| unsafe { selector.as_ref() }.claim());
        if let Some(None) = claim {
            // An arm has no waker of its own.
            let _ = first.remove(Status::Idle);
            continue;
        }
        serve(&mut first.data().message);
        return first.remove(status).or(claim.flatten());
    }
    None
}

pub(super) struct Channel<T>(Latch<State<T>>);

struct State<T> {
    buffer: VecDeque<T>,
    capacity: usize,
    closed: bool,
    receivers: WaitList<Offer<T>>,
    senders: WaitList<Offer<T>>,
}

/// What came of an attempt to send.
pub(super) enum Sent {
    Yes,
    Full,
    Closed,
}

/// A waiter to queue if its operation cannot be done at once, and what to wake it with.
pub(super) type Parking<'a, T> = Option<(Pin<&'a Waiter<Offer<T>>>, &'a Waker)>;

impl<T> State<T> {
    #[inline]
    fn list(&mut self, side: Side) -> &mut WaitList<Offer<T>> {
        match side {
            Side::Send => &mut self.senders,
            Side::Receive => &mut self.receivers,
        }
    }

    #[inline]
    fn hint(&self) -> u8 {
        let can_send =
            self.closed | (self.buffer.len() < self.capacity) | !self.receivers.is_empty();
        let can_receive = self.closed | !self.buffer.is_empty() | !self.senders.is_empty();
        (u8::from(can_send) * Side::Send as u8) | (u8::from(can_receive) * Side::Receive as u8)
    }

    #[inline(always)]
    fn push(&mut self, message: T) {
        if self.buffer.len() == self.buffer.capacity() {
            self.grow();
        }
        self.buffer.push_back(message);
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.buffer.len();
        self.buffer
            .reserve_exact(len.max(FIRST_SLOTS).min(self.capacity - len));
    }
}

/// Unlocks, leaving a hint for `select!`.
#[inline]
fn unlock<T>(state: Held<State<T>>) {
    let hint = state.hint();
    state.unlock_with(hint);
}

impl<T> Channel<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self(Latch::new(State {
            buffer: VecDeque::new(),
            capacity,
            closed: false,
            receivers: WaitList::new(),
            senders: WaitList::new(),
        }))
    }

    /// Takes the message out of `slot` and sends it, or else leaves it there.
    ///
    /// # Safety
    /// `slot` is valid, and the caller's to use. With `parking`, it lies in that waiter, which is
    /// not queued and which the caller passes to [`Self::leave`] before dropping it.
    #[inline(always)]
    pub(super) unsafe fn send(&self, slot: *mut Option<T>, parking: Parking<T>) -> Sent {
        let mut state = self.0.lock();
        if state.receivers.is_empty() && !state.closed && state.buffer.len() < state.capacity {
            // SAFETY: the slot is the caller's.
            if let Some(message) = unsafe { (*slot).take() } {
                state.push(message);
            }
            return Sent::Yes;
        }
        // SAFETY: the caller's contract is the same.
        unsafe { Self::send_or_wait(state, slot, parking) }
    }

    /// # Safety
    /// As for [`Self::send`].
    #[inline(never)]
    unsafe fn send_or_wait(
        mut state: Held<State<T>>,
        slot: *mut Option<T>,
        parking: Parking<T>,
    ) -> Sent {
        if state.closed {
            return Sent::Closed;
        }
        // SAFETY: the slot is the caller's until its waiter is queued, after the last use of this.
        let slot = unsafe { &mut *slot };
        let receiver = finish_first(&mut state.receivers, Status::Served, |into| {
            *into = slot.take()
        });
        if receiver.is_none() && state.buffer.len() >= state.capacity {
            if let Some((waiter, waker)) = parking {
                // SAFETY: the caller promises what the list needs.
                unsafe { state.senders.push_back(waiter, Some(waker.clone())) };
            }
            unlock(state);
            return Sent::Full;
        }
        if let Some(message) = slot.take() {
            state.push(message);
        }
        unlock(state);
        wake(receiver);
        Sent::Yes
    }

    /// Takes the next message.
    ///
    /// # Safety
    /// The waiter of `parking` is not queued, and the caller passes it to [`Self::leave`] before
    /// dropping it.
    #[inline(always)]
    pub(super) unsafe fn receive(&self, parking: Parking<T>) -> Result<T, TryRecvError> {
        let mut state = self.0.lock();
        if state.senders.is_empty()
            && let Some(message) = state.buffer.pop_front()
        {
            return Ok(message);
        }
        // SAFETY: the caller's contract is the same.
        unsafe { Self::receive_or_wait(state, parking) }
    }

    /// # Safety
    /// As for [`Self::receive`].
    #[inline(never)]
    unsafe fn receive_or_wait(
        mut state: Held<State<T>>,
        parking: Parking<T>,
    ) -> Result<T, TryRecvError> {
        let mut message = state.buffer.pop_front();
        let mut sender = None;
        if message.is_none() {
            sender = finish_first(&mut state.senders, Status::Served, |from| {
                message = from.take()
            });
        } else if state.buffer.len() < state.capacity {
            let State {
                senders, buffer, ..
            } = &mut *state;
            sender = finish_first(senders, Status::Served, |from| buffer.extend(from.take()));
        }
        if let Some(message) = message {
            unlock(state);
            wake(sender);
            return Ok(message);
        }
        if state.closed {
            return Err(TryRecvError::Closed);
        }
        if state.capacity == usize::MAX && state.buffer.capacity() > IDLE_SLOTS {
            state.buffer.shrink_to(IDLE_SLOTS);
        }
        if let Some((waiter, waker)) = parking {
            // SAFETY: the caller promises what the list needs.
            unsafe { state.receivers.push_back(waiter, Some(waker.clone())) };
        }
        unlock(state);
        Err(TryRecvError::Empty)
    }

    /// Makes `message`, which a dropped receive was handed, the next to be received.
    #[cold]
    pub(super) fn give_back(&self, message: T) {
        let mut message = Some(message);
        let mut state = self.0.lock();
        let receiver = finish_first(&mut state.receivers, Status::Served, |into| {
            *into = message.take()
        });
        if let Some(message) = message {
            state.buffer.push_front(message);
        }
        unlock(state);
        wake(receiver);
    }

    /// Whether an operation on this side is worth trying. Takes no lock.
    #[inline]
    pub(super) fn may_be_ready(&self, side: Side) -> bool {
        self.0.hint() & side as u8 != 0
    }

    /// Queues an arm of a `select!`, unless its operation may be possible now.
    ///
    /// # Safety
    /// `waiter` is not queued. The caller passes it to [`Self::leave`] before it drops the waiter
    /// or the selector, or arms the selector again.
    #[inline]
    pub(super) unsafe fn join(
        &self,
        side: Side,
        waiter: Pin<&Waiter<Offer<T>>>,
        selector: &Selector,
    ) -> bool {
        let selector = Some(NonNull::from(selector));
        let is_partner = |offer: &Offer<T>| offer.selector != selector;
        let mut state = self.0.lock();
        let ready = state.closed
            || match side {
                Side::Send => {
                    state.buffer.len() < state.capacity || state.receivers.any(is_partner)
                }
                Side::Receive => !state.buffer.is_empty() || state.senders.any(is_partner),
            };
        if !ready {
            // SAFETY: the caller owns the waiter and promises what the list needs.
            unsafe {
                waiter.data().selector = selector;
                state.list(side).push_back(waiter, None);
            }
        }
        unlock(state);
        !ready
    }

    /// The status of a waiter whose future is polled. If it is still queued, it takes `waker`.
    ///
    /// # Safety
    /// `waiter` joins only this side of this channel.
    #[inline(always)]
    pub(super) unsafe fn status(
        &self,
        side: Side,
        waiter: &Waiter<Offer<T>>,
        waker: &Waker,
    ) -> Status {
        match waiter.status() {
            // SAFETY: the caller's contract is the same.
            Status::Queued => unsafe { self.stay(side, waiter, waker.clone()) },
            status => status,
        }
    }

    /// # Safety
    /// As for [`Self::status`].
    #[cold]
    unsafe fn stay(&self, side: Side, waiter: &Waiter<Offer<T>>, waker: Waker) -> Status {
        let mut state = self.0.lock();
        // SAFETY: the caller's contract is the same.
        let Some(entry) = (unsafe { state.list(side).entry(waiter) }) else {
            return waiter.status();
        };
        let old = entry.replace_waker(waker);
        unlock(state);
        drop(old);
        Status::Queued
    }

    /// Makes `waiter` its future's again, and idle. True if it had been served.
    ///
    /// # Safety
    /// `waiter` joins only this side of this channel.
    #[inline]
    pub(super) unsafe fn leave(&self, side: Side, waiter: &Waiter<Offer<T>>) -> bool {
        if waiter.status() == Status::Queued {
            let mut state = self.0.lock();
            // SAFETY: the caller's contract is the same.
            let own = unsafe { state.list(side).entry(waiter) }
                .and_then(|entry| entry.remove(Status::Idle));
            unlock(state);
            drop(own);
        }
        let served = waiter.status() == Status::Served;
        waiter.reset();
        served
    }

    /// Closes the channel and wakes every waiter to find that out. False if it was closed already.
    pub(super) fn close(&self) -> bool {
        let mut state = self.0.lock();
        let was_open = !std::mem::replace(&mut state.closed, true);
        for side in [Side::Send, Side::Receive] {
            while let Some(waker) = finish_first(state.list(side), Status::Idle, |_| {}) {
                drop(state);
                waker.wake();
                state = self.0.lock();
            }
        }
        was_open
    }

    /// Drops the buffered messages.
    pub(super) fn discard(&self) {
        let messages = std::mem::take(&mut self.0.lock().buffer);
        drop(messages);
    }

    pub(super) fn len(&self) -> usize {
        self.0.lock().buffer.len()
    }

    pub(super) fn capacity(&self) -> Option<usize> {
        Some(self.0.lock().capacity).filter(|&capacity| capacity != usize::MAX)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.lock().closed
    }
}
