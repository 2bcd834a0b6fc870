//! A P's run queue: a ring of 256, and `runnext` in front of it.
//!
//! Only the P's holder adds, at `tail`. Anyone removes, by reading slots and then moving `head`
//! past them with a compare-and-swap; if that fails, what was read is discarded. The swap releases,
//! so the holder overwrites a slot only after its reader is done. Only the holder fills `runnext`.

use crate::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::atomic::{AtomicU64, Published};
use crate::goroutine::G;
use crate::publish::address;
use gmp_abi::PRecord;

pub(super) const CAPACITY: u32 = if cfg!(loom) { 4 } else { gmp_abi::RING };
pub(super) const HALF: u32 = CAPACITY / 2;

/// The end of the queue that any thread may use.
pub(crate) struct RunQueue {
    record: &'static PRecord,
    /// Whether the runtime has no other P, and so no thieves. It changes only while the world is
    /// stopped.
    is_only_p: std::sync::atomic::AtomicBool,
    slots: [AtomicU64; CAPACITY as usize],
}

/// The end of the queue that belongs to the P's holder.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a>(&'a RunQueue);

#[inline(always)]
fn g_at(address: u64) -> Option<&'static G> {
    // SAFETY: the slots and `runnext` hold nothing but 0 and the addresses of Gs.
    unsafe { G::at(address) }
}

impl RunQueue {
    pub(super) fn new(record: &'static PRecord) -> Self {
        let slots = std::array::from_fn(|_| AtomicU64::new(0));
        Self {
            record,
            is_only_p: false.into(),
            slots,
        }
    }

    pub(super) fn set_only_p(&self, is_only_p: bool) {
        self.is_only_p.store(is_only_p, Relaxed);
    }

    /// # Safety
    /// The caller holds the P, or the P is stopped and the caller stopped it.
    #[inline(always)]
    pub(super) unsafe fn owner(&self) -> Owner<'_> {
        Owner(self)
    }

    #[inline(always)]
    fn slot(&self, position: u32) -> &AtomicU64 {
        &self.slots[(position % CAPACITY) as usize]
    }

    /// How many Gs have ever left the ring, with wrapping.
    #[inline(always)]
    pub(super) fn head(&self) -> u32 {
        self.record.head.view().load(Acquire)
    }

    /// How many Gs have ever entered the ring, with wrapping.
    #[inline(always)]
    pub(super) fn tail(&self) -> u32 {
        self.record.tail.view().load(Acquire)
    }

    #[inline(always)]
    fn advance_head(&self, head: u32, by: u32) -> bool {
        let word = self.record.head.view();
        if self.is_only_p.load(Relaxed) {
            word.store(head.wrapping_add(by), Relaxed);
            return true;
        }
        word.compare_exchange(head, head.wrapping_add(by), AcqRel, Relaxed)
            .is_ok()
    }

    /// The Gs in the ring, which does not count `runnext`.
    #[inline(always)]
    pub(crate) fn ring_len(&self) -> u32 {
        let head = self.head();
        self.tail().wrapping_sub(head).min(CAPACITY)
    }

    #[inline(always)]
    pub(crate) fn next(&self) -> Option<&'static G> {
        g_at(self.record.runnext.view().load(Acquire))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.next().is_none() && self.ring_len() == 0
    }

    /// Takes the oldest G of the ring.
    #[inline(always)]
    pub(super) fn pop(&self) -> Option<&'static G> {
        loop {
            let head = self.head();
            if head == self.tail() {
                return None;
            }
            let g = self.slot(head).load(Relaxed);
            if self.advance_head(head, 1) {
                return g_at(g);
            }
        }
    }

    /// Takes `g` from `runnext`, if it is still there.
    pub(super) fn steal_next(&self, g: &G) -> bool {
        let next = self.record.runnext.view();
        next.compare_exchange(address(g), 0, AcqRel, Relaxed)
            .is_ok()
    }
}

impl Owner<'_> {
    #[inline(always)]
    fn tail(self) -> u32 {
        self.0.record.tail.view().load(Relaxed)
    }

    #[inline(always)]
    fn publish(self, tail: u32) {
        self.0.record.tail.view().store(tail, Release);
    }

    /// Puts `g` in `runnext`, and returns the G that was there.
    #[inline(always)]
    pub(super) fn replace_next(self, g: &'static G) -> Option<&'static G> {
        self.swap_next(address(g))
    }

    #[inline(always)]
    fn swap_next(self, new: u64) -> Option<&'static G> {
        let next = self.0.record.runnext.view();
        let old = next.load(Relaxed);
        if old == 0 || self.0.is_only_p.load(Relaxed) {
            next.store(new, Release);
            return g_at(old);
        }
        g_at(next.swap(new, AcqRel))
    }

    #[inline(always)]
    pub(super) fn pop_next(self) -> Option<&'static G> {
        self.0.next()?;
        self.swap_next(0)
    }

    /// Adds `g` to the ring. If that is full, `spill` gets its older half, and then `g`.
    #[inline(always)]
    pub(super) fn push(self, g: &'static G, spill: impl FnOnce(&[&'static G])) {
        let tail = self.tail();
        let head = self.0.head();
        if tail.wrapping_sub(head) == CAPACITY {
            return self.overflow(head, g, spill);
        }
        self.0.slot(tail).store(address(g), Relaxed);
        self.publish(tail.wrapping_add(1));
    }

    #[cold]
    #[inline(never)]
    fn overflow(self, head: u32, g: &'static G, spill: impl FnOnce(&[&'static G])) {
        if !self.0.advance_head(head, HALF) {
            // A thief has made room.
            return self.extend([g].into_iter());
        }
        let mut batch = [g; HALF as usize + 1];
        for (n, place) in (0..HALF).zip(&mut batch) {
            let slot = self.0.slot(head.wrapping_add(n));
            *place = g_at(slot.load(Relaxed)).expect("the ring was full");
        }
        spill(&batch);
    }

    /// Adds as many of `gs` as there is room for.
    #[inline]
    pub(super) fn extend(self, gs: impl Iterator<Item = &'static G>) {
        let mut tail = self.tail();
        let room = CAPACITY - tail.wrapping_sub(self.0.head());
        for g in gs.take(room as usize) {
            self.0.slot(tail).store(address(g), Relaxed);
            tail = tail.wrapping_add(1);
        }
        self.publish(tail);
    }

    #[inline(always)]
    pub(super) fn pop(self) -> Option<&'static G> {
        self.0.pop()
    }

    /// Takes the older half of `victim`'s ring; ours is empty. Returns the oldest G, to run now,
    /// and how many were taken with it.
    pub(super) fn steal_half(self, victim: &RunQueue) -> Option<(&'static G, u32)> {
        let tail = self.tail();
        loop {
            let head = victim.head();
            let size = victim.tail().wrapping_sub(head).div_ceil(2);
            if size == 0 {
                return None;
            }
            if size > HALF {
                // The two ends were read too far apart.
                crate::atomic::spin_loop();
                continue;
            }
            let read = |n| victim.slot(head.wrapping_add(n)).load(Relaxed);
            let first = read(0);
            for n in 1..size {
                self.0
                    .slot(tail.wrapping_add(n - 1))
                    .store(read(n), Relaxed);
            }
            if victim.advance_head(head, size) {
                self.publish(tail.wrapping_add(size - 1));
                return Some((g_at(first)?, size));
            }
        }
    }
}
