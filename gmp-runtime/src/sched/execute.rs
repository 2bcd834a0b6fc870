//! An M's loop: find a goroutine, run it, and then park, queue or finish it.

use super::M;
use super::held::Held;
use super::shared_m::age;
use crate::atomic::Ordering::Relaxed;
use crate::goroutine::waker::Token;
use crate::goroutine::{G, State, slab};
use crate::publish::{self, Recorder};
use gmp_abi::GStatus::{Dead, Runnable, Running, Waiting};
use gmp_abi::{MState, PackedWait, Source};
use std::task::{Context, Poll};

/// Lets the other runnable goroutines of this P, and its share of the global queue, run first.
pub fn gosched() -> impl Future<Output = ()> {
    let mut yielded = false;
    std::future::poll_fn(move |cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// How a run ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Parked,
    /// Runnable again, and not yet queued.
    Yielded,
    Ended,
}

impl M {
    /// Runs goroutines until this thread is to end.
    pub(super) fn work(&'static self) {
        while let Some(held) = self.await_p() {
            if self.use_p(held).is_none() {
                return;
            }
        }
    }

    /// Runs goroutines until this M has no P. None if its thread is to end.
    #[inline(always)]
    fn use_p(&'static self, mut held: Held) -> Option<()> {
        if let Some(g) = held.pop_detached_start() {
            match self.serve_locked((None, held.execute_detached(g)), g)?.0 {
                Some(another) => held = another,
                None => return Some(()),
            }
        }
        while let Some((g, source)) = held.find_runnable() {
            if g.state().has(State::LOCKED) {
                held.pass_to_owner(g, source);
                break;
            }
            let mut after = held.execute(g, source);
            if self.lock_depth.get() != 0 {
                after = self.serve_locked(after, g)?;
            }
            match after.0 {
                Some(still) => held = still,
                None => break,
            }
        }
        Some(())
    }

    /// Runs user code for `g` (a poll, or with no context its destructor), and clears the M's G.
    #[inline(always)]
    pub(super) fn step(&self, g: &'static G, token: Token, cx: Option<&mut Context<'_>>) -> bool {
        self.token.set(token);
        self.woken.set(false);
        self.forced_yields.set(0);
        self.lease.leave();
        // SAFETY: this thread made the G running, and it has not ended.
        let ended = unsafe { g.step(cx, self) };
        self.token.set(Token::NONE);
        self.record.g.store(0, Relaxed);
        ended
    }

    /// Changes the status of `g` after a poll.
    #[inline(always)]
    pub(super) fn end_run(
        &'static self,
        g: &'static G,
        ended: bool,
        by: &impl Recorder,
    ) -> Outcome {
        if ended {
            self.finish(g, by);
            return Outcome::Ended;
        }
        let unless = |flags| move |state: State| (!state.has(flags)).then_some(state);
        let undisturbed = unless(State::NOTIFIED | State::CANCELLED);
        if !self.woken.get() && g.casgstatus_if(Running, Waiting, by, undisturbed).is_ok() {
            return Outcome::Parked;
        }
        if g.casgstatus_if(Running, Runnable, by, unless(State::CANCELLED))
            .is_ok()
        {
            return Outcome::Yielded;
        }
        self.drop_running(g);
        Outcome::Ended
    }

    #[inline(always)]
    fn finish(&self, g: &'static G, by: &impl Recorder) {
        if !g
            .casgstatus(Running, Dead, by, State::ended)
            .has(State::HANDLE)
        {
            slab::free(Some(&self.free_gs), g);
        }
    }

    #[cold]
    pub(super) fn end_run_without_p(&'static self, g: &'static G, ended: bool) -> Outcome {
        self.reattach(MState::Other);
        let outcome = self.end_run(g, ended, &self.unheld());
        if outcome == Outcome::Yielded {
            self.scheduler().inject(&[g]);
        }
        outcome
    }

    /// Drops a runnable goroutine of a runtime that has shut down.
    pub(super) fn cancel(&'static self, g: &'static G) {
        g.take_sample();
        g.casgstatus(Runnable, Running, &self.unheld(), |state| state);
        self.drop_running(g);
    }

    #[cold]
    fn drop_running(&'static self, g: &'static G) {
        self.record.g.store(publish::address(g), Relaxed);
        self.step(g, Token::NONE, None);
        self.lease.enter();
        self.finish(g, &self.unheld());
    }
}

impl Held {
    /// Runs `g` once. Returns the P that the M has afterwards.
    #[inline(always)]
    pub(super) fn execute(self, g: &'static G, source: Source) -> (Option<Held>, Outcome) {
        let m = self.m;
        // Before the probes fire: a tracer finds the G through its M.
        m.record.g.store(publish::address(g), Relaxed);
        let token = self.begin(g, source);
        let waker = token.waker();
        let ended = m.step(g, token, Some(&mut Context::from_waker(&waker)));
        let Some(held) = m.enter() else {
            return (None, m.end_run_without_p(g, ended));
        };
        let outcome = m.end_run(g, ended, &held);
        if outcome == Outcome::Yielded {
            held.put_yielded(g);
        }
        (Some(held), outcome)
    }

    /// Makes a runnable goroutine the running one.
    #[inline(always)]
    pub(super) fn begin(self, g: &'static G, source: Source) -> Token {
        let ticks = &self.p.ticks;
        ticks.store(ticks.load(Relaxed).wrapping_add(1), Relaxed);
        self.scheduled(g, self.p.id, source);
        let state = g.casgstatus(Runnable, Running, &self, |old| old.without(State::NOTIFIED));
        let wait = PackedWait(g.record.wait.load(Relaxed));
        g.record.wait.store(wait.running().0, Relaxed);
        g.record.wait_site.store(0, Relaxed);
        Token::new(g, state)
    }

    /// Starts a new slice.
    pub(super) fn renew_slice(self) {
        self.m.age.store(age::FRESH, Relaxed);
    }
}
