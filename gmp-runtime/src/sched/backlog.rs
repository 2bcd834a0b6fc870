//! The backlog: a queue for goroutines that are likely to keep their threads.
//!
//! When sysmon has to take a P from one goroutine after another, the rest of that P's queue is
//! likely to be of the same kind. A goroutine that a timer, a socket or a channel wakes would wait
//! for them all. So the next holder of a taken P moves to the backlog every goroutine that was
//! already queued when the P was taken the time before. A P serves the backlog when it has nothing
//! else to run, and at checkpoints, so the backlog cannot starve.
//!
//! The backlog has two lists, which take turns:
//! - `gs` holds the goroutines that were moved. It is served from one end until a goroutine runs
//!   for long, and then from the other end. So a short goroutine that was moved by mischance, and
//!   is near the new end, does not wait for all the rest.
//! - `spent` holds goroutines that yield only when their slice is spent. It is served in order.
//!
//! sysmon may close the backlog for a while; see `growth`.

use super::find::Found;
use super::held::Held;
use super::queue::HALF;
use super::{P, Scheduler, SharedM};
use crate::atomic::AtomicU32;
use crate::atomic::Ordering::Relaxed;
use crate::goroutine::G;
use gmp_abi::Source;
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;

/// A share grows by one for every so many goroutines served since the last long run.
const SERVED_PER_STEP: usize = 16;

/// A spent slice moves the queue to the backlog only if the queue is this long. A shorter one is
/// soon over, whatever is in it.
const LONG_QUEUE: usize = 8;

/// The backlog's lists, under the global queue's lock.
#[derive(Default)]
pub(super) struct Backlog {
    pub(super) gs: VecDeque<&'static G>,
    newest_first: bool,
    /// The goroutines that have spent their slices, and whether one of them goes next.
    pub(super) spent: VecDeque<&'static G>,
    spent_first: bool,
    /// How many goroutines have left the backlog since the last long run.
    served: usize,
}

impl Backlog {
    fn pop(&mut self) -> Option<&'static G> {
        self.spent_first ^= true;
        let g = if self.gs.is_empty() || (self.spent_first && !self.spent.is_empty()) {
            self.spent.pop_front()
        } else if self.newest_first {
            self.gs.pop_back()
        } else {
            self.gs.pop_front()
        };
        self.served += usize::from(g.is_some());
        g
    }

    pub(super) fn record_long_run(&mut self) {
        // While the two lists alternate, only a long run from `gs` changes the end that `gs` is
        // served from.
        if std::mem::take(&mut self.served) != 0 && (self.spent.is_empty() || !self.spent_first) {
            self.newest_first ^= true;
        }
    }
}

/// What is known of the backlog without the global queue's lock.
#[derive(Default)]
pub(super) struct Summary {
    pub(super) len: AtomicU32,
    pub(super) closed: AtomicBool,
    /// Whether no goroutine has left the backlog since sysmon opened it.
    pub(super) awaits_turn: AtomicBool,
}

impl Scheduler {
    /// Whether a P may take anything from the backlog.
    #[inline]
    pub(super) fn has_open_backlog(&self) -> bool {
        self.backlog.len.load(Relaxed) != 0 && !self.backlog.closed.load(Relaxed)
    }

    /// Passes the next goroutines of the backlog to `take`: at most `room`, and only one soon
    /// after a long run.
    pub(super) fn drain_backlog(&self, room: usize, take: impl FnMut(&'static G)) {
        let backlog = &mut self.global.lock().backlog;
        let share = backlog.served / SERVED_PER_STEP + 1;
        let share = share.min(room).min(backlog.gs.len() + backlog.spent.len());
        self.backlog.awaits_turn.store(false, Relaxed);
        self.backlog.len.fetch_sub(share as u32, Relaxed);
        self.global_len().fetch_sub(share as u32, Relaxed);
        (0..share).map_while(|_| backlog.pop()).for_each(take);
    }
}

impl Held {
    /// Moves to the backlog the goroutines that have been in the ring or the global queue since
    /// this P was taken the time before. The rings of Ps whose running goroutines have spent their
    /// slices go too.
    #[cold]
    pub(super) fn fill_backlog(self) {
        let (scheduler, ring) = (self.scheduler(), &self.p.queue);
        let since = ring
            .tail()
            .wrapping_sub(self.local().tail_at_last_take.replace(ring.tail()));
        let old_in_ring = ring.ring_len().saturating_sub(since);
        let is_stuck = |p: &&P| p.holder().is_some_and(SharedM::slice_is_spent);
        let stuck = scheduler
            .ps()
            .filter(is_stuck)
            .map(|p| (&p.queue, p.queue.ring_len()));
        let global = &mut *scheduler.global.lock();
        let arrivals = std::mem::take(&mut global.arrivals);
        let old_in_global = global.gs.len().saturating_sub(arrivals);
        let backlog = &mut global.backlog;
        backlog.record_long_run();
        let before = backlog.gs.len();
        backlog.gs.extend(global.gs.drain(..old_in_global));
        for (ring, count) in stuck.chain([(ring, old_in_ring)]) {
            backlog.gs.extend((0..count).map_while(|_| ring.pop()));
        }
        let added = backlog.gs.len() - before;
        let from_rings = added - old_in_global;
        scheduler.global_len().fetch_add(from_rings as u32, Relaxed);
        scheduler.backlog.len.fetch_add(added as u32, Relaxed);
    }

    /// Queues a goroutine that was made to yield because its slice was spent.
    #[cold]
    pub(super) fn put_spent(self, g: &'static G) {
        let scheduler = self.scheduler();
        if self.p.queue.is_empty() && scheduler.global_len().load(Relaxed) == 0 {
            return self.put_last(g);
        }
        let mut global = scheduler.global.lock();
        if self.p.queue.ring_len() as usize + global.gs.len() >= LONG_QUEUE {
            self.p.wants_backlog.store(true, Relaxed);
        }
        global.backlog.record_long_run();
        global.backlog.spent.push_back(g);
        scheduler.global_len().fetch_add(1, Relaxed);
        scheduler.backlog.len.fetch_add(1, Relaxed);
    }

    /// Moves a share of the backlog to the end of the ring, if the backlog is open and the last
    /// share has left the ring.
    pub(super) fn admit_backlog(self) {
        let scheduler = self.scheduler();
        let (ring, last) = (&self.p.queue, &self.local().tail_at_last_share);
        if scheduler.has_open_backlog() && ring.ring_len() <= ring.tail().wrapping_sub(last.get()) {
            // A full ring spills into the global queue, so this cannot be done under its lock.
            let mut share = Vec::new();
            scheduler.drain_backlog(HALF as usize, |g| share.push(g));
            share.into_iter().for_each(|g| self.put_last(g));
            last.set(ring.tail());
        }
    }

    /// The next goroutine of the backlog, for a P that has no other.
    pub(super) fn pop_backlog(self) -> Option<Found> {
        self.admit_backlog();
        let g = self.queue().pop()?;
        self.local().served_backlog.set(true);
        Some((g, Source::Global))
    }
}
