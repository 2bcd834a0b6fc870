//! The runtime's own mutex. Each has a [`Rank`], and debug builds check the order of the ranks.

pub(crate) mod order;

pub(crate) use order::Rank;

use crate::atomic::{Mutex, MutexGuard};
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;

/// A mutex under which no user code runs, so it has no use for poison.
pub(crate) struct Lock<T> {
    mutex: Mutex<T>,
    rank: order::Check,
}

pub(crate) struct Guard<'a, T> {
    guard: MutexGuard<'a, T>,
    _rank: order::Entered,
}

impl<T> Lock<T> {
    const_unless_loom! {
        pub(crate) fn new(rank: Rank, value: T) -> Self {
            Self {
                mutex: Mutex::new(value),
                rank: order::Check::new(rank),
            }
        }
    }

    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        // The check comes first, so that a wrong order panics where it could have deadlocked.
        let _rank = self.rank.enter();
        let guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        Guard { guard, _rank }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
