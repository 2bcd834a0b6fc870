//! The end of a runtime. Every goroutine is dropped exactly once, and none that is running is
//! waited for longer than [`GRACE`].
//!
//! # The protocol
//!
//! The run thread does all of this, in [`Scheduler::shut_down`].
//!
//! 1. **Stop the world.** Each P is given up, or taken from its goroutine. From here on no
//!    goroutine is dequeued to run. Those that are running go on, detached.
//! 2. **Close the global queue** to new goroutines. A spawn without a P goes through that queue, so
//!    the set of goroutines can now only shrink.
//! 3. **Set `Idle::closed`**, and wake the Ms that sleep or wait for a P. An M that finds the flag
//!    ends, unless it has a goroutine. No more threads are made.
//! 4. **Retire the Ps.** Their goroutines move to the global queue, and their timers' wakers are
//!    kept for step 7. Another runtime may claim the Ps at once.
//! 5. **Join sysmon.** This comes after `world` is released, since sysmon takes that lock.
//! 6. **Drop the goroutines**, on the run thread, which becomes an M for it. A pass over the slabs
//!    sets `CANCELLED` on each goroutine and queues those that are parked; then the queue is
//!    emptied. That is repeated until a pass finds none parked or runnable.
//! 7. **Wake the waiters on timers and sockets** that outlive the runtime, so that they register
//!    elsewhere.
//! 8. **Wait for the threads**, for at most [`GRACE`]. Then set `Idle::shutdown_done`.
//!
//! # The races
//!
//! | meanwhile | what happens |
//! |---|---|
//! | Another thread wakes a parked goroutine. | The waker and step 6 both try to make it runnable, and the winner queues it. A waker that has won may not have queued it yet, which is why step 6 repeats until none is runnable. |
//! | Another thread spawns. | The test for step 2 and the push are under one lock. Either step 6 finds the goroutine, or the spawner drops it and its handle gets an error. A `Handle` also compares the queue's epoch, so it never reaches the next runtime. |
//! | A goroutine is running. | `CANCELLED` is in the word that parking and yielding change. Either the goroutine's thread finds the flag and drops the goroutine itself, or step 6 finds it parked or runnable. |
//! | A goroutine is in a blocking call. | When the call returns it finds `closed`, or is woken by step 3. It goes on without a P, as a running goroutine. It is runnable for a moment without being queued, and step 6 waits that out. |
//! | A goroutine is locked to its thread. | Step 6 sends it to that thread with no P, which tells the thread to drop it. |
//! | A destructor wakes or spawns. | A woken goroutine joins the global queue, which step 6 empties. A new one is dropped at once. |
//! | A thread outlasts the grace. | The scheduler stays claimed. The last thread and step 8 each test, under the idle lock, whether the other is done, and the second frees the scheduler for another runtime. |
//!
//! The models in `loom::shutdown` check the first five, and that the scheduler is freed.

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
        // A goroutine that another thread is waking is runnable, and may not be in the queue yet.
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

    /// Sets `CANCELLED` on every goroutine, and queues the parked ones. Returns whether any is
    /// runnable.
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
