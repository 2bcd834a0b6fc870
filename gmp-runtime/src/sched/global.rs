//! The global run queue: what overflows a ring, and what threads without a P make runnable.

use super::Scheduler;
use super::backlog::Backlog;
use super::queue::{HALF, Owner};
use crate::atomic::Ordering::Relaxed;
use crate::atomic::{AtomicU32, Published};
use crate::goroutine::G;
use std::collections::vec_deque::{Drain, VecDeque};

#[derive(Default)]
pub(super) struct Queue {
    pub(super) gs: VecDeque<&'static G>,
    /// How many goroutines have joined `gs` since a P last filled the backlog.
    pub(super) arrivals: usize,
    pub(super) backlog: Backlog,
    /// Counts the starts and ends of runtimes on this scheduler. It is odd while a runtime takes
    /// new goroutines.
    epoch: u64,
}

impl Queue {
    pub(super) fn lists(&mut self) -> [&mut VecDeque<&'static G>; 3] {
        [&mut self.gs, &mut self.backlog.gs, &mut self.backlog.spent]
    }

    pub(super) fn open(&mut self) {
        self.epoch += 1;
    }

    pub(super) fn close(&mut self) {
        self.epoch += 1;
    }
}

impl Scheduler {
    /// The published length, which also counts the backlog, and the Gs that wait for a P on their
    /// own thread.
    #[inline(always)]
    pub(super) fn global_len(&self) -> &AtomicU32 {
        self.record.global_runqueue.view()
    }

    /// Whether anything but the backlog waits. The answer may be wrong while the holder of a P
    /// changes the backlog, but that M looks here again before it sleeps, and sysmon is awake
    /// meanwhile.
    #[inline(always)]
    pub(super) fn has_global_work(&self) -> bool {
        let len = self.global_len().load(Relaxed);
        len != 0 && len > self.backlog.len.load(Relaxed)
    }

    /// Tells this runtime from the others that have had its scheduler.
    pub(crate) fn epoch(&self) -> u64 {
        self.global.lock().epoch
    }

    pub(super) fn push_global(&self, gs: &[&'static G]) {
        let mut queue = self.global.lock();
        queue.gs.extend(gs);
        queue.arrivals += gs.len();
        self.global_len().fetch_add(gs.len() as u32, Relaxed);
    }

    /// Queues a new goroutine after calling `admit`, unless the runtime is not the one of `epoch`
    /// or has shut down.
    pub(super) fn admit_global(
        &self,
        epoch: Option<u64>,
        g: &'static G,
        admit: impl FnOnce(),
    ) -> bool {
        let mut queue = self.global.lock();
        let open = queue.epoch % 2 == 1 && epoch.is_none_or(|epoch| epoch == queue.epoch);
        if open {
            admit();
            queue.gs.push_back(g);
            queue.arrivals += 1;
            self.global_len().fetch_add(1, Relaxed);
        }
        open
    }

    pub(super) fn pop_global(&self) -> Option<&'static G> {
        let g = self.global.lock().gs.pop_front()?;
        self.global_len().fetch_sub(1, Relaxed);
        Some(g)
    }

    /// Moves one P's share to a ring that is at most half full.
    pub(super) fn move_global_share(&self, ring: Owner<'_>) {
        self.with_global_share(|share| ring.extend(share));
    }

    /// Returns the first of one P's share, and moves the rest to a ring that is at most half full.
    pub(super) fn pop_global_share(&self, ring: Owner<'_>) -> Option<&'static G> {
        self.with_global_share(|mut share| {
            let first = share.next()?;
            ring.extend(share);
            Some(first)
        })
    }

    fn with_global_share<R>(&self, take: impl FnOnce(Drain<'_, &'static G>) -> R) -> R {
        let mut queue = self.global.lock();
        let len = queue.gs.len();
        let share = (len / self.maxprocs() + 1).min(len).min(HALF as usize);
        self.global_len().fetch_sub(share as u32, Relaxed);
        take(queue.gs.drain(..share))
    }
}
