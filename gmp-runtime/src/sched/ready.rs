//! Making goroutines runnable: new ones, woken ones, and ones that yield.

use super::held::{Held, Unheld};
use super::queue::HALF;
use super::{M, Scheduler};
use crate::atomic::Ordering::Relaxed;
use crate::goroutine::G;
use crate::goroutine::waker::Token;
use crate::publish::Recorder;
use gmp_abi::GStatus::{Dead, Runnable, Waiting};
use std::task::Waker;

/// Wakes a goroutine from any thread; `m` is that thread's.
#[inline(always)]
pub(crate) fn wake(m: Option<&'static M>, token: Token) {
    match m {
        Some(m) => m.section(|held| match held {
            Some(held) => held.wake(token, Held::put_next),
            None => wake_without_p(Some(m), token),
        }),
        None => wake_without_p(None, token),
    }
}

#[inline(never)]
fn wake_without_p(m: Option<&'static M>, token: Token) {
    token.wake_with(|g, state| {
        let scheduler = Scheduler::at(state.scheduler());
        Unheld { m, scheduler }.unpark(g, token)
    });
}

#[inline(always)]
fn make_runnable(g: &G, token: Token, recorder: &impl Recorder) -> bool {
    let same = |state| token.matches(state).then_some(state);
    g.casgstatus_if(Waiting, Runnable, recorder, same).is_ok()
}

impl Unheld {
    /// Moves a parked goroutine to the global queue. False if it is no longer parked.
    #[inline(never)]
    pub(super) fn unpark(self, g: &'static G, token: Token) -> bool {
        let won = make_runnable(g, token, &self);
        if won {
            self.scheduler.inject(&[g]);
        }
        won
    }

    /// Starts `g`, or ends it at once if the runtime has shut down.
    #[inline(never)]
    fn start(self, epoch: Option<u64>, g: &'static G) {
        let scheduler = self.scheduler;
        let admit = || {
            scheduler.live.fetch_add(1, Relaxed);
            g.casgstatus(Dead, Runnable, &self, |state| state.born(scheduler.index));
        };
        if scheduler.admit_global(epoch, g, admit) {
            scheduler.announce_work();
        } else {
            g.reject();
        }
    }
}

impl Scheduler {
    /// Queues runnable goroutines for any P.
    pub(super) fn inject(&self, gs: &[&'static G]) {
        self.push_global(gs);
        self.announce_work();
    }

    /// Starts a new goroutine from any thread, if this is still the runtime of `epoch`.
    pub(crate) fn start(&'static self, epoch: u64, g: &'static G) {
        let m = M::current();
        Unheld { m, scheduler: self }.start(Some(epoch), g);
    }
}

impl M {
    /// Starts a new goroutine from this M's thread.
    pub(crate) fn start(&'static self, g: &'static G) {
        let start = |held: Held| {
            let index = held.scheduler().index;
            self.count_live(1);
            g.casgstatus(Dead, Runnable, &held, |state| state.born(index));
            held.put_next(g);
        };
        if self.section(|held| held.map(start)).is_none() {
            self.unheld().start(None, g);
        }
    }
}

impl Held {
    /// Wakes a goroutine, and if it is this runtime's and was parked, queues it with `put`.
    #[inline(always)]
    fn wake(self, token: Token, put: impl Fn(Self, &'static G)) {
        token.wake_with(|g, state| {
            if state.scheduler() != self.scheduler().index {
                let (m, scheduler) = (Some(self.m), Scheduler::at(state.scheduler()));
                return Unheld { m, scheduler }.unpark(g, token);
            }
            let won = make_runnable(g, token, &self);
            if won {
                put(self, g);
            }
            won
        });
    }

    /// Wakes what waited for a timer or a socket. The first runs next, and the rest in order.
    /// A waker that is not a goroutine's is left for [`Self::call_wakers`].
    #[inline]
    pub(super) fn wake_in_turn(self, waker: Waker) {
        let put = |held: Self, g| match held.p.queue.next() {
            None => drop(held.queue().replace_next(g)),
            Some(_) => held.put_last(g),
        };
        match Token::of(&waker) {
            Some(token) => self.wake(token, put),
            None => self.p.wakers.push(waker),
        }
    }

    #[inline(always)]
    pub(super) fn put_next(self, g: &'static G) {
        if let Some(displaced) = self.queue().replace_next(g) {
            self.put_last(displaced);
        }
        self.share_surplus();
    }

    #[inline(always)]
    pub(super) fn put_last(self, g: &'static G) {
        self.queue()
            .push(g, move |spilled| self.scheduler().inject(spilled));
    }

    /// Queues a goroutine that yields, behind this P's other work and its share of the global
    /// queue. One whose slice was spent goes to the backlog.
    #[inline(always)]
    pub(super) fn put_yielded(self, g: &'static G) {
        #[inline(never)]
        fn behind_global(held: Held, g: &'static G) {
            if held.p.queue.ring_len() >= HALF {
                return held.scheduler().inject(&[g]);
            }
            held.scheduler().move_global_share(held.queue());
            held.put_last(g);
        }
        match self.scheduler().has_global_work() {
            _ if self.m.forced_yields.get() != 0 => self.put_spent(g),
            true => behind_global(self, g),
            false => self.put_last(g),
        }
    }

    /// Wakes an idle P if there is work here for it. No fence is needed, since a missed wake-up
    /// loses nothing: this P runs the work itself, or sysmon sees that it does not.
    #[inline(always)]
    pub(super) fn share_surplus(self) {
        if self.scheduler().wants_spinner() && self.p.has_surplus() {
            self.scheduler().wake_p();
        }
    }
}
