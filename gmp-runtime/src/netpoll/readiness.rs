//! What is known about one socket: whether each direction may be ready, and who waits for it.
//!
//! A direction starts ready. It is cleared when a call would block, unless an event has come since
//! the caller saw it ready. These records are reused and never freed, so an event for a socket that
//! has been closed at worst makes another try a call in vain.

use super::waiters::{Key, Waiters};
use crate::goroutine::waker::wake_contained;
use crate::lock::{Lock, Rank};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::Waker;

/// Bit 0 of a direction's word. The other bits count events.
const READY: u32 = 1;
const EVENT: u32 = 2;

process_static! {
    static REGISTRY: Lock<Registry> = Lock::new(Rank::Leaf, Registry::EMPTY);
}

struct Registry {
    all: Vec<&'static Readiness>,
    unused: Vec<&'static Readiness>,
}

impl Registry {
    const EMPTY: Self = Self {
        all: Vec::new(),
        unused: Vec::new(),
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// Proof that a direction was seen ready, with which to clear it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ready {
    direction: Direction,
    word: u32,
}

#[derive(Default)]
#[repr(align(64))]
pub(super) struct Readiness([Side; 2]);

struct Side {
    word: AtomicU32,
    waiters: Lock<Waiters>,
}

impl Default for Side {
    fn default() -> Self {
        Self {
            word: AtomicU32::new(0),
            waiters: Lock::new(Rank::Leaf, Waiters::default()),
        }
    }
}

/// A waiter's place among those for one direction of a socket.
pub(crate) struct WaitSlot {
    pub(super) direction: Direction,
    /// Whether this slot is dropped with the wait.
    of_future: bool,
    /// Where a future has left its waker.
    taken: Option<(&'static Side, u64)>,
}

impl WaitSlot {
    /// For a future to keep. Dropping it removes the future's waker.
    #[inline]
    pub(crate) fn of_future(direction: Direction) -> Self {
        Self {
            direction,
            of_future: true,
            taken: None,
        }
    }

    /// For one call of a trait's method, whose waker stays afterwards.
    #[inline]
    pub(crate) fn of_task(direction: Direction) -> Self {
        Self {
            direction,
            of_future: false,
            taken: None,
        }
    }
}

impl Drop for WaitSlot {
    #[inline]
    fn drop(&mut self) {
        if let Some((side, arrival)) = self.taken {
            let own = side.waiters.lock().remove(Key::Future(arrival));
            drop(own);
        }
    }
}

impl Readiness {
    pub(super) fn claim() -> &'static Self {
        let mut registry = REGISTRY.lock();
        let readiness = registry.unused.pop().unwrap_or_else(|| {
            let new: &Self = Box::leak(Box::default());
            registry.all.push(new);
            new
        });
        for side in &readiness.0 {
            side.word.swap(READY, AcqRel);
        }
        readiness
    }

    pub(super) fn release(&'static self) {
        for side in &self.0 {
            let waiters = side.waiters.lock().reset();
            drop(waiters);
        }
        REGISTRY.lock().unused.push(self);
    }

    /// Every record in the process.
    pub(super) fn all() -> Vec<&'static Self> {
        REGISTRY.lock().all.clone()
    }

    #[inline]
    pub(super) fn check(&self, direction: Direction) -> Option<Ready> {
        let word = self.0[direction as usize].word.load(Acquire);
        (word & READY != 0).then_some(Ready { direction, word })
    }

    /// Has `waker` woken at the next event, unless one has just come.
    pub(super) fn wait(&'static self, slot: &mut WaitSlot, waker: &Waker) -> Option<Ready> {
        let (side, waker) = (&self.0[slot.direction as usize], waker.clone());
        let mut waiters = side.waiters.lock();
        if let Some(ready) = self.check(slot.direction) {
            return Some(ready);
        }
        let key = match slot.of_future {
            true => Key::Future(slot.taken.get_or_insert_with(|| (side, waiters.arrive())).1),
            false => Key::Task(
                waker.data().addr(),
                std::ptr::from_ref(waker.vtable()).addr(),
            ),
        };
        let (old, surplus) = (waiters.set(key, waker), waiters.take_surplus());
        drop((waiters, old));
        surplus.into_values().for_each(wake_contained);
        None
    }

    #[inline]
    pub(super) fn clear(&self, Ready { direction, word }: Ready) {
        let side = &self.0[direction as usize];
        side.word
            .compare_exchange(word, word & !READY, AcqRel, Acquire)
            .ok();
    }

    pub(super) fn signal(&self, direction: Direction, wake: &mut impl FnMut(Waker)) {
        let side = &self.0[direction as usize];
        let old = side
            .word
            .update(AcqRel, Acquire, |word| word.wrapping_add(EVENT) | READY);
        // Nobody starts to wait while it is ready.
        if old & READY == 0 {
            let wakers = side.waiters.lock().take_all();
            wakers.for_each(wake);
        }
    }
}
