//! Taking a P from a thread that goes on with its goroutine, *detached*, until that next waits.

use super::m::age;
use super::{M, P, Scheduler, kernel};
use crate::atomic::Ordering::Relaxed;
use crate::publish::{Foreign, Tally};
use gmp_abi::MState;

impl Scheduler {
    /// Takes `p` from `m`, which goes on with its goroutine, and passes it on. It fails if `m` is
    /// in the scheduler's code. With `clogged`, the next holder sets queued goroutines aside. The
    /// caller holds `world`.
    pub(super) fn take_p(
        &self,
        m: &'static M,
        p: &'static P,
        burning: bool,
        clogged: bool,
    ) -> bool {
        let Some(claim) = m.lease.claim(p) else {
            return false;
        };
        let mut idle = self.lock_idle();
        if !claim.take() {
            return false;
        }
        m.set_burning(self, burning);
        idle.unbind(m, p, MState::Detached);
        m.age.store(age::SPENT, Relaxed);
        p.set_brisk(false);
        match clogged {
            true => p.clogged.store(true, Relaxed),
            false => p.set_aside_at.set(p.queue.tail()),
        }
        Foreign.handed_off(p.id, m.tid(), true);
        idle.release(p);
        idle.cover_idle();
        true
    }
}

impl M {
    /// Counts this M among those that use a CPU without a P, or no longer.
    pub(super) fn set_burning(&self, scheduler: &Scheduler, burning: bool) {
        match (self.burning.swap(burning, Relaxed), burning) {
            (false, true) => scheduler.burning.fetch_add(1, Relaxed),
            (true, false) => scheduler.burning.fetch_sub(1, Relaxed),
            _ => 0,
        };
    }

    /// Has the kernel run this M's thread ahead of those that compute when it wakes, or no longer.
    pub(super) fn set_short_slice(&self, short: bool) {
        if self.short_slice.load(Relaxed) != short {
            self.short_slice.store(short, Relaxed);
            kernel::set_short_slice(self.tid(), short);
        }
    }

    /// Ends this M's time as a detached thread. The lock orders it after what the taker wrote.
    pub(super) fn reattach(&self, state: MState) {
        let scheduler = self.scheduler();
        let _idle = scheduler.lock_idle();
        self.set_state(state);
        self.set_burning(scheduler, false);
    }
}
