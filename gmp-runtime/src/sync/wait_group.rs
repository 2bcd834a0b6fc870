//! A count of unfinished work that others can wait to reach zero.
//!
//! The state's low half is the count. Its high half numbers the uses: it goes up whenever the
//! count leaves zero, so a waiter that wakes late can still tell that its own use ended.

use super::condition::Condition;
use crate::atomic::AtomicU64;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const USE: u64 = 1 << 32;

/// Waits for a number of goroutines to finish. It may be used again at any time.
///
/// ```
/// use gmp_runtime::{go, sync::WaitGroup};
/// use std::sync::Arc;
/// # gmp_runtime::run(async {
/// let group = Arc::new(WaitGroup::new());
/// for _ in 0..10 {
///     let member = group.member();
///     go(async move {
///         let _member = member;
///         // The work.
///     });
/// }
/// group.wait().await;
/// # });
/// ```
pub struct WaitGroup {
    state: AtomicU64,
    emptied: Condition,
}

impl WaitGroup {
    const_unless_loom! {
        /// A group whose count is zero.
        pub fn new() -> Self {
            Self {
                state: AtomicU64::new(0),
                emptied: Condition::new(),
            }
        }
    }

    /// Raises the count.
    ///
    /// # Panics
    /// If the count would pass `i32::MAX`.
    #[inline]
    #[track_caller]
    pub fn add(&self, count: u32) {
        let raised = self.state.fetch_update(Relaxed, Relaxed, |state| {
            (state as i32).checked_add_unsigned(count)?;
            let new_use = if state as u32 == 0 { USE } else { 0 };
            Some(state.wrapping_add(new_use + u64::from(count)))
        });
        assert!(raised.is_ok(), "a WaitGroup's count is too large");
    }

    /// Lowers the count by one.
    ///
    /// # Panics
    /// If the count is zero.
    #[inline]
    #[track_caller]
    pub fn done(&self) {
        let before = self.state.fetch_sub(1, Release) as i32;
        if before <= 1 {
            self.reach_zero(before);
        }
    }

    #[cold]
    #[track_caller]
    fn reach_zero(&self, before: i32) {
        if before < 1 {
            self.state.fetch_add(1, Relaxed);
            panic!("WaitGroup::done was called more often than the count allows");
        }
        self.emptied.wake_all();
    }

    /// Raises the count by one until the result is dropped, as it is when its goroutine panics.
    #[track_caller]
    pub fn member(self: &Arc<Self>) -> Member {
        self.add(1);
        Member(Arc::clone(self))
    }

    /// Waits until the count has been zero at some time since this call.
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = ()> {
        let this_use = self.state.load(Relaxed) / USE;
        self.emptied.until(Location::caller(), move || {
            let state = self.state.load(Acquire);
            (state as u32 == 0 || state / USE != this_use).then_some(())
        })
    }
}

impl Default for WaitGroup {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for WaitGroup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = self.state.load(Relaxed) as i32;
        f.debug_tuple("WaitGroup").field(&count).finish()
    }
}

/// One unit of a [`WaitGroup`]'s count, which is done when this is dropped.
#[derive(Debug)]
#[must_use = "the work counts as done at once if this is not kept"]
pub struct Member(Arc<WaitGroup>);

impl Drop for Member {
    fn drop(&mut self) {
        self.0.done();
    }
}
