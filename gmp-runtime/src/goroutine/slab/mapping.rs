//! One slab's memory. It is never unmapped, but pages on which every G is *vacant* (never used, or
//! free and long unused) go back to the kernel. They then read as zero, which is a dead G.
//!
//! A G that leaves vacancy starts at the slab's highest generation, so no old waker matches it.
//! Generations start at 1, so none matches a zero either.

use super::{ALIGN, G, State};
use crate::atomic::{Published, track_zeroing};
use crate::publish::{self, BLOCK};
use gmp_abi::SlabRecord;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

const PAGE: usize = 4096;

/// One huge page.
const SLAB_BYTES: usize = 2 << 20;
const LINES: usize = SLAB_BYTES / ALIGN;
const MAX_SLABS: usize = if cfg!(loom) { 4 } else { (1 << 32) / LINES };

process_static! {
    /// A slot is a slab's index here, times `LINES`, plus the G's line in that slab.
    static SLABS: [AtomicPtr<u8>; MAX_SLABS] = [AtomicPtr::new(std::ptr::null_mut()); _];
}

process_static! {
    static SLAB_COUNT: AtomicUsize = AtomicUsize::new(0);
}

/// The head of the list of slabs. Under loom, each execution has a list of its own.
fn list_head() -> &'static AtomicU64 {
    process_static! {
        static OF_MODEL: AtomicU64 = AtomicU64::new(0);
    }
    if cfg!(loom) {
        &OF_MODEL
    } else {
        &BLOCK.all_slabs
    }
}

/// The G in a slot that a G has had.
#[inline(always)]
pub(in crate::goroutine) fn lookup(slot: u32) -> &'static G {
    let slab = SLABS[slot as usize / LINES].load(Relaxed);
    // SAFETY: the slot came from a G, so its slab is mapped and the line starts a G.
    unsafe { &*slab.add(slot as usize % LINES * ALIGN).cast() }
}

/// The index of the slab that holds `g`.
pub(super) fn index_of(g: &G) -> usize {
    g.slot.get() as usize / LINES
}

/// Every G that is in use, and some dead ones.
pub(crate) fn all() -> impl Iterator<Item = &'static G> {
    let follow = |link: &AtomicU64| {
        let record = std::ptr::with_exposed_provenance::<SlabRecord>(link.load(Acquire) as usize);
        // SAFETY: the list links records, which are never freed.
        unsafe { record.as_ref() }
    };
    let records = std::iter::successors(follow(list_head()), move |slab| follow(&slab.next));
    records.flat_map(|record| {
        let (first, stride) = (record.first.load(Relaxed), record.stride.load(Relaxed));
        let addresses = (0..record.count.load(Acquire)).map(move |n| first + u64::from(n * stride));
        // SAFETY: the record describes Gs.
        addresses.filter_map(|address| unsafe { G::at(address) })
    })
}

/// What its pool knows about a slab.
pub(super) struct Slab {
    pub(super) index: usize,
    size: usize,
    record: &'static SlabRecord,
    /// A bit for each G that is not vacant. It ends with the last word that has one.
    used: Vec<u64>,
    /// No G before this one is vacant.
    first_vacant: usize,
    generation: u32,
    /// Whether it is to have huge pages while it has no holes.
    huge: bool,
}

/// A G that is no longer vacant, and whose header has yet to be written.
pub(super) struct UnwrittenG {
    slot: u32,
    generation: u32,
}

impl UnwrittenG {
    pub(super) fn into_g(self) -> &'static G {
        let g = lookup(self.slot);
        g.slot.set(self.slot);
        g.record
            .state
            .view()
            .store(State::dead(self.generation), Relaxed);
        g
    }
}

impl Slab {
    /// Maps and lists a slab for Gs of `size` bytes.
    pub(super) fn map(size: usize, huge: bool) -> Self {
        let index = SLAB_COUNT.fetch_add(1, Relaxed);
        let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks an unused address.
        let mapped = unsafe { mm::mmap_anonymous(anywhere, SLAB_BYTES, access, MapFlags::PRIVATE) };
        let (Ok(start), true) = (mapped, index < MAX_SLABS) else {
            std::alloc::handle_alloc_error(std::alloc::Layout::new::<[u8; SLAB_BYTES]>());
        };
        let record = &*Box::leak(Box::new(SlabRecord {
            next: 0.into(),
            first: ((start.expose_provenance() + ALIGN) as u64).into(),
            count: 0.into(),
            stride: (size as u32).into(),
        }));
        SLABS[index].store(start.cast(), Release);
        publish::push(list_head(), record, &record.next);
        Self {
            index,
            size,
            record,
            used: Vec::new(),
            first_vacant: 0,
            generation: 1,
            huge,
        }
    }

