//! The backlog: goroutines that are queued behind ones that keep their threads.
//!
//! Where one goroutine after another has to be parted from its P, the rest of the queue is likely
//! to be of the same kind, and whatever a timer, a socket or a channel wakes would wait for them
//! all. So the next holder of a taken P *sets aside* what was already queued at the taking before.
//! A P turns to the backlog when it has nothing else, and at checkpoints, so that it cannot starve.
//!
//! It is served from one end until a P is taken, and then from the other: a short goroutine that
//! was set aside by mischance is near the new end. sysmon may close it for a while; see `growth`.

use super::find::Found;
use super::held::Held;
use super::queue::HALF;
use super::{M, P, Scheduler};
use crate::atomic::Ordering::Relaxed;
use crate::atomic::lock;
use crate::goroutine::G;
use gmp_abi::Source;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// A share grows by one for every so many goroutines served since a P was taken.
const SERVED_PER_STEP: usize = 16;

/// It lives under the global queue's lock.
#[derive(Default)]
pub(super) struct Backlog {
    pub(super) gs: VecDeque<&'static G>,
    newest_first: bool,
    /// How many have left since a P was taken.
    served: usize,
}

/// What is read without the lock.
#[derive(Default)]
pub(super) struct Status {
    pub(super) len: AtomicU32,
    pub(super) closed: AtomicBool,
    /// Whether no goroutine has left since it was opened.
    pub(super) awaits_turn: AtomicBool,
}

impl Scheduler {
    /// Whether a P may take anything from the backlog.
    #[inline]
    pub(super) fn has_open_backlog(&self) -> bool {
        self.backlog.len.load(Relaxed) != 0 && !self.backlog.closed.load(Relaxed)
    }

    /// Passes the next goroutines of the backlog to `take`: at most `room`, and only one while Ps
    /// are being taken.
    pub(super) fn drain_backlog(&self, room: usize, mut take: impl FnMut(&'static G)) {
        let backlog = &mut lock(&self.global).backlog;
        let share = backlog.served / SERVED_PER_STEP + 1;
        let share = share.min(room).min(backlog.gs.len());
        backlog.served += share;
        self.backlog.awaits_turn.store(false, Relaxed);
        self.backlog.len.fetch_sub(share as u32, Relaxed);
        self.global_len().fetch_sub(share as u32, Relaxed);
        let rest = backlog.gs.len() - share;
        match backlog.newest_first {
            true => backlog.gs.drain(rest..).rev().for_each(&mut take),
            false => backlog.gs.drain(..share).for_each(&mut take),
        }
    }
}

impl Held {
    /// Moves to the backlog what has been in the ring or the global queue since the P was taken
    /// the time before, and the rings of Ps whose goroutines have spent their slices.
    #[cold]
    pub(super) fn set_aside(self) {
        let (scheduler, ring) = (self.scheduler(), &self.p.queue);
        let since = ring
            .tail()
            .wrapping_sub(self.p.set_aside_at.replace(ring.tail()));
        let old_in_ring = ring.ring_len().saturating_sub(since);
        let is_stuck = |p: &&P| p.holder().is_some_and(M::slice_is_spent);
        let stuck = scheduler
            .ps()
            .filter(is_stuck)
            .map(|p| (&p.queue, p.queue.ring_len()));
        let global = &mut *lock(&scheduler.global);
        let arrivals = std::mem::take(&mut global.arrivals);
        let old_in_global = global.gs.len().saturating_sub(arrivals);
        let backlog = &mut global.backlog;
        if std::mem::take(&mut backlog.served) != 0 {
            backlog.newest_first ^= true;
        }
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

    /// Moves a share of the backlog to the end of the ring, if it is open.
    pub(super) fn admit_backlog(self) {
        let scheduler = self.scheduler();
        if scheduler.has_open_backlog() && self.p.queue.ring_len() <= HALF {
            scheduler.drain_backlog(HALF as usize, |g| self.queue().extend([g].into_iter()));
        }
    }

    /// The next goroutine of the backlog, for a P that has no other.
    pub(super) fn pop_backlog(self) -> Option<Found> {
        self.admit_backlog();
        let g = self.queue().pop()?;
        self.p.served_backlog.set(true);
        Some((g, Source::Global))
    }
}
