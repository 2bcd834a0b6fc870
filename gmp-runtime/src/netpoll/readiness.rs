//! What is known about one socket: whether each direction may be ready, and who waits for it.
//!
//! A direction starts ready. It is cleared when a call would block, unless an event has come since
//! the caller saw it ready. These records are reused and never freed, so an event for a socket that
//! has been closed at worst makes another try a call in vain.

use crate::goroutine::waker::Token;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

/// Bit 0 of a direction's word. The other bits count events.
const READY: u32 = 1;
const EVENT: u32 = 2;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    all: Vec::new(),
    unused: Vec::new(),
});

struct Registry {
    all: Vec<&'static Readiness>,
    unused: Vec<&'static Readiness>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

#[derive(Default)]
struct Side {
    word: AtomicU32,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    first: Option<Waker>,
    rest: Vec<Waker>,
}

impl Waiters {
    /// Adds a waker, and returns those that turn out to be needless, to drop after the lock.
    fn add(&mut self, waker: Waker) -> Vec<Waker> {
        match &self.first {
            None => self.first = Some(waker),
            Some(first) if first.will_wake(&waker) => return vec![waker],
            Some(_) => self.rest.push(waker),
        }
        if self.rest.len() < self.rest.capacity() {
            return Vec::new();
        }
        // Waits that are given up leave their wakers behind. Weed before the list grows.
        let mut seen = std::collections::HashSet::new();
        let needless = |waker: &mut Waker| {
            Token::of(waker).is_some_and(|token| !token.matches(token.g().state()))
                || !seen.insert((waker.data(), std::ptr::from_ref(waker.vtable())))
        };
        let needless = self.rest.extract_if(.., needless).collect();
        self.rest.reserve(self.rest.len());
        needless
    }
}

impl Readiness {
    pub(super) fn claim() -> &'static Self {
        let mut registry = lock(&REGISTRY);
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
            let waiters = std::mem::take(&mut *lock(&side.waiters));
            drop(waiters);
        }
        lock(&REGISTRY).unused.push(self);
    }

    /// Every record in the process.
    pub(super) fn all() -> Vec<&'static Self> {
        lock(&REGISTRY).all.clone()
    }

    #[inline]
    pub(super) fn check(&self, direction: Direction) -> Option<Ready> {
        let word = self.0[direction as usize].word.load(Acquire);
        (word & READY != 0).then_some(Ready { direction, word })
    }

    /// Has `waker` woken at the next event, unless one has just come.
    pub(super) fn wait(&self, direction: Direction, waker: &Waker) -> Option<Ready> {
        let waker = waker.clone();
        let mut waiters = lock(&self.0[direction as usize].waiters);
        let ready = self.check(direction);
        let _needless = ready.is_none().then(|| waiters.add(waker));
        drop(waiters);
        ready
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
            let Waiters { first, rest } = std::mem::take(&mut *lock(&side.waiters));
            first.into_iter().chain(rest).for_each(wake);
        }
    }
}
