//! The two positions from which a thread changes the scheduler: with a P, or without one.

use super::p::LocalP;
use super::queue::Owner;
use super::{M, P, Scheduler};
use crate::clock;
use crate::publish::{Foreign, HasCounters, Kind, Recorder};
use gmp_abi::Counters;
use std::sync::atomic::AtomicU64;

/// The calling thread's M, inside a section, and the P that it holds.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub(super) m: &'static M,
    pub(super) p: &'static P,
}

impl Held {
    #[inline(always)]
    pub(super) fn scheduler(self) -> &'static Scheduler {
        self.m.scheduler()
    }

    #[inline(always)]
    pub(super) fn queue(self) -> Owner<'static> {
        // SAFETY: the calling thread holds the P, and no other can take it during a section.
        unsafe { self.p.queue.owner() }
    }

    #[inline(always)]
    pub(super) fn local(self) -> &'static LocalP {
        // SAFETY: the calling thread holds the P, and no other can take it during a section.
        unsafe { self.p.local() }
    }
}

impl M {
    /// Starts a section after a goroutine's run.
    #[inline(always)]
    pub(super) fn enter(&'static self) -> Option<Held> {
        self.lease.enter().map(|p| Held { m: self, p })
    }

    /// Runs `work` in a section.
    #[inline(always)]
    pub(super) fn section<R>(&'static self, work: impl FnOnce(Option<Held>) -> R) -> R {
        self.lease.section(|p| work(p.map(|p| Held { m: self, p })))
    }

    /// Runs `work` with this M's P, which is not taken meanwhile.
    #[inline(always)]
    pub(crate) fn with_p<R>(&self, work: impl FnOnce(Option<&'static P>) -> R) -> R {
        self.lease.section(work)
    }

    pub(super) fn unheld(&'static self) -> Unheld {
        Unheld {
            m: Some(self),
            scheduler: self.scheduler(),
        }
    }
}

impl HasCounters for Held {
    #[inline(always)]
    fn add(&self, counter: impl FnOnce(&Counters) -> &AtomicU64, amount: u64) {
        self.m.add(counter, amount);
    }
}

impl Recorder for Held {
    #[inline(always)]
    fn choose(&self, kind: Kind) -> u32 {
        self.local().samplers.choose(kind)
    }
}

/// A thread that holds no P of `scheduler`, and its M if it is one.
#[derive(Clone, Copy)]
pub(super) struct Unheld {
    pub(super) m: Option<&'static M>,
    pub(super) scheduler: &'static Scheduler,
}

impl HasCounters for Unheld {
    fn add(&self, counter: impl FnOnce(&Counters) -> &AtomicU64, amount: u64) {
        match self.m {
            Some(m) => m.add(counter, amount),
            None => Foreign.add(counter, amount),
        }
    }
}

impl Recorder for Unheld {
    fn choose(&self, kind: Kind) -> u32 {
        // Under loom the lock would order threads that the protocols must order by themselves.
        if cfg!(loom) {
            return 0;
        }
        let now = clock::coarse();
        let samplers = self.scheduler.samplers.lock();
        samplers.refresh(now);
        samplers.choose(kind)
    }
}
