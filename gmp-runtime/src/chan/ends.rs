//! The two ends of a channel, and the counts that keep it alive.

use super::channel::{Channel, Sent};
use super::{Receiving, Sending, SendingFrom, TryRecvError, TrySendError};
use crate::atomic::{AtomicBool, AtomicUsize};
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// A channel that buffers up to `capacity` messages. At 0, a send waits for its receiver.
///
/// The buffer grows as it fills, so a large capacity costs nothing until it is used.
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let shared = NonNull::from(Box::leak(Box::new(Shared {
        channel: Channel::new(capacity),
        ends: [AtomicUsize::new(1), AtomicUsize::new(1)],
        one_side_gone: AtomicBool::new(false),
    })));
    (
        Sender(End(shared, PhantomData)),
        Receiver(End(shared, PhantomData)),
    )
}

/// A channel whose sends never wait.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    bounded(usize::MAX)
}

struct Shared<T> {
    channel: Channel<T>,
    /// How many senders and how many receivers there are.
    ends: [AtomicUsize; 2],
    /// Set by the last end of the first side to go. The last of the other side frees the channel.
    one_side_gone: AtomicBool,
}

/// A counted reference. An `Arc` beside the two counts would double the cost of a clone.
struct End<T, const RECEIVES: bool>(NonNull<Shared<T>>, PhantomData<Shared<T>>);

// SAFETY: messages move between threads, and are never shared.
unsafe impl<T: Send, const RECEIVES: bool> Send for End<T, RECEIVES> {}
// SAFETY: as above.
unsafe impl<T: Send, const RECEIVES: bool> Sync for End<T, RECEIVES> {}
impl<T, const RECEIVES: bool> Unpin for End<T, RECEIVES> {}
impl<T, const RECEIVES: bool> std::panic::RefUnwindSafe for End<T, RECEIVES> {}
impl<T, const RECEIVES: bool> std::panic::UnwindSafe for End<T, RECEIVES> {}

impl<T, const RECEIVES: bool> End<T, RECEIVES> {
    #[inline]
    fn shared(&self) -> &Shared<T> {
        // SAFETY: this end is counted, so the channel is alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn channel(&self) -> &Channel<T> {
        &self.shared().channel
    }

    fn drop_last(&mut self) {
        self.channel().close();
        if RECEIVES {
            // A message may hold a sender on which somebody awaits a reply.
            self.channel().discard();
        }
        if self.shared().one_side_gone.swap(true, AcqRel) {
            // SAFETY: it came from a box, and the last end of each side has finished with it.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}

impl<T, const RECEIVES: bool> Clone for End<T, RECEIVES> {
    #[inline]
    fn clone(&self) -> Self {
        // Forgetting clones cannot wrap a count of 64 bits within centuries.
        self.shared().ends[usize::from(RECEIVES)].fetch_add(1, Relaxed);
        Self(self.0, PhantomData)
    }
}

impl<T, const RECEIVES: bool> Drop for End<T, RECEIVES> {
    #[inline]
    fn drop(&mut self) {
        if self.shared().ends[usize::from(RECEIVES)].fetch_sub(1, AcqRel) == 1 {
            self.drop_last();
        }
    }
}

/// The sending end of a channel. The channel closes when the last clone is dropped.
pub struct Sender<T>(End<T, false>);

impl<T> Sender<T> {
    /// Sends `message`, waiting for room or for a receiver.
    ///
    /// A send that times out, is cancelled or loses a `select!` was not delivered. Nor was one that
    /// other code drops, unless the capacity is 0 and [`Receiver::try_recv`] or a `select!` with a
    /// `default` had just taken the message. [`Self::send_from`] tells even then.
    #[inline]
    #[track_caller]
    pub fn send(&self, message: T) -> Sending<'_, T> {
        Sending::new(self.0.channel(), Some(message), Location::caller())
    }

    /// Sends the message in `slot`, and puts it back there if the send is dropped undelivered,
    /// as in a `select!` or a `timeout`. With an empty slot it waits for ever.
    #[inline]
    #[track_caller]
    pub fn send_from<'a>(&'a self, slot: &'a mut Option<T>) -> SendingFrom<'a, T> {
        SendingFrom::new(self.0.channel(), slot, Location::caller())
    }

    /// Sends `message` if that needs no wait.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let mut slot = Some(message);
        // SAFETY: the slot is ours, and nothing is queued.
        let sent = unsafe { self.0.channel().send(&raw mut slot, None) };
        match (sent, slot) {
            (_, None) => Ok(()),
            (Sent::Closed, Some(message)) => Err(TrySendError::Closed(message)),
            (_, Some(message)) => Err(TrySendError::Full(message)),
        }
    }
}

/// The receiving end of a channel. Each message goes to one clone. When the last is dropped, the
/// channel closes and its buffered messages are dropped.
pub struct Receiver<T>(End<T, true>);

impl<T> Receiver<T> {
    /// Waits for the next message. Gives `None` once the channel is closed and empty.
    #[inline]
    #[track_caller]
    pub fn recv(&self) -> Receiving<'_, T> {
        Receiving::new(self.0.channel(), Location::caller())
    }

    /// Takes the next message if that needs no wait.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        // SAFETY: nothing is queued.
        unsafe { self.0.channel().receive(None, true) }
    }
}

macro_rules! either_end {
    ($($end:ident),*) => {$(
        impl<T> $end<T> {
            /// Closes the channel. False if it was closed already.
            pub fn close(&self) -> bool {
                self.0.channel().close()
            }

            /// Whether the channel is closed. It may still hold messages.
            pub fn is_closed(&self) -> bool {
                self.0.channel().is_closed()
            }

            /// How many messages are buffered.
            pub fn len(&self) -> usize {
                self.0.channel().len()
            }

            /// Whether no message is buffered.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many messages can be buffered, or `None` if there is no bound.
            pub fn capacity(&self) -> Option<usize> {
                self.0.channel().capacity()
            }
        }

        impl<T> Clone for $end<T> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.debug_struct(stringify!($end))
                    .field("len", &self.len())
                    .field("capacity", &self.capacity())
                    .field("closed", &self.is_closed())
                    .finish()
            }
        }
    )*};
}

either_end!(Sender, Receiver);
