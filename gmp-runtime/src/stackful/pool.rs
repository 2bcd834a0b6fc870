//! Free stacks, reused last in, first out. Each M keeps a few, and trades them in batches with the
//! process's pool for their size. Those that lie unused in a pool give their pages back.

use super::mapping::{NoStack, PAGE, Region, guards_are_markers};
use super::overflow;
use crate::free_list::FreeList;
use crate::lock::{Lock, Rank};
use crate::sched::M;
use corosensei::stack::StackPointer;
use std::cell::{Cell, UnsafeCell};
use std::collections::BTreeMap;
use std::ops::Range;

const BATCH: usize = 32;

process_static! {
    /// By the size of their stacks.
    static POOLS: Lock<BTreeMap<usize, Pool>> = Lock::new(Rank::Leaf, BTreeMap::new());
}

/// The address of a stack's end. It is dropped on an M of the runtime that it was taken for.
pub(super) struct Stack(StackPointer);

// SAFETY: below the base is a stack of at least four pages, and below that a guard.
unsafe impl corosensei::stack::Stack for Stack {
    #[inline(always)]
    fn base(&self) -> StackPointer {
        self.0
    }

    /// Only corosensei's trap handler asks, which is not used.
    fn limit(&self) -> StackPointer {
        self.0
    }
}

impl Drop for Stack {
    #[inline]
    fn drop(&mut self) {
        if let Some(m) = M::current() {
            m.stacks.put(self.0.get());
        }
    }
}

#[derive(Default)]
struct Pool {
    /// Stacks that have their pages.
    warm: FreeList<usize>,
    /// Stacks that have a guard and no pages.
    cold: Vec<usize>,
    /// Slots that have no guard yet.
    unguarded: Vec<Slots>,
    /// By their start.
    regions: BTreeMap<usize, &'static Region>,
    /// The region that was mapped last.
    newest: Option<&'static Region>,
}

