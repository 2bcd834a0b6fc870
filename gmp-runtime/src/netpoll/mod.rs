//! The network poller: edge-triggered epoll, one instance for each runtime and one for the
//! background thread. A socket joins the instance of every context that waits on it.

mod poller;
mod readiness;
mod registration;
mod waiters;

pub(crate) use poller::{Events, Poller};
pub(crate) use readiness::{Direction, WaitSlot};
pub(crate) use registration::Registration;
