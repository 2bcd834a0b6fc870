//! Taking a P from a thread that goes on with its goroutine, *detached*, until that next waits.

use super::shared_m::age;
use super::{M, P, Scheduler, SharedM, kernel};
use crate::atomic::Ordering::Relaxed;
use crate::publish::{Foreign, HasCounters};
use gmp_abi::MState;

impl Scheduler {
    /// Takes `p` from `m`, which goes on with its goroutine, and passes the P on. False if `m` is
    /// in a section. With `wants_backlog`, the P's next holder moves queued goroutines to the
    /// backlog. The caller holds `world`.
    pub(super) fn take_p(
        &self,
        m: &'static SharedM,
        p: &'static P,
        computing: bool,
        wants_backlog: bool,
    ) -> bool {
        let Some(claim) = m.lease.claim(p) else {
            return false;
        };
        let mut idle = self.lock_idle();
        if !claim.take() {
            return false;
        }
        m.set_computing(self, computing);
        idle.unbind(m, p, MState::Detached);
        m.age.store(age::SPENT, Relaxed);
        p.set_short_runs(false);
        match wants_backlog {
            true => p.wants_backlog.store(true, Relaxed),
            // SAFETY: the P has been taken, and is passed on only below.
            false => unsafe { p.local() }.tail_at_last_take.set(p.queue.tail()),
        }
        Foreign.handed_off(p.id, m.tid(), true);
        idle.release(p);
        idle.recheck_work();
        true
    }
}

impl SharedM {
    /// Counts this M among those that use a CPU without a P, or no longer.
    pub(super) fn set_computing(&self, scheduler: &Scheduler, computing: bool) {
        match (self.computing.swap(computing, Relaxed), computing) {
            (false, true) => scheduler.computing.fetch_add(1, Relaxed),
            (true, false) => scheduler.computing.fetch_sub(1, Relaxed),
            _ => 0,
        };
    }

    /// Has the kernel run this M's thread ahead of those that compute when it wakes, or no longer.
    pub(super) fn set_short_kernel_slice(&self, short: bool) {
        if self.short_kernel_slice.load(Relaxed) != short {
            self.short_kernel_slice.store(short, Relaxed);
            kernel::set_short_kernel_slice(self.tid(), short);
        }
    }
}

impl M {
    /// Ends this M's time as a detached thread. The idle lock orders this after `take_p`'s writes.
    pub(super) fn reattach(&self, state: MState) {
        let scheduler = self.scheduler();
        let _idle = scheduler.lock_idle();
        self.set_state(state);
        self.set_computing(scheduler, false);
    }
}
