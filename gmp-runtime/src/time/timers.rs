//! The timers of one P, or of the background thread. Any thread may set, cancel or fire them.
//!
//! Wakers are woken and dropped only after the lock is released, because they are user code.

use super::wheel::{Key, Wheel};
use crate::background;
use crate::clock::NEVER;
use crate::goroutine::waker;
use crate::lock::{Guard, Lock, Rank};
use crate::sched::M;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

/// How many timers fire at a time, give or take a tick: what a ring has room for.
const BATCH: usize = 96;

pub(crate) struct Timers {
    /// The earliest deadline, or 0 for none.
    published: &'static AtomicU64,
    state: Lock<State>,
}

struct State {
    /// The index of the poller beside which these timers are run, while they are.
    owner: Option<usize>,
    wheel: Wheel,
    /// How often the wheel has been replaced. A key is of no use in a later one.
    epoch: u32,
}

/// A timer that is set. It must be finished or cancelled.
#[derive(Clone, Copy)]
pub(super) struct Timer {
    timers: &'static Timers,
    key: Key,
    epoch: u32,
}

/// What became of a timer. Unless it is waiting, it is no longer set.
pub(super) enum Progress {
    Waiting,
    Fired,
    /// Its wheel is gone, or it would wake another waker. It may have fired before that.
    Withdrawn,
}

impl Timers {
    pub(crate) fn new(published: &'static AtomicU64) -> Self {
        let wheel = Wheel::new();
        let state = Lock::new(
            Rank::Leaf,
            State {
                owner: None,
                wheel,
                epoch: 0,
            },
        );
        Self { published, state }
    }

    /// No timer is due before this.
    #[inline]
    pub(crate) fn next(&self) -> u64 {
        match self.published.load(Relaxed) {
            0 => NEVER,
            next => next,
        }
    }

    #[inline]
    fn publish(&self, earliest: u64) {
        if earliest != self.next() {
            let next = if earliest == NEVER {
                0
            } else {
                earliest.max(1)
            };
            self.published.store(next, Relaxed);
        }
    }

    pub(crate) fn open(&self, owner: usize) {
        self.state.lock().owner = Some(owner);
    }

    /// Takes no more timers, and gives up the wakers of those that are set.
    pub(crate) fn close(&self, wakers: &mut Vec<Waker>) {
        let mut state = self.state.lock();
        state.owner = None;
        self.replace_wheel(state).evict(|waker| wakers.push(waker));
    }

    /// Whether [`Self::shrink`] would free anything.
    pub(crate) fn is_oversized(&self) -> bool {
        self.state.lock().wheel.is_oversized()
    }

    /// Frees a wheel that a burst has left nearly empty. Its timers cannot move, so their wakers
    /// are woken, and they are set again when polled.
    pub(crate) fn shrink(&self) {
        let state = self.state.lock();
        if state.wheel.is_oversized() {
            self.replace_wheel(state).evict(waker::wake_contained);
        }
    }

    fn replace_wheel(&self, mut state: Guard<'_, State>) -> Wheel {
        state.epoch = state.epoch.wrapping_add(1);
        self.publish(NEVER);
        std::mem::replace(&mut state.wheel, Wheel::new())
    }

    /// Passes a batch of the wakers that are due to `wake`.
    pub(crate) fn fire(&self, now: u64, wake: impl FnMut(Waker)) {
        thread_local!(static FIRED: Cell<Vec<Waker>> = const { Cell::new(Vec::new()) });
        let mut fired = FIRED.take();
        let mut state = self.state.lock();
        state.wheel.fire(now, BATCH, &mut fired);
        self.publish(state.wheel.earliest());
        drop(state);
        fired.drain(..).for_each(wake);
        fired.shrink_to(16 * BATCH);
        FIRED.set(fired);
    }

    /// Sets a timer, unless these are not `owner`'s. Also says whether it is now the earliest.
    #[inline]
    fn set(&'static self, owner: usize, when: u64, waker: Waker) -> Result<(Timer, bool), Waker> {
        let mut state = self.state.lock();
        if state.owner != Some(owner) {
            return Err(waker);
        }
        let key = state.wheel.insert(when, waker);
        let earliest = when < self.next();
        if earliest {
            self.publish(when);
        }
        Ok((
            Timer {
                timers: self,
                key,
                epoch: state.epoch,
            },
            earliest,
        ))
    }
}

impl Timer {
    /// Sets a timer on the caller's P; without one, on a P of its runtime; and outside a runtime,
    /// on the background thread.
    #[inline]
    pub(super) fn set(when: u64, waker: &Waker) -> Self {
        let mut waker = waker.clone();
        if let Some(m) = M::current() {
            let scheduler = m.scheduler();
            let attempt = m.with_p(|held| match held.or_else(|| scheduler.ps().next()) {
                Some(p) => {
                    let (timer, earliest) = p.timers.set(scheduler.index, when, waker)?;
                    if earliest && held.is_none() {
                        scheduler.announce_work();
                    }
                    Ok(timer)
                }
                None => Err(waker),
            });
            match attempt {
                Ok(timer) => return timer,
                Err(refused) => waker = refused,
            }
        }
        let thread = background::get().expect("the timer thread starts");
        let set = thread.timers.set(background::INDEX, when, waker);
        let (timer, earliest) = set.expect("its timers are never closed");
        if earliest {
            thread.poller.interrupt();
        }
        timer
    }

    /// Finds out whether the timer is still going to wake `waker`.
    #[inline]
    pub(super) fn check(self, waker: &Waker) -> Progress {
        let state = self.timers.state.lock();
        if state.epoch != self.epoch {
            return Progress::Withdrawn;
        }
        let progress = match state.wheel.waker(self.key) {
            Some(current) if current.will_wake(waker) => return Progress::Waiting,
            Some(_) => Progress::Withdrawn,
            None => Progress::Fired,
        };
        self.remove(state);
        progress
    }

    pub(super) fn cancel(self) {
        let state = self.timers.state.lock();
        if state.epoch == self.epoch {
            self.remove(state);
        }
    }

    #[inline]
    fn remove(self, mut state: Guard<'_, State>) {
        let unfired = state.wheel.remove(self.key);
        if unfired.is_some() {
            self.timers.publish(state.wheel.earliest());
        }
        drop(state);
    }
}
