//! Giving back the room that a burst of goroutines took in the global queue and in the timers.

use super::Scheduler;
use crate::atomic::lock;
use std::collections::VecDeque;

/// A queue keeps room for this many.
const KEPT: usize = 4096;

fn is_oversized<T>(queue: &VecDeque<T>) -> bool {
    queue.capacity() > 2 * KEPT && queue.len() < KEPT
}

impl Scheduler {
    /// Whether [`Self::shrink`] would free anything.
    pub(crate) fn is_oversized(&self) -> bool {
        let global = lock(&self.global);
        let queues = is_oversized(&global.gs) || is_oversized(&global.backlog.gs);
        drop(global);
        queues || self.ps().any(|p| p.timers.is_oversized())
    }

    /// It may call wakers, and holds no lock while memory is freed.
    pub(crate) fn shrink(&self) {
        self.shrink_queues();
        self.ps().for_each(|p| p.timers.shrink());
    }

    pub(super) fn shrink_queues(&self) {
        let mut guard = lock(&self.global);
        let global = &mut *guard;
        let _large = [&mut global.gs, &mut global.backlog.gs].map(|queue| {
            is_oversized(queue).then(|| {
                let small = queue.iter().copied().collect();
                std::mem::replace(queue, small)
            })
        });
        drop(guard);
    }
}
