//! Giving back the memory of goroutines that have ended: their Gs and stacks, the room that they
//! took in queues and timers, and what they left free in the C library's heap.
//!
//! The run thread collects what nobody has needed for a second. Releasing much takes long, and
//! that thread must stay free to make Ms, so it starts another for the job.

use crate::clock::SECOND;
use crate::goroutine::slab::UnusedGs;
use crate::sched::Scheduler;
use crate::stackful::UnusedStacks;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{Builder, JoinHandle};

/// The least time between two collections from the pools, which all runtimes share.
const PERIOD: u64 = SECOND * 9 / 10;

/// With this many Gs and stacks to release, the job gets a thread, and the heap is trimmed too.
const MANY: usize = 2048;

struct Unused {
    gs: UnusedGs,
    stacks: UnusedStacks,
}

impl Unused {
    fn collect(all: bool) -> Self {
        Self {
            gs: UnusedGs::collect(all),
            stacks: UnusedStacks::collect(all),
        }
    }

    fn is_large(&self) -> bool {
        self.gs.count() + self.stacks.count() >= MANY
    }
}

/// The memory is released on drop, so none is lost if the thread for the job fails to start.
impl Drop for Unused {
    fn drop(&mut self) {
        let was_large = self.is_large();
        self.gs.release();
        self.stacks.release();
        if was_large {
            trim_heap();
        }
    }
}

/// Frees a list that may be large. It is shrunk first: freeing a large block makes glibc keep twice
/// that much, unused, in every arena from then on.
pub(crate) fn drop_large_vec<T>(mut list: Vec<T>) {
    list.clear();
    list.shrink_to(1);
    std::hint::black_box(list);
}

/// How often the heap has been trimmed.
static TRIMS: AtomicU64 = AtomicU64::new(0);

/// glibc returns only the top of an arena by itself.
fn trim_heap() {
    // SAFETY: it changes nothing that is allocated.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
    TRIMS.fetch_add(1, Relaxed);
}

/// Completes the last trim for the calling thread's arena. `malloc_trim` leaves the top of that, up
/// to 64 MiB, which glibc looks at only when a large block is freed there.
pub(crate) fn follow_trim() {
    thread_local!(static SEEN: Cell<u64> = const { Cell::new(0) });
    let trims = TRIMS.load(Relaxed);
    if SEEN.replace(trims) != trims {
        std::hint::black_box(Vec::<u8>::with_capacity(64 << 10));
    }
}

/// One runtime's thread for the job, while it has one.
#[derive(Default)]
pub(crate) struct Reclaimer(Option<JoinHandle<()>>);

impl Reclaimer {
    /// Releases what has gone unused. The run thread calls it once a second.
    pub(crate) fn tick(&mut self, scheduler: &'static Scheduler, now: u64) {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        self.0.take_if(|thread| thread.is_finished());
        let claim = |next| (now >= next).then_some(now + PERIOD);
        if self.0.is_some() {
            return;
        }
        let is_turn = NEXT.fetch_update(Relaxed, Relaxed, claim).is_ok();
        let unused = is_turn.then(|| Unused::collect(false));
        if unused.as_ref().is_some_and(Unused::is_large) || scheduler.is_oversized() {
            let thread = Builder::new().name("gmp-reclaim".into()).spawn(move || {
                scheduler.shrink();
                drop(unused);
                scheduler.wake_sleepers();
            });
            self.0 = thread.ok();
        }
    }
}

/// Releases all that is free, as a runtime ends.
pub(crate) fn release_all() {
    drop(Unused::collect(true));
}
