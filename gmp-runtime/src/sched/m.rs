//! The M: a thread that runs goroutines.

use super::lease::Lease;
use super::{P, Scheduler};
use crate::atomic::Ordering::{Acquire, Relaxed};
use crate::goroutine::waker::Token;
use crate::goroutine::{G, slab};
use crate::lock::{Lock, Rank};
use crate::note::Note;
use crate::publish::{self, BLOCK, HasCounters};
use crate::stackful;
use gmp_abi::{Counters, MRecord, MState, Source};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use std::task::{Context, Poll};

thread_local!(static CURRENT: Cell<Option<&'static M>> = const { Cell::new(None) });

process_static! {
    /// Ms whose threads have ended.
    static FREE_MS: Lock<Vec<&'static M>> = Lock::new(Rank::Leaf, Vec::new());
}

/// Values of [`M::age`].
pub(super) mod age {
    pub(crate) const FRESH: u32 = 0;
    /// sysmon has looked. The M goes through a checkpoint at its next switch.
    pub(crate) const SEEN: u32 = 1;
    /// The same goroutine still ran a slice later. It gives way at its next wait.
    pub(crate) const SPENT: u32 = 2;
}

/// The cells belong to the M's own thread, unless they say otherwise.
#[repr(C)]
pub(crate) struct M {
    pub(crate) record: MRecord,
    pub(super) lease: Lease,
    /// How long the current goroutine has run, as sysmon sees it.
    pub(super) age: AtomicU32,
    /// The goroutine that runs now, and whether it has woken itself.
    pub(crate) token: Cell<Token>,
    pub(crate) woken: Cell<bool>,
    /// How often the goroutine has been told to give way in this run.
    pub(super) forced_yields: Cell<u8>,
    /// Whoever gives a sleeping M a P sets this too, under the idle lock.
    pub(super) spinning: Cell<bool>,
    /// Whether the M woke from the network poller, and has yet to run what it found there.
    pub(super) from_network: Cell<bool>,
    /// Whether the M has taken its P for an errand.
    pub(super) starts_detached: Cell<bool>,
    scheduler: Cell<&'static Scheduler>,
    /// Goroutines that this M has started, less those that it has ended.
    pub(super) live: AtomicI64,
    /// The next goroutine id, and the end of this M's batch.
    pub(crate) ids: Cell<(u64, u64)>,
    random: Cell<u64>,
    pub(crate) free_gs: slab::Cache,
    pub(crate) stacks: stackful::Cache,
    pub(crate) yielder: Cell<Option<stackful::Yielder>>,
    /// Whether the goroutine is in a `blocking` call.
    pub(super) in_syscall: Cell<bool>,
    /// How many `lock_os_thread` calls have not been undone.
    pub(super) lock_depth: Cell<u32>,
    /// Set under the idle lock when this M's locked goroutine is to run: where it was found.
    pub(super) resume: Cell<Option<Source>>,
    /// The P that comes with `resume`.
    pub(super) passed: Cell<Option<&'static P>>,
    /// When sysmon set `age` to `SEEN`.
    pub(super) seen_at: AtomicU64,
    /// Whether this M counts in `Scheduler::burning`.
    pub(super) computing: AtomicBool,
    /// Whether the thread has a short slice in the kernel.
    pub(super) short_kernel_slice: AtomicBool,
}

// SAFETY: other threads use only the atomics, and the cells that say so under the idle lock.
unsafe impl Sync for M {}

impl M {
    pub(super) fn new(scheduler: &'static Scheduler) -> Self {
        Self {
            // SAFETY: the record is made of atomic integers.
            record: unsafe { std::mem::zeroed() },
            lease: Lease::new(),
            age: AtomicU32::new(age::FRESH),
            token: Cell::new(Token::NONE),
            woken: Cell::new(false),
            forced_yields: Cell::new(0),
            spinning: Cell::new(false),
            from_network: Cell::new(false),
            starts_detached: Cell::new(false),
            scheduler: Cell::new(scheduler),
            live: AtomicI64::new(0),
            ids: Cell::default(),
            random: Cell::new(if cfg!(loom) { 0 } else { fastrand::u64(..) }),
            free_gs: slab::Cache::default(),
            stacks: stackful::Cache::default(),
            yielder: Cell::new(None),
            in_syscall: Cell::new(false),
            lock_depth: Cell::new(0),
            resume: Cell::new(None),
            passed: Cell::new(None),
            seen_at: AtomicU64::new(0),
            computing: AtomicBool::new(false),
            short_kernel_slice: AtomicBool::new(false),
        }
    }

    /// Makes the calling thread an M of `scheduler` while `work` runs.
    pub(super) fn adopt(scheduler: &'static Scheduler, work: impl FnOnce(&'static M)) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);

        let reused = FREE_MS.lock().pop();
        let m = reused.unwrap_or_else(|| {
            let m: &M = Box::leak(Box::new(M::new(scheduler)));
            m.record.this.store(publish::address(m), Relaxed);
            publish::push(&BLOCK.all_ms, m, &m.record.next);
            m
        });
        m.scheduler.set(scheduler);
        m.record.id.store(NEXT_ID.fetch_add(1, Relaxed), Relaxed);
        let tid = rustix::thread::gettid().as_raw_pid();
        m.record.tid.store(tid as u32, Relaxed);
        m.set_state(MState::Other);
        scheduler.add_member(m);
        let outer = CURRENT.replace(Some(m));
        work(m);
        CURRENT.set(outer);
        m.free_gs.flush();
        m.stacks.flush();
        scheduler.remove_member(m);
        m.set_state(MState::Exited);
        FREE_MS.lock().push(m);
    }

    /// The calling thread's M. It is never inlined, because a stackful goroutine changes threads
    /// inside what the compiler takes for one function.
    #[inline(never)]
    pub(crate) fn current() -> Option<&'static M> {
        CURRENT.get()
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

    /// # Safety
    /// The address is 0 or an M's.
    pub(super) unsafe fn at(address: u64) -> Option<&'static M> {
        // SAFETY: Ms are never freed, and start with their record.
        unsafe { std::ptr::with_exposed_provenance::<M>(address as usize).as_ref() }
    }

    /// Every M that the process has had.
    pub(crate) fn all() -> impl Iterator<Item = &'static M> {
        // SAFETY: the list links Ms.
        let follow = |link: &AtomicU64| unsafe { M::at(link.load(Acquire)) };
        std::iter::successors(follow(&BLOCK.all_ms), move |m| follow(&m.record.next))
    }

    #[inline(always)]
    pub(crate) fn scheduler(&self) -> &'static Scheduler {
        self.scheduler.get()
    }

    /// The goroutine that this M runs.
    #[inline(always)]
    pub(crate) fn goroutine(&self) -> Option<&'static G> {
        // SAFETY: the field holds 0 or the address of a G.
        unsafe { G::at(self.record.g.load(Relaxed)) }
    }

    /// The P that this M holds. Outside a section it may be taken at any moment.
    #[inline]
    pub(crate) fn p(&self) -> Option<&'static P> {
        self.lease.peek()
    }

    pub(crate) fn state(&self) -> MState {
        MState::from_code(self.record.state.load(Relaxed).into()).unwrap_or(MState::Other)
    }

    pub(super) fn set_state(&self, state: MState) {
        self.record.state.store(state as u32, Relaxed);
    }

    pub(super) fn tid(&self) -> u32 {
        self.record.tid.load(Relaxed)
    }

    pub(crate) fn note(&self) -> Note<'_> {
        Note(&self.record.park)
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

    #[inline(always)]
    pub(crate) fn slice_is_spent(&self) -> bool {
        self.age.load(Relaxed) == age::SPENT
    }

    /// Makes a wait yield because the slice is spent.
    #[cold]
    pub(crate) fn force_yield(&self, cx: &mut Context<'_>) -> Poll<()> {
        /// After so many, whatever polls these waits is not passing `Pending` on to the scheduler.
        const MAX_FORCED_YIELDS: u8 = 128;
        let forced_yields = self.forced_yields.get();
        if forced_yields == MAX_FORCED_YIELDS || self.in_syscall.get() || self.goroutine().is_none()
        {
            return Poll::Ready(());
        }
        // A goroutine whose P was taken has been counted.
        if forced_yields == 0 && self.p().is_some() {
            self.add(|counters| &counters.preemptions, 1);
        }
        self.forced_yields.set(forced_yields + 1);
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl HasCounters for M {
    #[inline(always)]
    fn add(&self, counter: impl FnOnce(&Counters) -> &AtomicU64, amount: u64) {
        let counter = counter(&self.record.counters);
        counter.store(counter.load(Relaxed) + amount, Relaxed);
    }
}
