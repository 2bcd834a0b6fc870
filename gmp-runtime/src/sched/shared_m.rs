//! The part of an M that other threads use. It holds nothing but atomics and a lock, so the compiler
//! finds it `Sync` by itself. The rest of the M is in `m`.

use super::P;
use super::lease::Lease;
use super::locked::Resume;
use crate::atomic::Ordering::{Acquire, Relaxed};
use crate::goroutine::G;
use crate::lock::{Lock, Rank};
use crate::note::Note;
use crate::publish::BLOCK;
use gmp_abi::{MRecord, MState};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};

/// Values of [`SharedM::age`].
pub(super) mod age {
    /// sysmon has not looked since the M's last checkpoint.
    pub(crate) const FRESH: u32 = 0;
    /// sysmon has looked. The M goes through a checkpoint at its next switch.
    pub(crate) const SEEN: u32 = 1;
    /// The same goroutine still ran a slice later. It yields at its next wait.
    pub(crate) const SPENT: u32 = 2;
}

#[repr(C)]
pub(crate) struct SharedM {
    pub(crate) record: MRecord,
    pub(super) lease: Lease,
    /// How long the current goroutine has run, as sysmon sees it.
    pub(super) age: AtomicU32,
    /// When sysmon set `age` to `SEEN`.
    pub(super) seen_at: AtomicU64,
    /// Goroutines that this M has started, less those that it has ended. Only its thread writes it.
    pub(super) live: AtomicI64,
    /// Whether this M counts in `Scheduler::spinning`. Whoever gives the M a P sets it, under the
    /// idle lock. From then on only the M's thread uses it.
    spinning: AtomicBool,
    /// Whether this M counts in `Scheduler::computing`.
    pub(super) computing: AtomicBool,
    /// Whether the thread has asked the kernel for short slices.
    pub(super) short_kernel_slice: AtomicBool,
    /// Set when the goroutine that is locked to this M is to run.
    pub(super) resume: Lock<Option<Resume>>,
}

impl SharedM {
    pub(super) fn new() -> Self {
        Self {
            // SAFETY: the record is made of atomic integers.
            record: unsafe { std::mem::zeroed() },
            lease: Lease::new(),
            age: AtomicU32::new(age::FRESH),
            seen_at: AtomicU64::new(0),
            live: AtomicI64::new(0),
            spinning: AtomicBool::new(false),
            computing: AtomicBool::new(false),
            short_kernel_slice: AtomicBool::new(false),
            resume: Lock::new(Rank::Leaf, None),
        }
    }

    /// # Safety
    /// The address is 0 or an M's.
    pub(super) unsafe fn at(address: u64) -> Option<&'static Self> {
        // SAFETY: Ms are never freed, and start with this part, which starts with the record.
        unsafe { std::ptr::with_exposed_provenance::<Self>(address as usize).as_ref() }
    }

    /// Every M that the process has had.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        // SAFETY: the list links Ms.
        let follow = |link: &AtomicU64| unsafe { Self::at(link.load(Acquire)) };
        std::iter::successors(follow(&BLOCK.all_ms), move |m| follow(&m.record.next))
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

    pub(super) fn is_spinning(&self) -> bool {
        self.spinning.load(Relaxed)
    }

    pub(super) fn set_spinning(&self, spinning: bool) {
        self.spinning.store(spinning, Relaxed);
    }

    pub(super) fn tid(&self) -> u32 {
        self.record.tid.load(Relaxed)
    }

    pub(crate) fn note(&self) -> Note<'_> {
        Note(&self.record.park)
    }

    #[inline(always)]
    pub(crate) fn slice_is_spent(&self) -> bool {
        self.age.load(Relaxed) == age::SPENT
    }
}
