//! Where Gs live: slabs of one size class each, shared by all runtimes and never unmapped.
//!
//! Each M keeps a few free Gs of each class, last in, first out, and trades them in batches with
//! one pool for the process. Those that lie unused in a pool give their pages back.

mod mapping;

pub(crate) use mapping::all;
pub(super) use mapping::lookup;

use super::{G, State};
use crate::free_list::FreeList;
use crate::lock::{Guard, Lock, Rank};
#[cfg(asan)]
use crate::publish;
use mapping::{Slab, UnwrittenG};
use std::cell::UnsafeCell;
use std::collections::BTreeSet;

/// The bytes of a G of each class, header included.
pub(super) const SIZES: [usize; 12] = [
    128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1536, 2048,
];

/// Every G starts on a cache line.
pub(super) const ALIGN: usize = 64;

const BATCH: usize = 64;

/// Unused Gs are given back only when a pool has at least this many.
const FEW: usize = if cfg!(loom) { 1 } else { 1024 };

process_static! {
    static POOLS: [Lock<Pool>; SIZES.len()] = [Lock::new(Rank::Leaf, Pool::EMPTY); _];
}

struct Pool {
    free: FreeList<&'static G>,
    /// In the order of their indexes.
    slabs: Vec<Slab>,
    /// No slab before this one has a vacant G.
    first_vacant: usize,
}

impl Pool {
    const EMPTY: Self = Self {
        free: FreeList::new(),
        slabs: Vec::new(),
        first_vacant: 0,
    };

    fn lock(class: usize) -> Guard<'static, Self> {
        POOLS[class].lock()
    }

    /// Moves at least one free G and at most `wanted` to `into`.
    fn take(class: usize, wanted: usize, into: &mut Vec<&'static G>) {
        let mut pool = Self::lock(class);
        if pool.free.take(wanted, into) {
            return;
        }
        let unwritten = pool.occupy(SIZES[class], wanted);
        // The first touch of a page is slow, so it comes after the lock.
        drop(pool);
        into.extend(unwritten.into_iter().rev().map(UnwrittenG::into_g));
    }

    /// At least one vacant G, and at most `wanted`.
    fn occupy(&mut self, size: usize, wanted: usize) -> Vec<UnwrittenG> {
        loop {
            if self.first_vacant == self.slabs.len() {
                // The first slab of a class has small pages, so that a small program stays small.
                self.slabs.push(Slab::map(size, self.first_vacant != 0));
            }
            let unwritten = self.slabs[self.first_vacant].occupy(wanted);
            if !unwritten.is_empty() {
                return unwritten;
            }
            self.first_vacant += 1;
        }
    }

    /// Makes a free G vacant, and returns the place of its slab.
    fn vacate(&mut self, g: &G) -> usize {
        let index = mapping::index_of(g);
        let place = self.slabs.partition_point(|slab| slab.index < index);
        self.slabs[place].vacate(g);
        self.first_vacant = self.first_vacant.min(place);
        place
    }
}

/// Free Gs of each class that have been taken from their pools, to give their pages back.
pub(crate) struct UnusedGs([Vec<&'static G>; SIZES.len()]);

impl UnusedGs {
    /// Takes the Gs that have lain in a pool since the last call, or `all` free ones.
    pub(crate) fn collect(all: bool) -> Self {
        Self(std::array::from_fn(|class| {
            Pool::lock(class).free.take_unused(all, FEW)
        }))
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// Works in small steps, so that no spawn waits long for a pool.
    pub(crate) fn release(&mut self) {
        for (class, gs) in std::mem::take(&mut self.0).into_iter().enumerate() {
            let mut places = BTreeSet::new();
            for step in gs.chunks(FEW) {
                // Reading the Gs first keeps their cache misses out of the time under the lock.
                std::hint::black_box(step.iter().map(|g| g.slot.get()).max());
                let mut pool = Pool::lock(class);
                places.extend(step.iter().map(|g| pool.vacate(g)));
            }
            crate::reclaim::drop_large_vec(gs);
            for place in places {
                Pool::lock(class).slabs[place].release();
                std::thread::yield_now();
            }
        }
    }
}

/// The free Gs of one M, which only its thread uses.
#[derive(Default)]
pub(crate) struct Cache(UnsafeCell<[Vec<&'static G>; SIZES.len()]>);

impl Cache {
    #[inline(always)]
    fn with<R>(&self, class: usize, work: impl FnOnce(&mut Vec<&'static G>) -> R) -> R {
        // SAFETY: the cache is not `Sync`, and no `work` comes back here.
        work(unsafe { &mut (*self.0.get())[class] })
    }

    /// Gives every G back to the pools.
    pub(crate) fn flush(&self) {
        for class in 0..SIZES.len() {
            self.with(class, |free| {
                if !free.is_empty() {
                    Pool::lock(class).free.put(free.drain(..));
                }
            });
        }
    }
}

/// A free G of `class`.
#[inline(always)]
pub(super) fn allocate(cache: Option<&Cache>, class: usize) -> &'static G {
    #[cold]
    fn refill(class: usize, wanted: usize, free: &mut Vec<&'static G>) -> &'static G {
        Pool::take(class, wanted, free);
        free.pop().expect("the pool gives at least one")
    }
    let g = match cache {
        Some(cache) => cache.with(class, |free| {
            free.pop().unwrap_or_else(|| refill(class, BATCH, free))
        }),
        None => refill(class, 1, &mut Vec::new()),
    };
    #[cfg(asan)]
    __asan_unpoison_memory_region(publish::address(g) + HEADER, SIZES[class] as u64 - HEADER);
    g
}

#[cfg(asan)]
const HEADER: u64 = size_of::<G>() as u64;

// AddressSanitizer does not know the slabs, so it is told which bodies are free.
#[cfg(asan)]
unsafe extern "C" {
    safe fn __asan_poison_memory_region(address: u64, bytes: u64);
    safe fn __asan_unpoison_memory_region(address: u64, bytes: u64);
}

/// Takes back a dead G that has no join handle.
#[inline(always)]
pub(crate) fn free(cache: Option<&Cache>, g: &'static G) {
    #[cold]
    fn spill(class: usize, free: &mut Vec<&'static G>) {
        Pool::lock(class).free.put(free.drain(..2 * BATCH));
    }
    // A G whose generations have run out is never used again, so that no old waker can match.
    if g.state().generation() == u32::MAX {
        return;
    }
    g.track_body();
    let class = g.vtable().class;
    #[cfg(asan)]
    __asan_poison_memory_region(publish::address(g) + HEADER, SIZES[class] as u64 - HEADER);
    match cache {
        Some(cache) => cache.with(class, |free| {
            free.push(g);
            if free.len() == 6 * BATCH {
                spill(class, free);
            }
        }),
        None => Pool::lock(class).free.put([g]),
    }
}
