//! Channels with any number of senders and receivers, and [`select!`](crate::select) over them.
//!
//! ```
//! use gmp_runtime::{chan, go};
//! # gmp_runtime::run(async {
//! let (tx, rx) = chan::bounded(0);
//! go(async move { tx.send("hello").await });
//! assert_eq!(rx.recv().await, Some("hello"));
//! assert_eq!(rx.recv().await, None);
//! # });
//! ```
//!
//! A channel closes when either end calls `close`, or when all senders or all receivers are gone.
//! Sends then fail and give their message back; receives drain what is buffered, then give `None`.
//!
//! Any operation may be dropped before it ends. A message that was handed to a dropped receive goes
//! back to the front of the channel, even at capacity 0. A send delivers when it is polled, so
//! one that is dropped while it waits has delivered nothing. See [`Sender::send`].

mod channel;
mod ends;
mod error;
#[cfg(all(test, loom))]
mod loom;
mod recv;
pub(crate) mod scope;
#[doc(hidden)]
pub mod select;
mod send;
mod state;

pub use ends::{Receiver, Sender, bounded, unbounded};
pub use error::{SendError, TryRecvError, TrySendError};
pub use recv::Receiving;
pub use send::{Sending, SendingFrom};
