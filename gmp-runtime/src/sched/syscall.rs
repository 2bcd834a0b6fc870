//! Calls that block the thread: Go's `entersyscall` and `exitsyscall`.

use super::M;
use super::held::Held;
use crate::atomic::Ordering::Relaxed;
use crate::clock::NEVER;
use crate::goroutine::G;
use crate::publish::{HasCounters, Recorder};
use crate::stackful::Yielder;
use gmp_abi::GStatus::{Runnable, Running, Syscall};
use gmp_abi::{MState, Source};

/// Runs `call`, which may block its thread, while other goroutines use the P.
///
/// Afterwards the goroutine takes its old P if that is idle, else any idle one, and else waits its
/// turn in the global queue. Outside a goroutine this only calls `call`.
///
/// ```
/// let text = gmp_runtime::run(async {
///     gmp_runtime::blocking(|| std::fs::read_to_string("/proc/self/comm"))
/// });
/// assert!(text.is_ok());
/// ```
pub fn blocking<R>(call: impl FnOnce() -> R) -> R {
    let _call = M::current().and_then(M::entersyscall);
    call()
}

/// A blocking call under way. Dropping it is `exitsyscall`.
pub(super) struct Call {
    m: &'static M,
    g: &'static G,
    old_p: Option<usize>,
    /// Taken from the M for the length of the call, so that a stackful goroutine stays on this
    /// thread.
    yielder: Option<Yielder>,
}

impl M {
    pub(super) fn entersyscall(&'static self) -> Option<Call> {
        let g = self.goroutine()?;
        if self.in_syscall.replace(true) {
            return None;
        }
        let old_p = self.section(|held| {
            let Some(held) = held else {
                g.casgstatus(Running, Syscall, &self.unheld(), |state| state);
                self.reattach(MState::Syscall);
                return None;
            };
            g.casgstatus(Running, Syscall, &held, |state| state);
            held.handed_off(held.p.id, self.tid(), false);
            held.hand_off(MState::Syscall);
            Some(held.p.id)
        });
        Some(Call {
            m: self,
            g,
            old_p,
            yielder: self.yielder.take(),
        })
    }

    fn exitsyscall(&'static self, g: &'static G, old_p: Option<usize>) {
        let scheduler = self.scheduler();
        let mut idle = scheduler.lock_idle();
        if let Some(p) = idle
            .orphans
            .pop()
            .or_else(|| idle.pop_p(|p| Some(p.id) == old_p))
        {
            idle.bind(self, p, false);
            // An orphan may have been woken to search for work, which this M will not do.
            idle.recheck_work();
            drop(idle);
            let held = Held { m: self, p };
            if Some(p.id) != old_p {
                held.renew_slice();
            }
            g.casgstatus(Syscall, Running, &held, |state| state);
            return;
        }
        g.casgstatus(Syscall, Runnable, &self.unheld(), |state| state);
        if !idle.closed {
            self.set_state(MState::Other);
            idle.returning.push_back(self);
            scheduler.returning.fetch_add(1, Relaxed);
            scheduler.global_len().fetch_add(1, Relaxed);
        }
        while self.p().is_none() && !idle.closed {
            drop(idle);
            self.note().sleep_until(NEVER);
            idle = scheduler.lock_idle();
        }
        drop(idle);
        // Unlike `Held::begin`, this keeps `NOTIFIED`: a wake-up may have come during the call.
        if let Some(held) = self.enter() {
            held.renew_slice();
            held.scheduled(g, held.p.id, Source::Global);
            g.casgstatus(Runnable, Running, &held, |state| state);
        } else {
            self.set_state(MState::Detached);
            g.take_sample();
            g.casgstatus(Runnable, Running, &self.unheld(), |state| state);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.m.section(|_| self.m.exitsyscall(self.g, self.old_p));
        self.m.in_syscall.set(false);
        self.m.yielder.set(self.yielder);
    }
}

impl Held {
    /// Gives the P to a goroutine that is back from a blocking call, if one waits.
    pub(super) fn admit_returning(self) -> bool {
        let scheduler = self.scheduler();
        if scheduler.returning.load(Relaxed) == 0 {
            return false;
        }
        let mut idle = scheduler.lock_idle();
        if idle.returning.is_empty() {
            return false;
        }
        self.unbind(&mut idle, MState::Idle);
        idle.give_to_returning(self.p)
    }
}
