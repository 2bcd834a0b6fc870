//! Locks and other ways to wait for one another.
//!
//! Every wait is a future: an async goroutine awaits it, and a stackful goroutine or a plain thread
//! calls `.wait()` on it. Dropping one gives up its place and passes on whatever it was handed.

mod cancel;
mod condition;
pub(crate) mod latch;
#[cfg(all(test, loom))]
pub(crate) mod loom;
mod map;
mod mutex;
mod once;
mod raw_mutex;
mod rwlock;
mod semaphore;
mod wait_group;
pub(crate) mod wait_list;

pub use cancel::{CancelGuard, CancelToken, Cancelled};
pub use mutex::{Mutex, MutexGuard};
pub use once::Once;
pub use rwlock::{ReadGuard, RwLock, WriteGuard};
pub use semaphore::{OwnedPermit, Permit, Semaphore};
pub use wait_group::{Member, WaitGroup};

/// The place in the user's source where a wait was written.
pub(crate) type Site = &'static std::panic::Location<'static>;
