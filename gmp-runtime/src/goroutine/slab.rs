//! Where Gs live: slabs of one size class each, shared by all runtimes and never unmapped.
//!
//! Each M keeps a few free Gs of each class, last in, first out, and trades them in batches with
//! one pool for the process.

use super::G;
use crate::publish::{self, BLOCK};
use gmp_abi::SlabRecord;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The bytes of a G of each class, header included.
pub(super) const SIZES: [usize; 12] = [
    128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1536, 2048,
];

/// Every G starts on a cache line.
pub(super) const ALIGN: usize = 64;

/// One huge page. The slab's record takes the first line.
const SLAB_BYTES: usize = 2 << 20;
const LINES: usize = SLAB_BYTES / ALIGN;
const MAX_SLABS: usize = (1 << 32) / LINES;

const BATCH: usize = 64;

/// A slot is a slab's index here, times `LINES`, plus the G's line in that slab.
static SLABS: [AtomicPtr<u8>; MAX_SLABS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
static SLAB_COUNT: AtomicUsize = AtomicUsize::new(0);

static POOLS: [Mutex<Pool>; SIZES.len()] = [const { Mutex::new(Pool::EMPTY) }; _];

/// The G in a slot that a G has had.
#[inline(always)]
pub(super) fn lookup(slot: u32) -> &'static G {
    let slab = SLABS[slot as usize / LINES].load(Relaxed);
    // SAFETY: the slot came from a G, so its slab is mapped and the line starts a G.
    unsafe { &*slab.add(slot as usize % LINES * ALIGN).cast() }
}

/// Every G that has been handed out, dead ones included.
pub(crate) fn all() -> impl Iterator<Item = &'static G> {
    let slabs = SLABS[..SLAB_COUNT.load(Acquire).min(MAX_SLABS)].iter();
    // SAFETY: a slab is listed once its record is written, and is never unmapped.
    let records =
        slabs.filter_map(|slab| unsafe { slab.load(Acquire).cast::<SlabRecord>().as_ref() });
    records.flat_map(|record| {
        let (first, stride) = (record.first.load(Relaxed), record.stride.load(Relaxed));
        let addresses = (0..record.count.load(Acquire)).map(move |n| first + u64::from(n * stride));
        // SAFETY: the record describes Gs.
        addresses.filter_map(|address| unsafe { G::at(address) })
    })
}

struct Pool {
    free: Vec<&'static G>,
    /// The index of the slab that new Gs are cut from.
    newest: Option<usize>,
}

impl Pool {
    const EMPTY: Self = Self {
        free: Vec::new(),
        newest: None,
    };

    fn lock(class: usize) -> MutexGuard<'static, Self> {
        POOLS[class].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves at least one free G and at most `wanted` to `into`.
    fn take(class: usize, wanted: usize, into: &mut Vec<&'static G>) {
        let mut pool = Self::lock(class);
        if !pool.free.is_empty() {
            let kept = pool.free.len().saturating_sub(wanted);
            return into.extend(pool.free.drain(kept..));
        }
        let slots = pool.cut(SIZES[class], wanted);
        // The first touch of a page is slow, so it comes after the lock.
        drop(pool);
        into.extend(slots.rev().map(|slot| {
            let g = lookup(slot as u32);
            g.slot.set(slot as u32);
            g
        }));
    }

    /// The slots of up to `wanted` Gs that have never been used.
    fn cut(
        &mut self,
        size: usize,
        wanted: usize,
    ) -> impl DoubleEndedIterator<Item = usize> + use<> {
        // SAFETY: `map_slab` wrote a record at the start of the slab.
        let record = |index: usize| unsafe { &*SLABS[index].load(Relaxed).cast::<SlabRecord>() };
        let used = |index| record(index).count.load(Relaxed) as usize;
        let capacity = (SLAB_BYTES - ALIGN) / size;
        let index = match self.newest {
            Some(index) if used(index) < capacity => index,
            full => *self.newest.insert(map_slab(size, full.is_some())),
        };
        let cut = used(index)..capacity.min(used(index) + wanted);
        record(index).count.store(cut.end as u32, Release);
        cut.map(move |n| index * LINES + 1 + n * (size / ALIGN))
    }
}

/// Maps and lists a slab, and returns its index. The first of a class has small pages, so that a
/// small program stays small.
fn map_slab(size: usize, huge: bool) -> usize {
    let index = SLAB_COUNT.fetch_add(1, Release);
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel picks an unused address.
    let mapped =
        unsafe { mm::mmap_anonymous(std::ptr::null_mut(), SLAB_BYTES, access, MapFlags::PRIVATE) };
    let (Ok(slab), true) = (mapped, index < MAX_SLABS) else {
        std::alloc::handle_alloc_error(std::alloc::Layout::new::<[u8; SLAB_BYTES]>());
    };
    let advice = [Advice::LinuxNoHugepage, Advice::LinuxHugepage][usize::from(huge)];
    // SAFETY: the advice changes no content. A kernel without huge pages refuses it.
    unsafe { mm::madvise(slab, SLAB_BYTES, advice).ok() };
    // SAFETY: the memory is zero, which is a valid record, and is never unmapped.
    let record: &'static SlabRecord = unsafe { &*slab.cast() };
    let first = slab.expose_provenance() + ALIGN;
    record.first.store(first as u64, Relaxed);
    record.stride.store(size as u32, Relaxed);
    SLABS[index].store(slab.cast(), Release);
    publish::push(&BLOCK.all_slabs, record, &record.next);
    index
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
            self.with(class, |free| Pool::lock(class).free.append(free));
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
        Pool::lock(class).free.extend(free.drain(..2 * BATCH));
    }
    // A G whose generations have run out is never used again, so that no old waker can match.
    if g.state().generation() == u32::MAX {
        return;
    }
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
        None => Pool::lock(class).free.push(g),
    }
}