    /// The first line holds no G, so that no slot is 0.
    fn capacity(&self) -> usize {
        (SLAB_BYTES - ALIGN) / self.size
    }

    fn is_used(&self, n: usize) -> bool {
        let word = self.used.get(n / 64);
        word.is_some_and(|word| word >> (n % 64) & 1 != 0)
    }

    fn advise(&self, bytes: Range<usize>, advice: Advice) {
        let start = SLABS[self.index].load(Relaxed).wrapping_add(bytes.start);
        // SAFETY: the range is in this slab, and only pages of vacant Gs lose their content. A
        // kernel without huge pages refuses advice about them, and locked memory stays.
        unsafe { mm::madvise(start.cast(), bytes.len(), advice).ok() };
        if advice == Advice::LinuxDontNeed {
            track_zeroing(start.addr()..start.addr() + bytes.len());
        }
    }

    /// Takes up to `wanted` vacant Gs, the lowest first.
    pub(super) fn occupy(&mut self, wanted: usize) -> Vec<UnwrittenG> {
        if self.used.is_empty() {
            let advice = [Advice::LinuxNoHugepage, Advice::LinuxHugepage][usize::from(self.huge)];
            self.advise(0..SLAB_BYTES, advice);
        }
        let mut unwritten = Vec::with_capacity(wanted);
        while unwritten.len() < wanted && self.first_vacant < self.capacity() {
            let n = self.first_vacant;
            self.first_vacant += 1;
            if !self.is_used(n) {
                self.used.resize(self.used.len().max(n / 64 + 1), 0);
                self.used[n / 64] |= 1 << (n % 64);
                unwritten.push(UnwrittenG {
                    slot: (self.index * LINES + 1 + n * (self.size / ALIGN)) as u32,
                    generation: self.generation,
                });
            }
        }
        self.publish_count();
        unwritten
    }

    fn publish_count(&self) {
        let last = self.used.last().map_or(0, |word| word.leading_zeros());
        let count = self.used.len() as u32 * 64 - last;
        self.record.count.store(count, Release);
    }

    /// Makes a free G of this slab vacant.
    pub(super) fn vacate(&mut self, g: &G) {
        let n = (g.slot.get() as usize % LINES - 1) / (self.size / ALIGN);
        self.generation = self.generation.max(g.state().generation());
        self.first_vacant = self.first_vacant.min(n);
        self.used[n / 64] &= !(1 << (n % 64));
        while self.used.pop_if(|word| *word == 0).is_some() {}
    }

    /// Gives back the pages on which every G is vacant.
    pub(super) fn release(&mut self) {
        self.publish_count();
        self.used.shrink_to_fit();
        if self.huge && !self.used.is_empty() {
            // The kernel frees part of a huge page only once that is split, which advice about one
            // small page does. It must not put it together again.
            self.advise(0..SLAB_BYTES, Advice::LinuxNoHugepage);
            self.advise(0..PAGE, Advice::LinuxCold);
        }
        let used = (0..self.used.len() * 64).filter(|&n| self.is_used(n));
        let mut hole = 0;
        for start in used.map(|n| ALIGN + n * self.size).chain([SLAB_BYTES]) {
            let pages = usize::next_multiple_of(hole, PAGE)..start / PAGE * PAGE;
            if !pages.is_empty() {
                self.advise(pages, Advice::LinuxDontNeed);
            }
            hole = start + self.size;
        }
    }
}

/// A model's slabs last for one execution.
#[cfg(loom)]
impl Drop for Slab {
    fn drop(&mut self) {
        let start = self.record.first.load(Relaxed) as usize - ALIGN;
        // SAFETY: the execution has ended, and with it every use of the slab.
        unsafe {
            mm::munmap(std::ptr::with_exposed_provenance_mut(start), SLAB_BYTES).ok();
        }
    }
}
