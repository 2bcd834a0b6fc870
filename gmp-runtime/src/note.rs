//! Go's `note`: a futex word on which one thread sleeps and any thread wakes it.

use crate::atomic::Ordering::{AcqRel, Acquire};
use crate::atomic::Published;
use std::sync::atomic::AtomicU32;

const CLEAR: u32 = 0;
const WOKEN: u32 = 1;
const ASLEEP: u32 = 2;

/// A wake-up that comes before the sleep is kept for it.
#[derive(Clone, Copy)]
pub(crate) struct Note<'a>(pub(crate) &'a AtomicU32);

impl Note<'_> {
    pub(crate) fn wake(self) {
        if self.0.view().swap(WOKEN, AcqRel) == ASLEEP {
            futex::wake(self.0);
        }
    }

    /// Sleeps until a wake-up or `deadline`, and now and then for less.
    pub(crate) fn sleep_until(self, deadline: u64) {
        let word = self.0.view();
        if word
            .compare_exchange(CLEAR, ASLEEP, Acquire, Acquire)
            .is_ok()
        {
            futex::wait(self.0, deadline);
        }
        word.swap(CLEAR, AcqRel);
    }

    /// Pauses a loop that polls for something of which no wake-up tells.
    pub(crate) fn nap(self, nanos: u64) {
        match cfg!(loom) {
            true => crate::atomic::yield_now(),
            false => self.sleep_until(crate::clock::now() + nanos),
        }
    }
}

#[cfg(not(loom))]
mod futex {
    use rustix::thread::futex::{self, Flags};
    use std::sync::atomic::AtomicU32;

    pub(super) fn wait(word: &AtomicU32, deadline: u64) {
        let timeout = crate::clock::timeout(deadline);
        // The errors say that the word had changed, a signal came or the time ran out.
        futex::wait(word, Flags::PRIVATE, super::ASLEEP, timeout.as_ref()).ok();
    }

    pub(super) fn wake(word: &AtomicU32) {
        futex::wake(word, Flags::PRIVATE, 1).ok();
    }
}

/// A futex that never times out, so that a lost wake-up is a deadlock.
#[cfg(loom)]
mod futex {
    use crate::atomic::{Ordering::Relaxed, Published};
    use std::collections::HashMap;
    use std::sync::{Mutex, atomic::AtomicU32};

    loom::lazy_static! {
        static ref SLEEPERS: Mutex<HashMap<usize, loom::thread::Thread>> = Default::default();
    }

    pub(super) fn wait(word: &AtomicU32, _deadline: u64) {
        let (address, this) = (word.as_ptr().addr(), loom::thread::current());
        SLEEPERS.lock().expect("unpoisoned").insert(address, this);
        while word.view().fetch_add(0, Relaxed) == super::ASLEEP {
            loom::thread::park();
        }
        SLEEPERS.lock().expect("unpoisoned").remove(&address);
    }

    pub(super) fn wake(word: &AtomicU32) {
        let address = word.as_ptr().addr();
        let sleeper = SLEEPERS.lock().expect("unpoisoned").remove(&address);
        sleeper.inspect(|thread| thread.unpark());
    }
}
