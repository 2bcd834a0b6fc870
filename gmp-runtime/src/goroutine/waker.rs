//! A goroutine's waker is a slot and a generation in one word. It owns nothing, so cloning and
//! dropping it do nothing, and once the goroutine has ended it matches no G.

use super::{G, State, body, slab};
use crate::sched::{self, M};
use gmp_abi::GStatus;
use std::mem::ManuallyDrop;
use std::task::{RawWaker, RawWakerVTable, Waker};

static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| {});

/// Names one goroutine for ever.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Token(u64);

impl Token {
    /// Names no goroutine: the first line of a slab is not a G.
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub(crate) fn new(g: &G, state: State) -> Self {
        Self(u64::from(state.generation()) << 32 | u64::from(g.slot.get()))
    }

    /// The goroutine that `waker` wakes, if it is one of ours.
    #[inline]
    pub(crate) fn of(waker: &Waker) -> Option<Self> {
        std::ptr::eq(waker.vtable(), &VTABLE).then(|| Self(waker.data().addr() as u64))
    }

    #[inline(always)]
    pub(crate) fn waker(self) -> ManuallyDrop<Waker> {
        let data = std::ptr::without_provenance(self.0 as usize);
        // SAFETY: the vtable's functions take any token, on any thread, any number of times.
        ManuallyDrop::new(unsafe { Waker::new(data, &VTABLE) })
    }

    #[inline(always)]
    pub(crate) fn g(self) -> &'static G {
        slab::lookup(self.0 as u32)
    }

    #[inline(always)]
    pub(crate) fn matches(self, state: State) -> bool {
        state.generation() == (self.0 >> 32) as u32
    }

    /// Wakes the goroutine. If it is parked, `unpark` tries to make it runnable and says whether
    /// it did; if it is on its way or running, it will be polled once more.
    #[inline(always)]
    pub(crate) fn wake_with(self, mut unpark: impl FnMut(&'static G, State) -> bool) {
        let g = self.g();
        let notify = |state: State| {
            let awake = self.matches(state) && !state.is(GStatus::Waiting);
            awake.then(|| state.with(State::NOTIFIED))
        };
        while let Err(state) = g.update(notify) {
            if !self.matches(state) || unpark(g, state) {
                return;
            }
        }
    }
}

fn clone(data: *const ()) -> RawWaker {
    RawWaker::new(data, &VTABLE)
}

fn wake(data: *const ()) {
    let token = Token(data.addr() as u64);
    match M::current() {
        Some(m) if m.token.get() == token => m.woken.set(true),
        m => sched::wake(m, token),
    }
}

/// Wakes any waker from the runtime's own code, through which no panic may unwind.
pub(crate) fn wake_contained(waker: Waker) {
    body::contain(|| waker.wake());
}
