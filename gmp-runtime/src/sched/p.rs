//! The P: the right to run goroutines, with a run queue and timers.

use super::SharedM;
use super::queue::RunQueue;
use super::wakers::Wakers;
use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::atomic::{self, Padded};
use crate::lock::{Lock, Rank};
use crate::publish::{BLOCK, Samplers};
use crate::time::Timers;
use gmp_abi::{MAX_PS, MAX_SCHEDULERS, PRecord, PStatus};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// How many Ps are left for each runtime that may yet start.
const FEW: usize = 4;

static PS: [OnceLock<&P>; MAX_PS] = [const { OnceLock::new() }; _];

#[repr(C, align(128))]
pub(crate) struct P {
    /// Goroutines run, with wrapping.
    pub(super) ticks: AtomicU32,
    local: HolderOnly,
    /// Whether the next checkpoint is to move queued goroutines to the backlog.
    pub(super) wants_backlog: AtomicBool,
    pub(super) wakers: Wakers,
    run_length: Padded<RunLength>,
    /// The index in the status block.
    pub(crate) id: usize,
    pub(crate) record: &'static PRecord,
    pub(crate) queue: RunQueue,
    pub(crate) timers: Timers,
}

/// The part of a P that only its holder uses.
#[repr(C)]
pub(super) struct LocalP {
    /// The tick of the next checkpoint.
    pub(super) checkpoint_at: Cell<u32>,
    pub(super) samplers: Samplers,
    pub(super) last_checkpoint: Cell<Checkpoint>,
    /// The ring's tail when the P was last taken, or last filled the backlog.
    pub(super) tail_at_last_take: Cell<u32>,
    /// The ring's tail after the P last took a share of the backlog.
    pub(super) tail_at_last_share: Cell<u32>,
    /// Whether the P has run out of other work and served the backlog since its last checkpoint.
    pub(super) served_backlog: Cell<bool>,
}

struct HolderOnly(LocalP);

// SAFETY: only `P::local` reaches the contents, and a P changes hands under the idle lock.
unsafe impl Sync for HolderOnly {}

/// What a P's holder remembers from one checkpoint to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Checkpoint {
    pub(super) time: u64,
    pub(super) ticks: u32,
    pub(super) head: u32,
    /// When the holder last offered its queue to an idle P.
    pub(super) shared: u64,
}

/// How long a P's goroutines run. Other threads read this often, and the holder seldom changes it.
#[derive(Default)]
struct RunLength {
    /// The runs are so short that a short queue drains before another thread could wake up to help.
    short: atomic::AtomicBool,
    /// The runs take no longer than passing a few cache lines to another core.
    tiny: atomic::AtomicBool,
    /// One thief may take from a short queue although the runs are tiny.
    offered: atomic::AtomicBool,
}

impl P {
    pub(super) fn new(id: usize, record: &'static PRecord) -> Self {
        Self {
            ticks: AtomicU32::new(0),
            local: HolderOnly(LocalP {
                checkpoint_at: Cell::new(0),
                samplers: Samplers::new(),
                last_checkpoint: Cell::default(),
                tail_at_last_take: Cell::new(0),
                tail_at_last_share: Cell::new(0),
                served_backlog: Cell::new(false),
            }),
            wants_backlog: AtomicBool::new(false),
            wakers: Wakers::new(),
            run_length: Padded::default(),
            id,
            record,
            queue: RunQueue::new(record),
            timers: Timers::new(&record.next_timer),
        }
    }

    /// Claims the `count` lowest unused Ps for a runtime, stopped, if there are so many.
    ///
    /// With `or_fewer`, a runtime that is not the only one leaves a few for each that may yet start,
    /// as when a test binary starts one for each CPU.
    pub(super) fn claim(
        mut count: usize,
        or_fewer: bool,
        scheduler: usize,
    ) -> Option<Vec<&'static P>> {
        process_static! {
            static CLAIMING: Lock<()> = Lock::new(Rank::Leaf, ());
        }
        let _claiming = CLAIMING.lock();
        let unused = |id: &usize| BLOCK.ps[*id].status.load(Acquire) == PStatus::Unused as u32;
        if or_fewer && count <= MAX_PS {
            let free = (0..MAX_PS).filter(unused).count();
            if free < MAX_PS {
                let share = free.saturating_sub(FEW * MAX_SCHEDULERS).max(FEW);
                count = count.min(share).min(free).max(1);
            }
        }
        let ids: Vec<_> = (0..MAX_PS).filter(unused).take(count).collect();
        let claim = |&id: &usize| {
            let p = *PS[id].get_or_init(|| Box::leak(Box::new(P::new(id, &BLOCK.ps[id]))));
            p.record.scheduler.store(scheduler as u32, Relaxed);
            p.set_status(PStatus::Stopped);
            BLOCK.p_count.fetch_max(id as u32 + 1, Release);
            p
        };
        (ids.len() == count).then(|| ids.iter().map(claim).collect())
    }

    /// # Safety
    /// The caller holds the P, or has taken it from its holder and not yet passed it on.
    #[inline(always)]
    pub(super) unsafe fn local(&self) -> &LocalP {
        &self.local.0
    }

    pub(super) fn status(&self) -> PStatus {
        PStatus::from_code(self.record.status.load(Acquire).into()).unwrap_or(PStatus::Unused)
    }

    pub(super) fn set_status(&self, status: PStatus) {
        self.record.status.store(status as u32, Release);
    }

    /// The M that holds this P, or did a moment ago.
    pub(crate) fn holder(&self) -> Option<&'static SharedM> {
        // SAFETY: the field holds 0 or the address of an M.
        unsafe { SharedM::at(self.record.m.load(Acquire)) }
    }

    #[inline(always)]
    pub(super) fn has_short_runs(&self) -> bool {
        self.run_length.short.load(Relaxed)
    }

    pub(super) fn set_short_runs(&self, short: bool) {
        if self.has_short_runs() != short {
            self.run_length.short.store(short, Relaxed);
        }
    }

    /// This counts only while the P has short runs.
    pub(super) fn set_tiny_runs(&self, tiny: bool) {
        if self.run_length.tiny.load(Relaxed) != tiny {
            self.run_length.tiny.store(tiny, Relaxed);
        }
    }

    pub(super) fn offer_queue(&self) {
        self.run_length.offered.store(true, Relaxed);
    }

    /// Whether a thief may take from the ring now.
    ///
    /// The few goroutines of a P with tiny runs may do nothing but wake one another. Split over two
    /// Ps they run several times slower, and keep emptying one P's queue, so that it steals again
    /// at once. With one theft for each offer they soon gather on one P, while independent
    /// goroutines stay apart.
    pub(super) fn admits_thief(&self) -> bool {
        let offered = &self.run_length.offered;
        !(self.has_short_runs() && self.run_length.tiny.load(Relaxed))
            || self.has_surplus()
            || offered.load(Relaxed) && offered.swap(false, Relaxed)
    }

    /// Whether enough is queued here to be worth waking another thread for.
    #[inline]
    pub(super) fn has_surplus(&self) -> bool {
        /// A queue of this length is worth sharing however fast it moves.
        const LONG: u32 = 32;
        match self.has_short_runs() {
            true => self.queue.ring_len() >= LONG,
            false => !self.queue.is_empty(),
        }
    }
}
