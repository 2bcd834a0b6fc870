//! Goroutines that are locked to their thread. The M then runs nothing else: it gives up its P
//! when the goroutine waits, and whoever dequeues the goroutine gives it another.

use super::execute::Outcome;
use super::held::Held;
use super::idle::IdleGuard;
use super::{M, P};
use crate::atomic::Ordering::Relaxed;
use crate::clock::NEVER;
use crate::goroutine::{G, State};
use crate::publish::{self, HasCounters};
use gmp_abi::{MState, Source};

/// Locks the calling goroutine to its thread: it runs on no other, and no other goroutine runs
/// there, until [`unlock_os_thread`] has been called as often. If the goroutine ends while locked,
/// the thread ends too, so that no other goroutine meets what it changed.
///
/// # Panics
/// Outside a goroutine.
#[track_caller]
pub fn lock_os_thread() {
    let m = M::expect("lock_os_thread");
    let Some(g) = m.goroutine() else { return };
    if m.lock_depth.replace(m.lock_depth.get() + 1) == 0 {
        g.extras().locked_to.set(Some(m));
        g.update(|state| Some(state.with(State::LOCKED))).ok();
        m.record.locked_g.store(publish::address(g), Relaxed);
    }
}

/// Undoes one [`lock_os_thread`]. With none to undo, it does nothing.
pub fn unlock_os_thread() {
    if let Some(m) = M::current()
        && let Some(g) = m.goroutine()
        && m.lock_depth.replace(m.lock_depth.get().saturating_sub(1)) == 1
    {
        g.update(|state| Some(state.without(State::LOCKED))).ok();
        m.record.locked_g.store(0, Relaxed);
    }
}

/// The order to an M to go on with the goroutine that is locked to it.
pub(super) struct Resume {
    /// Where the goroutine was found.
    pub(super) source: Source,
    /// The P to run it on. With none, the runtime has shut down and the M drops the goroutine.
    pub(super) p: Option<&'static P>,
}

impl IdleGuard<'_> {
    /// Gives `resume` to the M to which `g` is locked, and wakes that M.
    pub(super) fn resume_owner(&mut self, g: &G, resume: Resume) {
        let owner = g.extras().locked_to.get().expect("the goroutine is locked");
        *owner.resume.lock() = Some(resume);
        self.wake(owner);
    }
}

impl Held {
    /// Leaves the P for the M to which `g` is locked. That M binds it itself, since it may not yet
    /// have given up the P on which `g` last ran.
    #[cold]
    pub(super) fn pass_to_owner(self, g: &G, source: Source) {
        let mut idle = self.scheduler().lock_idle();
        self.unbind(&mut idle, MState::Idle);
        let p = Some(self.p);
        idle.resume_owner(g, Resume { source, p });
    }
}

impl M {
    /// Runs `g`, and nothing else, for as long as it is locked. `after` is the M's P and the
    /// outcome of the run that has just ended. Returns the same for the last run, or none if `g`
    /// ended while locked.
    #[cold]
    pub(super) fn serve_locked(
        &'static self,
        mut after: (Option<Held>, Outcome),
        g: &'static G,
    ) -> Option<(Option<Held>, Outcome)> {
        while self.lock_depth.get() != 0 {
            let (held, outcome) = after;
            if let Some(held) = held {
                held.handed_off(held.p.id, self.tid(), false);
                held.hand_off(MState::Other);
            }
            if outcome == Outcome::Ended {
                self.forget_lock();
                return None;
            }
            let source = self.await_resume();
            after = match self.enter() {
                Some(held) => {
                    held.renew_slice();
                    held.execute(g, source)
                }
                None => {
                    self.cancel(g);
                    (None, Outcome::Ended)
                }
            };
        }
        Some(after)
    }

    pub(super) fn forget_lock(&self) {
        self.lock_depth.set(0);
        self.record.locked_g.store(0, Relaxed);
    }

    fn await_resume(&'static self) -> Source {
        loop {
            let mut idle = self.scheduler().lock_idle();
            let resume = self.resume.lock().take();
            if let Some(Resume { source, p }) = resume {
                if let Some(p) = p {
                    idle.bind(self, p, false);
                }
                return source;
            }
            self.set_state(MState::Other);
            drop(idle);
            self.note().sleep_until(NEVER);
        }
    }
}
