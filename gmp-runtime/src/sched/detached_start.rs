//! Starting a goroutine of the closed backlog on a thread of its own.
//!
//! Taking a P from a goroutine needs two threads to run: sysmon, and the P's next holder. Among
//! many threads that compute, the kernel is slow to run them. So while the backlog is closed,
//! sysmon asks for a *detached start* instead. An M that watches neither timers nor sockets takes
//! an idle P, starts the backlog's next goroutine, and gives the P back before it polls the
//! goroutine. That goroutine is detached from the start, and delays nobody.

use super::execute::Outcome;
use super::held::Held;
use super::idle::IdleGuard;
use super::shared_m::age;
use super::{M, P, SharedM};
use crate::atomic::Ordering::Relaxed;
use crate::goroutine::{G, State};
use crate::publish::{self, HasCounters};
use gmp_abi::{MState, Source};
use std::task::Context;

/// The state of sysmon's latest request, under the idle lock.
#[derive(Clone, Copy, Default)]
pub(super) enum DetachedStart {
    #[default]
    None,
    Wanted,
    TakenBy(&'static SharedM),
}

impl IdleGuard<'_> {
    /// Asks for a detached start, and wakes or makes a thread for it.
    pub(super) fn request_detached_start(&mut self) {
        self.detached_start = DetachedStart::Wanted;
        match self.free_m() {
            Some(m) => self.wake(m),
            None => self.replenish(),
        }
    }

    /// Gives the wanted detached start, and a P for it, to `m`, which is awake and has no P. None
    /// if no start is wanted, or if `m` is needed to watch timers or sockets.
    pub(super) fn claim_detached_start(&mut self, m: &'static M) -> Option<&'static P> {
        if !matches!(self.detached_start, DetachedStart::Wanted) || self.is_unwatched() {
            return None;
        }
        let p = self.pop_p(|p| p.timers.next() == crate::clock::NEVER)?;
        self.detached_start = DetachedStart::TakenBy(m);
        m.starts_detached.set(true);
        Some(p)
    }
}

impl Held {
    /// The goroutine to run detached, if the M took its P for that.
    pub(super) fn pop_detached_start(self) -> Option<&'static G> {
        let mut found = None;
        if self.m.starts_detached.take() {
            self.scheduler().global.lock().backlog.record_long_run();
            self.scheduler().drain_backlog(1, |g| found = Some(g));
        }
        // A locked goroutine may run only on its own thread.
        if let Some(g) = found.take_if(|g| g.state().has(State::LOCKED)) {
            self.put_last(g);
        }
        found
    }

    /// Runs `g` once, as if the P were taken as soon as it began.
    #[cold]
    pub(super) fn execute_detached(self, g: &'static G) -> Outcome {
        let m = self.m;
        m.record.g.store(publish::address(g), Relaxed);
        let token = self.begin(g, Source::Global);
        self.handed_off(self.p.id, m.tid(), true);
        self.add(|counters| &counters.preemptions, 1);
        m.set_computing(self.scheduler(), true);
        m.age.store(age::SPENT, Relaxed);
        self.hand_off(MState::Detached);
        m.set_short_kernel_slice(false);
        let ended = m.step(g, token, Some(&mut Context::from_waker(&token.waker())));
        m.lease.enter();
        m.end_run_without_p(g, ended)
    }
}
