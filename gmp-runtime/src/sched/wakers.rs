//! Wakers that are not a goroutine's own, such as those of `FuturesUnordered`.
//!
//! They are user code, and may compute or block. So when a timer or a socket is ready they are
//! queued on the P, and each is called as a goroutine would be: outside a section, where sysmon
//! can take the P. Its next holder then calls the rest.

use super::held::Held;
use crate::atomic::Ordering::Relaxed;
use crate::goroutine::waker;
use crate::lock::{Lock, Rank};
use gmp_abi::MState;
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::task::Waker;

/// The room that an empty queue keeps.
const KEPT: usize = 256;

/// The wakers that a P has yet to call. Only the P's holder changes the queue.
pub(super) struct Wakers {
    any: AtomicBool,
    queue: Lock<VecDeque<Waker>>,
}

impl Wakers {
    pub(super) fn new() -> Self {
        Self {
            any: AtomicBool::new(false),
            queue: Lock::new(Rank::Leaf, VecDeque::new()),
        }
    }

    #[inline]
    pub(super) fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    pub(super) fn push(&self, waker: Waker) {
        self.queue.lock().push_back(waker);
        self.any.store(true, Relaxed);
    }

    pub(super) fn pop(&self) -> Option<Waker> {
        if !self.any() {
            return None;
        }
        let mut queue = self.queue.lock();
        let waker = queue.pop_front();
        if queue.is_empty() {
            self.any.store(false, Relaxed);
            queue.shrink_to(KEPT);
        }
        waker
    }
}

impl Held {
    /// Calls the P's wakers. None if the P was taken meanwhile. The M is not spinning.
    pub(super) fn call_wakers(self) -> Option<()> {
        while let Some(waker) = self.p.wakers.pop() {
            self.renew_slice();
            self.m.lease.leave();
            waker::wake_contained(waker);
            if self.m.enter().is_none() {
                self.m.reattach(MState::Other);
                return None;
            }
        }
        Some(())
    }
}