type Slots = (&'static Region, Range<usize>);

impl Pool {
    /// Takes up to a batch of slots that have no guard yet.
    fn take_unguarded(&mut self, size: usize) -> Result<Slots, NoStack> {
        let (region, slots) = match self.unguarded.pop() {
            Some(unguarded) => unguarded,
            None => {
                let region = *self.newest.insert(Region::map(size, self.newest)?);
                self.regions.insert(region.start, region);
                (region, 0..region.slots)
            }
        };
        let end = slots.end.min(slots.start + BATCH);
        if end < slots.end {
            self.unguarded.push((region, end..slots.end));
        }
        Ok((region, slots.start..end))
    }
}

/// Moves at least one free stack of `size` bytes to `into`.
fn fetch(size: usize, into: &mut Vec<usize>) -> Result<(), NoStack> {
    let mut pools = POOLS.lock();
    let pool = pools.entry(size).or_default();
    if !pool.warm.take(BATCH, into) {
        into.extend(pool.cold.drain(pool.cold.len().saturating_sub(BATCH)..));
    }
    if !into.is_empty() {
        return Ok(());
    }
    let (region, mut slots) = pool.take_unguarded(size)?;
    drop(pools);
    while let Some(slot) = slots.clone().next_back() {
        match region.guard(slot) {
            Ok(end) => into.push(end),
            Err(error) => {
                let mut pools = POOLS.lock();
                pools
                    .entry(size)
                    .or_default()
                    .unguarded
                    .push((region, slots));
                return if into.is_empty() { Err(error) } else { Ok(()) };
            }
        }
        slots.end = slot;
    }
    Ok(())
}

/// Free stacks of each size that have been taken from their pools, to give their pages back.
pub(crate) struct UnusedStacks(Vec<(usize, Vec<usize>)>);

impl UnusedStacks {
    /// Takes the stacks that have lain in a pool since the last call, or `all` free ones.
    pub(crate) fn collect(all: bool) -> Self {
        let unused = |(&size, pool): (&usize, &mut Pool)| (size, pool.warm.take_unused(all, 1));
        Self(POOLS.lock().iter_mut().map(unused).collect())
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(|(_, ends)| ends.len()).sum()
    }

    pub(crate) fn release(&mut self) {
        for (size, mut ends) in self.0.drain(..) {
            if ends.len() >= BATCH && guards_are_markers() {
                // The cold stacks may join the unused ones in longer runs.
                ends.extend(std::mem::take(
                    &mut POOLS.lock().entry(size).or_default().cold,
                ));
            }
            ends.sort_unstable();
            for run in ends.chunk_by(|low, high| high - low == size + PAGE) {
                release_run(size, run);
            }
            crate::reclaim::drop_large_vec(ends);
        }
    }
}

/// Releases free stacks that lie side by side. Many lose their guards too, and so their page tables.
fn release_run(size: usize, mut run: &[usize]) {
    while let Some(&first) = run.first() {
        let region = POOLS.lock()[&size]
            .regions
            .range(..first)
            .next_back()
            .map(|(_, &region)| region);
        let region = region.expect("every stack is in a region");
        let slot = (first - region.start) / region.stride - 1;
        let ends;
        (ends, run) = run.split_at(run.len().min(region.slots - slot));
        let slots = slot..slot + ends.len();
        // SAFETY: these stacks are free, and in no list from which they could be taken.
        let has_guards = unsafe { region.release(slots.clone(), ends.len() < BATCH) };
        let mut pools = POOLS.lock();
        let pool = pools.entry(size).or_default();
        match has_guards {
            true => pool.cold.extend(ends),
            false => pool.unguarded.push((region, slots)),
        }
    }
}

/// The free stacks of one M, which only its thread uses.
#[derive(Default)]
pub(crate) struct Cache {
    free: UnsafeCell<Vec<usize>>,
    /// The runtime's size of stack, or 0 until the thread has needed to know.
    size: Cell<usize>,
    signal_stack: Cell<Option<overflow::SignalStack>>,
}

impl Cache {
    #[inline(always)]
    fn with<R>(&self, work: impl FnOnce(&mut Vec<usize>) -> R) -> R {
        // SAFETY: the cache is not `Sync`, and no `work` comes back here.
        work(unsafe { &mut *self.free.get() })
    }

    /// Readies the thread for running on goroutines' stacks.
    #[inline(always)]
    pub(super) fn prepare(&self, m: &M) {
        #[cold]
        fn first_use(cache: &Cache, m: &M) {
            cache.size.set(m.scheduler().settings().stack_size);
            cache.signal_stack.set(overflow::watch());
        }
        if self.size.get() == 0 {
            first_use(self, m);
        }
    }

    #[inline(always)]
    pub(super) fn take(&self, m: &M) -> Stack {
        #[cold]
        fn refill(cache: &Cache, m: &M) -> usize {
            cache.prepare(m);
            if let Err(error) = cache.with(|free| fetch(cache.size.get(), free)) {
                panic!("no stack for a stackful goroutine: {error}");
            }
            cache.with(Vec::pop).expect("the pool gives at least one")
        }
        let end = self.with(Vec::pop).unwrap_or_else(|| refill(self, m));
        Stack(StackPointer::new(end).expect("a stack does not end at 0"))
    }

    #[inline(always)]
    fn put(&self, end: usize) {
        let count = self.with(|free| {
            free.push(end);
            free.len()
        });
        if count == 3 * BATCH {
            self.spill(BATCH);
        }
    }

    /// Gives the `count` longest unused stacks to the pool.
    #[cold]
    fn spill(&self, count: usize) {
        let mut pools = POOLS.lock();
        let pool = pools.entry(self.size.get()).or_default();
        self.with(|free| pool.warm.put(free.drain(..count)));
    }

    /// Gives everything back, as the thread stops being an M.
    pub(crate) fn flush(&self) {
        match self.with(|free| free.len()) {
            0 => {}
            count => self.spill(count),
        }
        self.size.set(0);
        self.signal_stack.set(None);
    }
}
