//! An M's hold on its P, which another thread can end while the M runs a goroutine.
//!
//! The M uses its P only inside a *section*. It sets `inside` and then reads the P's pointer. A
//! thread that takes the P sets `CLAIMED` in that pointer and then reads `inside`. With a fence
//! between each one's write and read, at least one of them sees the other. The M's side is on every
//! switch, so the taker pays for both fences; see `membarrier`. An M that finds `CLAIMED` clears it
//! and keeps the P.
//!
//! An M is inside all the time that it is not running user code. The `world` lock allows one taker
//! at a time.

use super::{P, membarrier};
use crate::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::atomic::{AtomicBool, AtomicPtr, fence};

const CLAIMED: usize = 1;

pub(super) struct Lease {
    p: AtomicPtr<P>,
    inside: AtomicBool,
    has_membarrier: bool,
}

/// A P whose pointer has `CLAIMED` set, and whose M was then seen outside a section.
pub(super) struct Claim<'a> {
    lease: &'a Lease,
    claimed: *mut P,
}

#[inline(always)]
fn without_claim(p: *mut P) -> Option<&'static P> {
    // SAFETY: without `CLAIMED` the pointer is null or a P, and Ps are never freed.
    unsafe { p.map_addr(|address| address & !CLAIMED).as_ref() }
}

impl Lease {
    pub(super) fn new() -> Self {
        Self {
            p: AtomicPtr::default(),
            inside: AtomicBool::new(true),
            has_membarrier: membarrier::is_available(),
        }
    }

    /// Starts a section. The P, if there is one, stays until [`Self::leave`].
    #[inline(always)]
    pub(super) fn enter(&self) -> Option<&'static P> {
        self.inside.store(true, Relaxed);
        if self.has_membarrier {
            membarrier::light();
        } else {
            fence(SeqCst);
        }
        let p = self.p.load(Acquire);
        if p.addr() & CLAIMED != 0 {
            return self.refuse();
        }
        // SAFETY: it is null or a P.
        unsafe { p.as_ref() }
    }

    /// Clears `CLAIMED`, and returns the P unless the taker was quicker.
    #[cold]
    fn refuse(&self) -> Option<&'static P> {
        let clear = |p: *mut P| Some(p.map_addr(|address| address & !CLAIMED));
        let (Ok(p) | Err(p)) = self.p.fetch_update(AcqRel, Acquire, clear);
        without_claim(p)
    }

    #[inline(always)]
    pub(super) fn leave(&self) {
        self.inside.store(false, Release);
    }

    /// Runs `work` in a section, which may be nested in another.
    #[inline(always)]
    pub(super) fn section<R>(&self, work: impl FnOnce(Option<&'static P>) -> R) -> R {
        let nested = self.inside.load(Relaxed);
        let result = work(self.enter());
        self.inside.store(nested, Release);
        result
    }

    /// Whether the M was inside a moment ago.
    pub(super) fn seems_inside(&self) -> bool {
        self.inside.load(Relaxed)
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<&'static P> {
        without_claim(self.p.load(Acquire))
    }

    /// Changes the P of an M that is inside.
    pub(super) fn set(&self, p: Option<&'static P>) {
        let p = p.map_or(std::ptr::null(), std::ptr::from_ref);
        self.p.swap(p.cast_mut(), AcqRel);
    }

    /// The first step of taking `p`. None if the M is inside, or does not hold it.
    pub(super) fn claim(&self, p: &'static P) -> Option<Claim<'_>> {
        let plain = std::ptr::from_ref(p).cast_mut();
        let claimed = plain.map_addr(|address| address | CLAIMED);
        self.p
            .compare_exchange(plain, claimed, AcqRel, Relaxed)
            .ok()?;
        fence(SeqCst);
        let fenced = !self.has_membarrier || membarrier::heavy();
        if fenced && !self.inside.load(Acquire) {
            return Some(Claim {
                lease: self,
                claimed,
            });
        }
        self.p
            .compare_exchange(claimed, plain, AcqRel, Relaxed)
            .ok();
        None
    }
}

impl Claim<'_> {
    /// Takes the P, unless the M has come inside since the claim.
    pub(super) fn take(self) -> bool {
        let (p, none) = (&self.lease.p, std::ptr::null_mut());
        p.compare_exchange(self.claimed, none, AcqRel, Relaxed)
            .is_ok()
    }
}
