//! What a channel holds under its latch, and the rules by which messages and turns move.
//!
//! A sender puts its message straight into a waiting receiver, which gives it back if it is
//! dropped. The reverse could not be undone, so a receiver does not take from a waiting sender. It
//! gives that sender the *turn*, and the sender delivers when it is polled. A send that is dropped
//! instead has delivered nothing, and passes the turn on.
//!
//! - Receivers wait only while the buffer is empty.
//! - Whenever a waiting sender could deliver, one has the turn. It stays queued meanwhile.
//! - A new sender goes ahead of the waiting ones only if there is room for them all as well.
//! - The buffer passes the capacity only by messages for receives that have left.
//! - A waiter that is an arm of a `select!` is served, or given the turn, only by whoever claims
//!   its [`Selector`]. One whose selector went to another arm is stale, and is taken off the list
//!   by whoever meets it.
//!
//! A receive that cannot wait is the exception: see [`State::take_from_sender`].

use super::select::Selector;
use crate::sync::wait_list::{Entry, Status, WaitList, Waiter};
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::task::Waker;

/// The most slots that the first message allocates.
const FIRST_SLOTS: usize = 16;

/// The bits of a channel's hint.
pub(super) mod hint {
    pub(in crate::chan) const CAN_SEND: u8 = 1;
    pub(in crate::chan) const CAN_RECEIVE: u8 = 2;
    /// The capacity is 0, and a sender waits.
    pub(in crate::chan) const SENDER_WAITS: u8 = 4;
}

/// Which operation a waiter waits to do.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Send,
    Receive,
}

/// A waiter's data.
pub(super) struct Offer<T> {
    /// A sender's message until it is delivered, or a receiver's once it is given.
    pub(super) message: Option<T>,
    pub(super) selector: Option<NonNull<Selector>>,
    /// Whether a sender's message is to leave by its own poll alone.
    pub(super) sealed: bool,
    has_turn: bool,
}

// SAFETY: a selector is made to be shared between threads.
unsafe impl<T: Send> Send for Offer<T> {}

impl<T> Offer<T> {
    #[inline]
    pub(super) fn waiter(message: Option<T>) -> Waiter<Self> {
        Waiter::new(Self {
            message,
            selector: None,
            sealed: false,
            has_turn: false,
        })
    }

    /// Whether this waiter could meet one with `selector`: a select does not meet itself.
    #[inline]
    pub(super) fn is_partner(&self, selector: Option<NonNull<Selector>>) -> bool {
        selector.is_none() || self.selector != selector
    }
}

/// Wins the right to serve a waiter, and gives its waker, unless it has been woken for its turn.
/// A stale waiter is taken off its list instead.
#[inline(always)]
fn claim<T>(mut entry: Entry<'_, Offer<T>>) -> Option<(Entry<'_, Offer<T>>, Option<Waker>)> {
    let offer = entry.data();
    let Some(selector) = offer.selector.filter(|_| !offer.has_turn) else {
        let waker = entry.take_waker();
        return Some((entry, waker));
    };
    // SAFETY: a selector outlives the time that its arms are queued.
    let Some(waker) = unsafe { selector.as_ref() }.claim() else {
        // An arm has no waker of its own.
        let _ = entry.remove(Status::Idle);
        return None;
    };
    Some((entry, Some(waker)))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    /// No sender has it.
    Free,
    Given,
    /// Given for a receive that could not stay. The sender may leave its message in the buffer even
    /// at capacity 0, or else a receiver that never stays would never get one.
    Owed,
}

#[repr(C)]
pub(super) struct State<T> {
    pub(super) capacity: usize,
    pub(super) closed: bool,
    pub(super) turn: Turn,
    pub(super) receivers: WaitList<Offer<T>>,
    pub(super) senders: WaitList<Offer<T>>,
    /// Next to the latch, so that most operations write to one cache line of the channel.
    pub(super) buffer: VecDeque<T>,
}

