//! What the ends of a channel share: its [`State`] under a latch, and the operations on it.

use super::TryRecvError;
use super::scope;
use super::select::{Candidates, Selector};
use super::state::{Offer, Side, State, Turn, hint};
use crate::sync::latch::{Latch, LatchGuard};
use crate::sync::wait_list::{Status, Waiter, wake};
use crate::waiting;
use gmp_abi::ObjectRecord;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::Waker;

/// The most slots that an unbounded channel keeps while a receiver waits.
const IDLE_SLOTS: usize = 4096;

pub(super) struct Channel<T>(Latch<State<T>>, ObjectRecord);

/// What came of an attempt to send.
pub(super) enum Sent {
    Yes,
    Full,
    Closed,
}

/// A waiter to queue if its operation cannot be done at once, and what to wake it with.
pub(super) type Parking<'a, T> = Option<(Pin<&'a Waiter<Offer<T>>>, &'a Waker)>;

/// Unlocks, leaving a hint for `select!`.
#[inline(always)]
fn unlock<T>(state: LatchGuard<State<T>>) {
    let hint = state.hint();
    state.unlock_with(hint);
}

/// Unlocks after a change that may let a waiting sender deliver.
#[inline(always)]
fn unlock_for_sender<T>(mut state: LatchGuard<State<T>>) {
    let sender = state.give_turn();
    unlock(state);
    wake(sender);
}

