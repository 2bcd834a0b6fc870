//! Free stacks, reused last in, first out. Each M keeps a few, and trades them in batches with the
//! process's pool for their size. Those that lie unused in a pool give their pages back.

use super::mapping::{self, NoStack, PAGE, Region};
use super::overflow;
use crate::clock::{NEVER, SECOND};
use crate::sched::M;
use corosensei::stack::StackPointer;
use std::cell::{Cell, UnsafeCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

const BATCH: usize = 32;

/// A stack that nobody takes from its pool for a whole period is released.
const PERIOD: u64 = SECOND;

/// By the size of their stacks.
static POOLS: Mutex<BTreeMap<usize, Pool>> = Mutex::new(BTreeMap::new());

fn pools() -> MutexGuard<'static, BTreeMap<usize, Pool>> {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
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
            m.stacks.put(m, self.0.get());
        }
    }
}

#[derive(Default)]
struct Pool {
    /// Stacks that have their pages, the longest unused first.
    warm: Vec<usize>,
    /// How many of `warm` have lain there since the period began.
    unused: usize,
    /// When the period ends, if one is under way.
    period_end: Option<u64>,
    /// Stacks that have a guard and no pages.
    cold: Vec<usize>,
    /// Slots that have no guard yet.
    uncut: Vec<Slots>,
    /// The region that was mapped last.
    newest: Option<&'static Region>,
}

type Slots = (&'static Region, Range<usize>);

impl Pool {
    /// Takes up to a batch of slots that have no guard yet.
    fn cut(&mut self, size: usize) -> Result<Slots, NoStack> {
        let (region, slots) = match self.uncut.pop() {
            Some(uncut) => uncut,
            None => {
                let region = *self.newest.insert(Region::map(size, self.newest)?);
                (region, 0..region.slots)
            }
        };
        let end = slots.end.min(slots.start + BATCH);
        if end < slots.end {
            self.uncut.push((region, end..slots.end));
        }
        Ok((region, slots.start..end))
    }
}

/// Moves at least one free stack of `size` bytes to `into`.
fn fetch(size: usize, into: &mut Vec<usize>) -> Result<(), NoStack> {
    let mut pools = pools();
    let pool = pools.entry(size).or_default();
    for free in [&mut pool.warm, &mut pool.cold] {
        if into.is_empty() {
            into.extend(free.drain(free.len().saturating_sub(BATCH)..));
        }
    }
    pool.unused = pool.unused.min(pool.warm.len());
    if !into.is_empty() {
        return Ok(());
    }
    let (region, mut slots) = pool.cut(size)?;
    drop(pools);
    while let Some(slot) = slots.clone().next_back() {
        match region.guard(slot) {
            Ok(end) => into.push(end),
            Err(error) => {
                let mut pools = self::pools();
                pools.entry(size).or_default().uncut.push((region, slots));
                return if into.is_empty() { Err(error) } else { Ok(()) };
            }
        }
        slots.end = slot;
    }
    Ok(())
}

/// Releases the stacks that were not used in a period that has ended by `now`. Returns when to
/// call again; until then, or with [`NEVER`], an M that adds to a pool wakes the keeper.
pub(crate) fn release_unused(now: u64) -> u64 {
    release(|pool| {
        if pool.period_end.is_some_and(|end| now < end) {
            return 0;
        }
        let unused = pool.unused;
        pool.unused = pool.warm.len() - unused;
        pool.period_end = (pool.unused > 0).then_some(now + PERIOD);
        unused
    });
    let ends = pools().values().filter_map(|pool| pool.period_end).min();
    ends.unwrap_or(NEVER)
}

/// Releases every stack in the pools.
pub(crate) fn release_all() {
    release(|pool| {
        (pool.unused, pool.period_end) = (0, None);
        pool.warm.len()
    });
}

/// Releases the `count` longest unused stacks of each pool.
fn release(count: impl Fn(&mut Pool) -> usize) {
    let oldest = |(&size, pool): (&usize, &mut Pool)| {
        let count = count(pool);
        (size, pool.warm.drain(..count).collect())
    };
    let taken: Vec<(usize, Vec<usize>)> = pools().iter_mut().map(oldest).collect();
    for (size, mut ends) in taken {
        ends.sort_unstable();
        for run in ends.chunk_by(|low, high| high - low == size + PAGE) {
            // SAFETY: these stacks are free, and in no list from which they could be taken.
            unsafe { mapping::release(run[0] - size..run[run.len() - 1]) };
        }
        pools().entry(size).or_default().cold.append(&mut ends);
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
    fn put(&self, m: &M, end: usize) {
        let count = self.with(|free| {
            free.push(end);
            free.len()
        });
        if count == 3 * BATCH {
            self.spill(m, BATCH);
        }
    }

    /// Gives the `count` longest unused stacks to the pool.
    #[cold]
    fn spill(&self, m: &M, count: usize) {
        let mut pools = pools();
        let pool = pools.entry(self.size.get()).or_default();
        let unwatched = pool.period_end.is_none();
        self.with(|free| pool.warm.extend(free.drain(..count)));
        drop(pools);
        if unwatched {
            m.scheduler().keeper().wake();
        }
    }

    /// Gives everything back, as the thread stops being an M.
    pub(crate) fn flush(&self, m: &M) {
        match self.with(|free| free.len()) {
            0 => {}
            count => self.spill(m, count),
        }
        self.size.set(0);
        self.signal_stack.set(None);
    }
}