impl<T> State<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            buffer: VecDeque::new(),
            capacity,
            closed: false,
            turn: Turn::Free,
            receivers: WaitList::new(),
            senders: WaitList::new(),
        }
    }

    #[inline]
    pub(super) fn list(&mut self, side: Side) -> &mut WaitList<Offer<T>> {
        match side {
            Side::Send => &mut self.senders,
            Side::Receive => &mut self.receivers,
        }
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.buffer.len() < self.capacity
    }

    #[inline]
    pub(super) fn hint(&self) -> u8 {
        let can_send = self.closed | self.has_room() | !self.receivers.is_empty();
        let can_receive = self.closed | !self.buffer.is_empty();
        let sender_waits = (self.capacity == 0) & !self.senders.is_empty();
        (u8::from(can_send) * hint::CAN_SEND)
            | (u8::from(can_receive) * hint::CAN_RECEIVE)
            | (u8::from(sender_waits) * hint::SENDER_WAITS)
    }

    /// Whether a new sender may try to deliver, without taking a waiting one's place.
    #[inline]
    pub(super) fn admits_sender(&self) -> bool {
        let room = || self.capacity.saturating_sub(self.buffer.len());
        self.turn == Turn::Free || room().saturating_add(self.receivers.len()) > self.senders.len()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, message: T) {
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

    /// Moves the message in `slot` into the first waiting receiver, if any, and gives its waker.
    #[inline(always)]
    pub(super) fn hand_over(&mut self, slot: &mut Option<T>) -> Option<Waker> {
        loop {
            if let Some((mut receiver, waker)) = claim(self.receivers.front()?) {
                receiver.data().message = slot.take();
                return receiver.remove(Status::Served).or(waker);
            }
        }
    }

    /// Moves the message in `slot` into a receiver or the buffer, or else leaves it there. Gives
    /// the receiver's waker.
    #[inline(always)]
    pub(super) fn deliver(&mut self, slot: &mut Option<T>, turn: Turn) -> Option<Waker> {
        if let Some(receiver) = self.hand_over(slot) {
            return Some(receiver);
        }
        let fits = self.has_room() || (turn == Turn::Owed && self.buffer.is_empty());
        if let Some(message) = slot.take_if(|_| fits) {
            self.push(message);
        }
        None
    }

    /// Gives the turn to the first sender that could deliver, unless one has it. Every change that
    /// may let a sender deliver ends with this. Gives that sender's waker.
    #[inline(always)]
    pub(super) fn give_turn(&mut self) -> Option<Waker> {
        if self.senders.is_empty() || self.turn != Turn::Free || self.closed {
            return None;
        }
        let has_room = self.has_room();
        if !has_room && self.receivers.is_empty() {
            return None;
        }
        self.choose_sender(has_room)
    }

    #[inline]
    fn choose_sender(&mut self, needs_no_receiver: bool) -> Option<Waker> {
        loop {
            let can_deliver = |sender: &Offer<T>| {
                let is_partner = |receiver: &Offer<T>| receiver.is_partner(sender.selector);
                needs_no_receiver || self.receivers.any(is_partner)
            };
            if let Some((mut sender, waker)) = claim(self.senders.find(can_deliver)?) {
                sender.data().has_turn = true;
                self.turn = Turn::Given;
                return waker;
            }
        }
    }

    /// Lets the sender that has the turn deliver to a receiver that is no longer there.
    pub(super) fn owe_turn(&mut self) {
        if self.turn == Turn::Given {
            self.turn = Turn::Owed;
        }
    }

    /// Takes the turn from a waiter that has it, and gives what it had.
    #[inline]
    pub(super) fn end_turn(turn: &mut Turn, offer: &mut Offer<T>) -> Turn {
        match std::mem::take(&mut offer.has_turn) {
            true => std::mem::replace(turn, Turn::Free),
            false => Turn::Free,
        }
    }

    /// For a receive that cannot wait, at capacity 0: takes the message of the first sender that
    /// is not sealed. If all are, one is to leave its message for the next receive. Also gives the
    /// waker of either sender.
    pub(super) fn take_from_sender(&mut self) -> (Option<T>, Option<Waker>) {
        while let Some(sender) = self.senders.find(|sender| !sender.sealed) {
            if let Some((mut sender, waker)) = claim(sender) {
                Self::end_turn(&mut self.turn, sender.data());
                let message = sender.data().message.take();
                return (message, sender.remove(Status::Served).or(waker));
            }
        }
        let sender = (self.turn == Turn::Free).then(|| self.choose_sender(true));
        self.owe_turn();
        (None, sender.flatten())
    }

    /// Takes the first waiter off a closed channel, to find that out, and gives any waker.
    pub(super) fn dismiss_first(&mut self) -> Option<Option<Waker>> {
        let first = self.senders.front().or(self.receivers.front())?;
        Some(claim(first).and_then(|(mut waiter, waker)| {
            Self::end_turn(&mut self.turn, waiter.data());
            waiter.remove(Status::Idle).or(waker)
        }))
    }
}
