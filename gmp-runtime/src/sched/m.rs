//! The M: a thread that runs goroutines, as that thread sees it.
//!
//! An [`M`] is not `Sync`, so a reference to one cannot reach another thread. The idle lists, the
//! Ps and sysmon refer to its [`SharedM`].

use super::{Scheduler, SharedM};
use crate::atomic::Ordering::Relaxed;
use crate::goroutine::waker::Token;
use crate::goroutine::{G, slab};
use crate::lock::{Lock, Rank};
use crate::publish::{self, BLOCK, HasCounters};
use crate::stackful;
use gmp_abi::{Counters, MState};
use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::task::{Context, Poll};

#[cfg(not(loom))]
thread_local!(static CURRENT: Cell<Option<&'static M>> = const { Cell::new(None) });
#[cfg(loom)]
loom::thread_local!(static CURRENT: Cell<Option<&'static M>> = Cell::new(None));

process_static! {
    static FREE_MS: Lock<Vec<FreeM>> = Lock::new(Rank::Leaf, Vec::new());
}

/// An M that no thread has.
struct FreeM(&'static M);

// SAFETY: the M's last thread has stopped using it, and the next gets it through a lock.
unsafe impl Send for FreeM {}

#[repr(C)]
pub(crate) struct M {
    shared: SharedM,
    /// The goroutine that runs now, and whether it has woken itself.
    pub(crate) token: Cell<Token>,
    pub(crate) woken: Cell<bool>,
    /// How many of the goroutine's waits have been made to yield in this run.
    pub(super) forced_yields: Cell<u8>,
    /// Whether the M woke from the network poller, and has yet to run what it found there.
    pub(super) from_network: Cell<bool>,
    /// Whether the M has taken its P in order to start a goroutine detached.
    pub(super) starts_detached: Cell<bool>,
    /// Whether the goroutine is in a `blocking` call.
    pub(super) in_syscall: Cell<bool>,
    /// How many `lock_os_thread` calls have not been undone.
    pub(super) lock_depth: Cell<u32>,
    scheduler: Cell<&'static Scheduler>,
    pub(crate) yielder: Cell<Option<stackful::Yielder>>,
    /// The next goroutine id, and the end of this M's batch.
    pub(crate) ids: Cell<(u64, u64)>,
    random: Cell<u64>,
    pub(crate) free_gs: slab::Cache,
    pub(crate) stacks: stackful::Cache,
}

impl std::ops::Deref for M {
    type Target = SharedM;

    #[inline(always)]
    fn deref(&self) -> &SharedM {
        &self.shared
    }
}

impl M {
    pub(super) fn new(scheduler: &'static Scheduler) -> Self {
        Self {
            shared: SharedM::new(),
            token: Cell::new(Token::NONE),
            woken: Cell::new(false),
            forced_yields: Cell::new(0),
            from_network: Cell::new(false),
            starts_detached: Cell::new(false),
            in_syscall: Cell::new(false),
            lock_depth: Cell::new(0),
            scheduler: Cell::new(scheduler),
            yielder: Cell::new(None),
            ids: Cell::default(),
            random: Cell::new(if cfg!(loom) { 0 } else { fastrand::u64(..) }),
            free_gs: slab::Cache::default(),
            stacks: stackful::Cache::default(),
        }
    }

    /// Makes the calling thread an M of `scheduler` while `work` runs.
    pub(super) fn adopt(scheduler: &'static Scheduler, work: impl FnOnce(&'static M)) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let reused = FREE_MS.lock().pop();
        let m = reused.map_or_else(|| Self::publish_new(scheduler), |free| free.0);
        m.scheduler.set(scheduler);
        m.record.id.store(NEXT_ID.fetch_add(1, Relaxed), Relaxed);
        let tid = rustix::thread::gettid().as_raw_pid();
        m.record.tid.store(tid as u32, Relaxed);
        m.set_state(MState::Other);
        scheduler.add_member(m);
        let outer = CURRENT.with(|current| current.replace(Some(m)));
        work(m);
        CURRENT.with(|current| current.set(outer));
        m.free_gs.flush();
        m.stacks.flush();
        scheduler.remove_member(m);
        m.set_state(MState::Exited);
        m.free();
    }

    /// Makes an M, and lists it in the status block.
    fn publish_new(scheduler: &'static Scheduler) -> &'static M {
        let m: &M = Box::leak(Box::new(M::new(scheduler)));
        m.record.this.store(publish::address(m), Relaxed);
        publish::push(&BLOCK.all_ms, m, &m.record.next);
        m
    }

    /// Leaves this M for another thread to adopt. The caller does not use it again.
    pub(super) fn free(&'static self) {
        FREE_MS.lock().push(FreeM(self));
    }

    /// The calling thread's M. It is never inlined, because a stackful goroutine changes threads
    /// inside what the compiler takes for one function.
    #[inline(never)]
    pub(crate) fn current() -> Option<&'static M> {
        CURRENT.with(Cell::get)
    }

    /// The goroutine that the calling thread runs.
    #[inline(always)]
    pub(crate) fn current_goroutine() -> Option<&'static G> {
        Self::current()?.goroutine()
    }

    /// The calling thread's M, which the public function `caller` needs.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn expect(caller: &'static str) -> &'static M {
        #[cold]
        #[track_caller]
        fn outside(caller: &str) -> ! {
            panic!("`{caller}` was called outside `gmp_runtime::run`");
        }
        match Self::current() {
            Some(m) => m,
            None => outside(caller),
        }
    }

    #[inline(always)]
    pub(crate) fn scheduler(&self) -> &'static Scheduler {
        self.scheduler.get()
    }

    #[inline(always)]
    pub(crate) fn count_live(&self, change: i64) {
        self.live.store(self.live.load(Relaxed) + change, Relaxed);
    }

    #[inline]
    pub(crate) fn random(&self) -> u32 {
        let mut generator = fastrand::Rng::with_seed(self.random.get());
        let number = generator.u32(..);
        self.random.set(generator.get_seed());
        number
    }

    /// Makes a wait yield because the goroutine's slice is spent.
    #[cold]
    pub(crate) fn force_yield(&self, cx: &mut Context<'_>) -> Poll<()> {
        /// After so many, whatever polls these waits is not passing `Pending` on to the scheduler.
        const MAX_FORCED_YIELDS: u8 = 128;
        let count = self.forced_yields.get();
        if count == MAX_FORCED_YIELDS || self.in_syscall.get() || self.goroutine().is_none() {
            return Poll::Ready(());
        }
        // If the goroutine's P was taken, sysmon has counted the preemption.
        if count == 0 && self.p().is_some() {
            self.add(|counters| &counters.preemptions, 1);
        }
        self.forced_yields.set(count + 1);
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Only the M's thread writes its counters, so an addition needs no atomic instruction.
impl HasCounters for M {
    #[inline(always)]
    fn add(&self, counter: impl FnOnce(&Counters) -> &AtomicU64, amount: u64) {
        let counter = counter(&self.record.counters);
        counter.store(counter.load(Relaxed) + amount, Relaxed);
    }
}
