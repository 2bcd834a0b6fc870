//! Giving back the room that a burst of goroutines took in the global queue and in the timers.

use super::Scheduler;
use std::collections::VecDeque;

/// A queue keeps room for this many.
const KEPT: usize = 4096;

fn is_oversized<T>(queue: &VecDeque<T>) -> bool {
    queue.capacity() > 2 * KEPT && queue.len() < KEPT
}

impl Scheduler {
    /// Whether [`Self::shrink`] would free anything.
    pub(crate) fn is_oversized(&self) -> bool {
        let queues = self
            .global
            .lock()
            .lists()
            .iter()
            .any(|list| is_oversized(list));
        queues || self.ps().any(|p| p.timers.is_oversized())
    }

    /// Frees the room. This may call wakers, and holds no lock while memory is freed.
    pub(crate) fn shrink(&self) {
        self.shrink_queues();
        self.ps().for_each(|p| p.timers.shrink());
    }

    /// Wakes every sleeping M, so that each trims its own part of the heap and sleeps again.
    pub(crate) fn wake_sleepers(&self) {
        let mut idle = self.lock_idle();
        idle.ms.clone().into_iter().for_each(|m| idle.wake(m));
    }

    pub(super) fn shrink_queues(&self) {
        let mut global = self.global.lock();
        let large = global.lists().map(|queue| {
            is_oversized(queue).then(|| {
                let small = queue.iter().copied().collect();
                std::mem::replace(queue, small)
            })
        });
        drop(global);
        for mut list in large.into_iter().flatten() {
            list.clear();
            crate::reclaim::drop_large_vec(list.into());
        }
    }
}
