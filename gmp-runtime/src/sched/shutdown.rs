//! The end of a runtime: stop every P, and drop every goroutine that is not running.
//!
//! A running goroutine is marked instead, and its own thread drops it when it next waits.

use super::locked::Resume;
use super::{M, Scheduler};
use crate::clock::{self, MICROSECOND, MILLISECOND};
use crate::goroutine::waker::{self, Token};
use crate::goroutine::{G, State, slab};
use gmp_abi::{GStatus, Source};
use std::thread::JoinHandle;

/// How long shutdown waits for running goroutines to reach a wait.
const GRACE: u64 = 100 * MILLISECOND;

impl Scheduler {
    pub(crate) fn shut_down(&'static self, sysmon: Option<JoinHandle<()>>) {
        let world = self.world.lock();
        self.stop_the_world();
        self.global.lock().close();
        let mut idle = self.lock_idle();
        idle.closed = true;
        while let Some(m) = idle.ms.pop().or_else(|| idle.pop_returning()) {
            idle.wake(m);
        }
        drop(idle);
        let wakers = self.retire_ps(0);
        drop(world);
        self.sysmon().wake();
        if let Some(sysmon) = sysmon {
            sysmon.join().expect("sysmon does not panic");
        }
        if self.goroutines() > 0 {
            M::adopt(self, |m| self.drop_goroutines(m));
        }
        self.shrink_queues();
        // Timers and sockets that outlive the runtime move to whoever polls them next.
        wakers.into_iter().for_each(waker::wake_contained);
        self.poller.wake_all();

        let deadline = clock::now() + GRACE;
        while self.lock_idle().threads > 0 && clock::now() < deadline {
            self.run_thread().sleep_until(deadline);
        }
        let mut idle = self.lock_idle();
        idle.shutdown_done = true;
        self.release_if_unused(idle);
    }

    fn drop_goroutines(&'static self, m: &'static M) {
        // One that another thread is waking is runnable, and not yet in the queue.
        while self.cancel_all(m) {
            let mut found = false;
            while let Some(g) = self.pop_any() {
                found = true;
                if g.state().has(State::LOCKED) {
                    let (source, p) = (Source::Global, None);
                    self.lock_idle().resume_owner(g, Resume { source, p });
                } else {
                    m.cancel(g);
                    m.forget_lock();
                }
            }
            if !found {
                self.run_thread().nap(100 * MICROSECOND);
            }
        }
    }

    /// A goroutine from the global queue, or from the backlog even if that is closed.
    fn pop_any(&self) -> Option<&'static G> {
        let mut found = self.pop_global();
        if found.is_none() {
            self.drain_backlog(1, |g| found = Some(g));
        }
        found
    }

    /// Marks every goroutine, and queues the parked ones. Returns whether any is runnable.
    fn cancel_all(&'static self, m: &'static M) -> bool {
        let cancel = |state: State| {
            let ours = !state.is(GStatus::Dead) && state.scheduler() == self.index;
            ours.then(|| state.with(State::CANCELLED))
        };
        let mut runnable = false;
        for g in slab::all() {
            let Ok(state) = g.update(cancel) else {
                continue;
            };
            if state.is(GStatus::Waiting) {
                m.unheld().unpark(g, Token::new(g, state));
            }
            runnable |= state.is(GStatus::Waiting) || state.is(GStatus::Runnable);
        }
        runnable
    }
}
