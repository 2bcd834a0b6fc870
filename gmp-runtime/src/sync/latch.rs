//! The lock inside every primitive, held for a few instructions at a time.
//!
//! Taking it is one exchange and leaving it is a plain store, so nobody is told that it is free. A
//! contender spins, then yields its core, then naps, which lets a holder that lost its core run
//! again. A holder needs no P. It never holds a second latch, and never wakes or drops a waker or
//! a user's value, since those may run code that comes back for the same latch.
//!
//! The lock's byte doubles as a *hint*: a few bits about the contents that can be read without
//! taking it. A set bit means "perhaps" and a clear bit means "no".

use crate::atomic::{AtomicU8, UnsafeCell};
use crate::lock::{Rank, order};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const HELD: u8 = u8::MAX;
const NO_HINT: u8 = HELD >> 1;

/// The byte follows the contents, whose last field should be the one that is written most.
#[repr(C)]
pub(crate) struct Latch<T> {
    contents: UnsafeCell<T>,
    byte: AtomicU8,
    /// Loom cannot finish exploring a spin loop, so there a contender blocks on this instead.
    #[cfg(loom)]
    gate: loom::sync::Mutex<()>,
}

// SAFETY: only the one holder reaches the contents.
unsafe impl<T: Send> Sync for Latch<T> {}

impl<T> Latch<T> {
    const_unless_loom! {
        pub(crate) fn new(contents: T) -> Self {
            Self {
                byte: AtomicU8::new(NO_HINT),
                contents: UnsafeCell::new(contents),
                #[cfg(loom)]
                gate: loom::sync::Mutex::new(()),
            }
        }
    }

    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub(crate) fn lock(&self) -> LatchGuard<'_, T> {
        let _rank = order::Check::new(Rank::Leaf).enter();
        #[cfg(loom)]
        let _gate = self.gate.lock().unwrap();
        if self.byte.swap(HELD, Acquire) == HELD {
            contend(&self.byte);
        }
        LatchGuard {
            latch: self,
            hint: NO_HINT,
            _rank,
            #[cfg(loom)]
            _gate,
        }
    }

    /// The hint that the last holder left. Every bit is set if it left none, or has not left.
    #[inline]
    pub(crate) fn hint(&self) -> u8 {
        self.byte.load(Relaxed)
    }
}

#[cold]
fn contend(byte: &AtomicU8) {
    for round in 0.. {
        back_off(round);
        if byte.load(Relaxed) != HELD && byte.swap(HELD, Acquire) != HELD {
            return;
        }
    }
}

/// The pauses are long next to a critical section. Each look takes the cache line from the
/// holder, which gets more done if it is left alone for a run of operations.
fn back_off(round: u64) {
    match round {
        0..12 => (0..32 << round.min(3)).for_each(|_| std::hint::spin_loop()),
        12..20 => std::thread::yield_now(),
        _ => std::thread::sleep(std::time::Duration::from_micros(50)),
    }
}

pub(crate) struct LatchGuard<'a, T> {
    latch: &'a Latch<T>,
    hint: u8,
    _rank: order::Entered,
    #[cfg(loom)]
    _gate: loom::sync::MutexGuard<'a, ()>,
}

impl<T> LatchGuard<'_, T> {
    /// Unlocks, leaving `hint`, whose top bit must be clear.
    #[inline]
    pub(crate) fn unlock_with(mut self, hint: u8) {
        debug_assert!(hint <= NO_HINT);
        self.hint = hint;
    }
}

impl<T> Drop for LatchGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.latch.byte.store(self.hint, Release);
    }
}

impl<T> Deref for LatchGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the latch is held.
        self.latch.contents.with(|contents| unsafe { &*contents })
    }
}

impl<T> DerefMut for LatchGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the latch is held, and this guard is borrowed exclusively.
        self.latch
            .contents
            .with_mut(|contents| unsafe { &mut *contents })
    }
}