impl<T> Channel<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self(
            Latch::new(State::new(capacity)),
            ObjectRecord::new(capacity as u64),
        )
    }

    pub(super) fn record(&self) -> Option<&ObjectRecord> {
        Some(&self.1)
    }

    /// Takes the message out of `slot` and sends it, or else leaves it there.
    ///
    /// # Safety
    /// `slot` is valid, and the caller's to use. With `parking`, it lies in that waiter, which is
    /// not queued and which the caller passes to [`Self::leave`] before dropping it.
    #[inline(always)]
    pub(super) unsafe fn send(&self, slot: *mut Option<T>, parking: Parking<T>) -> Sent {
        let mut state = self.0.lock();
        let room_for_all = state.buffer.len() + state.senders.len() < state.capacity;
        if state.receivers.is_empty() && !state.closed && room_for_all {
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
        mut state: LatchGuard<State<T>>,
        slot: *mut Option<T>,
        parking: Parking<T>,
    ) -> Sent {
        if state.closed {
            return Sent::Closed;
        }
        // SAFETY: the slot is the caller's until its waiter is queued, after the last use of this.
        let slot = unsafe { &mut *slot };
        let receiver = match state.admits_sender() {
            true => state.deliver(slot, Turn::Free),
            false => None,
        };
        if slot.is_none() {
            unlock(state);
            wake(receiver);
            return Sent::Yes;
        }
        if let Some((waiter, waker)) = parking {
            // SAFETY: the caller owns the waiter and promises what the list needs.
            unsafe {
                waiter.data().sealed = state.capacity == 0 && scope::announce_send();
                state
                    .senders
                    .push_back(waiter, Some(waiting::clone_waker(waker)));
            }
        }
        unlock(state);
        Sent::Full
    }

    /// Lets a queued send use its turn, if it has it. Otherwise it waits on with `waker`, or
    /// without one it leaves. Gives its status.
    ///
    /// # Safety
    /// `waiter` joins only the senders of this channel.
    #[inline(never)]
    pub(super) unsafe fn resume_send(
        &self,
        waiter: &Waiter<Offer<T>>,
        waker: Option<&Waker>,
    ) -> Status {
        let mut state = self.0.lock();
        let status = waiter.status();
        if status != Status::Queued {
            unlock(state);
            return status;
        }
        // SAFETY: the waiter is in this list, whose latch is held. Delivering touches no sender.
        let offer = unsafe { waiter.data() };
        let receiver = match State::end_turn(&mut state.turn, offer) {
            turn if turn == Turn::Free || state.closed => None,
            turn => state.deliver(&mut offer.message, turn),
        };
        let status = match waker {
            _ if offer.message.is_none() => Status::Served,
            Some(_) => {
                offer.sealed = state.capacity == 0 && scope::announce_send();
                Status::Queued
            }
            None => Status::Idle,
        };
        // SAFETY: the caller's contract is the same.
        let old = unsafe { state.senders.entry(waiter) }.and_then(|entry| match waker {
            Some(waker) if status == Status::Queued => {
                entry.replace_waker(waiting::clone_waker(waker))
            }
            _ => entry.remove(status),
        });
        unlock_for_sender(state);
        wake(receiver);
        drop(old);
        status
    }

    /// Takes the next message. Only a receive that `cannot_wait` takes it from a sender.
    ///
    /// # Safety
    /// The waiter of `parking` is not queued, and the caller passes it to [`Self::leave`] before
    /// dropping it.
    #[inline(always)]
    pub(super) unsafe fn receive(
        &self,
        parking: Parking<T>,
        cannot_wait: bool,
    ) -> Result<T, TryRecvError> {
        let mut state = self.0.lock();
        if (state.senders.is_empty() || state.turn != Turn::Free)
            && let Some(message) = state.buffer.pop_front()
        {
            return Ok(message);
        }
        // SAFETY: the caller's contract is the same.
        unsafe { self.receive_or_wait(state, parking, cannot_wait) }
    }

    /// # Safety
    /// As for [`Self::receive`].
    #[inline(never)]
    unsafe fn receive_or_wait(
        &self,
        mut state: LatchGuard<State<T>>,
        parking: Parking<T>,
        cannot_wait: bool,
    ) -> Result<T, TryRecvError> {
        if state.senders.len() > 1 {
            waiting::record_use(&self.1);
        }
        if let Some(message) = state.buffer.pop_front() {
            unlock_for_sender(state);
            return Ok(message);
        }
        if state.closed {
            return Err(TryRecvError::Closed);
        }
        if cannot_wait && state.capacity == 0 {
            let (message, sender) = state.take_from_sender();
            unlock_for_sender(state);
            wake(sender);
            return message.ok_or(TryRecvError::Empty);
        }
        if state.capacity == usize::MAX && state.buffer.capacity() > IDLE_SLOTS {
            state.buffer.shrink_to(IDLE_SLOTS);
        }
        if let Some((waiter, waker)) = parking {
            // SAFETY: the caller promises what the list needs.
            unsafe {
                state
                    .receivers
                    .push_back(waiter, Some(waiting::clone_waker(waker)))
            };
        }
        unlock_for_sender(state);
        Err(TryRecvError::Empty)
    }

    /// Ends a receive that is dropped. The message that it was handed, or that a sender is about
    /// to bring it, is the next to be received.
    ///
    /// # Safety
    /// `waiter` joins only the receivers of this channel.
    #[cold]
    pub(super) unsafe fn abandon_receive(&self, waiter: &Waiter<Offer<T>>) {
        let mut state = self.0.lock();
        // SAFETY: the caller's contract is the same.
        if let Some(entry) = unsafe { state.receivers.entry(waiter) } {
            let own = entry.remove(Status::Idle);
            if state.receivers.is_empty() {
                state.owe_turn();
            }
            unlock(state);
            return drop(own);
        }
        // SAFETY: the waiter is not queued, so it is the caller's.
        let slot = &mut unsafe { waiter.data() }.message;
        let receiver = slot.is_some().then(|| state.hand_over(slot));
        if let Some(message) = slot.take() {
            state.buffer.push_front(message);
        }
        unlock(state);
        wake(receiver.flatten());
    }

    /// Whether an operation on this side is worth trying. Takes no lock.
    #[inline]
    pub(super) fn candidate(&self, side: Side) -> Candidates {
        let bits = self.0.hint()
            & match side {
                Side::Send => hint::CAN_SEND,
                Side::Receive => hint::CAN_RECEIVE | hint::SENDER_WAITS,
            };
        Candidates {
            all: (bits != 0).into(),
            in_sender: (bits == hint::SENDER_WAITS).into(),
        }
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
        let is_partner = |offer: &Offer<T>| offer.is_partner(Some(selector.into()));
        let can_be_taken = |offer: &Offer<T>| is_partner(offer) && !offer.sealed;
        let mut state = self.0.lock();
        let ready = state.closed
            || match side {
                Side::Send => {
                    state.admits_sender() && (state.has_room() || state.receivers.any(is_partner))
                }
                Side::Receive if selector.cannot_wait() && state.capacity == 0 => {
                    !state.buffer.is_empty() || state.senders.any(can_be_taken)
                }
                Side::Receive => !state.buffer.is_empty(),
            };
        if !ready {
            // SAFETY: the caller owns the waiter and promises what the list needs.
            unsafe {
                let offer = waiter.data();
                offer.selector = Some(NonNull::from(selector));
                offer.sealed = selector.is_sealed();
                state.list(side).push_back(waiter, None);
            }
        }
        unlock_for_sender(state);
        !ready
    }

    /// Queues a select's only queued arm, as a plain receive, for a sender that waits. False if
    /// there is none, or if it has the turn already and this is not a call made `again`.
    ///
    /// # Safety
    /// `waiter` is not queued, and the caller passes it to [`Self::leave`] before dropping it.
    #[inline]
    pub(super) unsafe fn invite(
        &self,
        waiter: Pin<&Waiter<Offer<T>>>,
        waker: &Waker,
        again: bool,
    ) -> bool {
        let waker = waiting::clone_waker(waker);
        let mut state = self.0.lock();
        let sender_waits = !state.closed && state.buffer.is_empty() && !state.senders.is_empty();
        if !sender_waits || (state.turn != Turn::Free && !again) {
            unlock(state);
            return false;
        }
        // SAFETY: the caller owns the waiter and promises what the list needs.
        unsafe {
            waiter.data().selector = None;
            state.receivers.push_back(waiter, Some(waker));
        }
        unlock_for_sender(state);
        true
    }

    /// The status of a queued receive whose future is polled. If it is still queued, it takes
    /// `waker`.
    ///
    /// # Safety
    /// `waiter` joins only the receivers of this channel.
    #[cold]
    pub(super) unsafe fn resume_receive(&self, waiter: &Waiter<Offer<T>>, waker: Waker) -> Status {
        let mut state = self.0.lock();
        // SAFETY: the caller's contract is the same.
        let Some(entry) = (unsafe { state.receivers.entry(waiter) }) else {
            return waiter.status();
        };
        let old = entry.replace_waker(waker);
        unlock(state);
        drop(old);
        Status::Queued
    }

    /// Makes `waiter` its future's again, and idle. If it has the turn, it passes that on.
    ///
    /// # Safety
    /// `waiter` joins only this side of this channel.
    #[inline]
    pub(super) unsafe fn leave(&self, side: Side, waiter: &Waiter<Offer<T>>) {
        if waiter.status() == Status::Queued {
            // SAFETY: the caller's contract is the same.
            unsafe { self.dequeue(side, waiter) };
        }
        waiter.reset();
    }

    /// # Safety
    /// As for [`Self::leave`].
    #[inline(never)]
    unsafe fn dequeue(&self, side: Side, waiter: &Waiter<Offer<T>>) {
        let mut state = self.0.lock();
        // SAFETY: the caller's contract is the same.
        let own =
            unsafe { state.list(side).entry(waiter) }.and_then(|entry| entry.remove(Status::Idle));
        // SAFETY: the waiter is on no list, so it is the caller's.
        State::end_turn(&mut state.turn, unsafe { waiter.data() });
        unlock_for_sender(state);
        drop(own);
    }

    /// Closes the channel and wakes every waiter to find that out. False if it was closed already.
    pub(super) fn close(&self) -> bool {
        let mut state = self.0.lock();
        let was_open = !std::mem::replace(&mut state.closed, true);
        while let Some(waker) = state.dismiss_first() {
            drop(state);
            wake(waker);
            state = self.0.lock();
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
