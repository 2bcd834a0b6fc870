//! An M with nothing to do: it sleeps until it is given a P or has a reason to take one.
//!
//! Among the sleepers, one has the *alarm* for the earliest timer of the idle Ps, and one sleeps in
//! the network poller. An M takes up either duty on its way to sleep, if it is not being done.

use super::held::Held;
use super::idle::IdleGuard;
use super::{M, P};
use crate::atomic::Ordering::{Relaxed, SeqCst};
use crate::atomic::fence;
use crate::clock::{self, NEVER};
use crate::goroutine::waker::{self, Token};
use crate::netpoll::Events;
use crate::reclaim;
use gmp_abi::MState;

/// Wakes what waits for `events`. Goroutines come first, because any other waker may take its time.
fn wake_without_p(events: &Events) {
    let mut others = Vec::new();
    events.dispatch(|waker| match Token::of(&waker) {
        Some(_) => waker.wake(),
        None => others.push(waker),
    });
    others.into_iter().for_each(waker::wake_contained);
}

impl M {
    /// Sleeps until this M has a P. None if its thread is to end.
    pub(super) fn await_p(&'static self) -> Option<Held> {
        let scheduler = self.scheduler();
        let mut events = None::<Events>;
        let mut retire_at = None;
        loop {
            self.set_short_kernel_slice(scheduler.computing.load(Relaxed) != 0);
            reclaim::follow_trim();
            let mut idle = scheduler.lock_idle();
            if idle.is_polling(self) {
                idle.polling = None;
            }
            let now = clock::now();
            let p = self.p().or_else(|| {
                idle.unlist(self);
                self.claim_p(&mut idle, now, events.is_some())
            });
            if let Some(events) = events.take() {
                drop(idle);
                match p {
                    Some(p) => events.dispatch(|waker| Held { m: self, p }.wake_in_turn(waker)),
                    None => wake_without_p(&events),
                }
                self.from_network.set(p.is_some());
            } else if p.is_none() {
                let retire_at =
                    *retire_at.get_or_insert(clock::after(now, idle.settings.idle_timeout));
                let deadline = self.take_duties(&mut idle, now, retire_at)?;
                let polls = idle.is_polling(self);
                drop(idle);
                match polls {
                    true => events = scheduler.poller.wait_until(deadline),
                    false => self.note().sleep_until(deadline),
                }
            }
            if let Some(p) = p {
                // The first search after a sleep is a checkpoint.
                let held = Held { m: self, p };
                held.local().checkpoint_at.set(p.ticks.load(Relaxed));
                return Some(held);
            }
        }
    }

    /// Takes a P if there is anything for it to do.
    fn claim_p(
        &'static self,
        idle: &mut IdleGuard<'_>,
        now: u64,
        has_events: bool,
    ) -> Option<&'static P> {
        let scheduler = self.scheduler();
        let is_due = |p: &P| p.timers.next() <= now;
        fence(SeqCst);
        let (p, spinning) = if let Some(orphan) = idle.orphans.pop() {
            (orphan, true)
        } else if has_events || idle.ps.iter().any(|p| is_due(p)) {
            (idle.pop_p(is_due)?, false)
        } else if scheduler.wants_spinner() && scheduler.has_unclaimed_work() {
            (idle.pop_p(|_| true)?, true)
        } else {
            (idle.claim_detached_start(self)?, false)
        };
        idle.bind(self, p, spinning);
        idle.replenish();
        Some(p)
    }

    /// Joins the sleepers, and returns when to wake up. None if the thread is to end instead.
    fn take_duties(
        &'static self,
        idle: &mut IdleGuard<'_>,
        now: u64,
        retire_at: u64,
    ) -> Option<u64> {
        let scheduler = self.scheduler();
        let timer = idle.ps.iter().map(|p| p.timers.next()).min();
        let alarm = timer.filter(|&timer| timer < idle.alarm_time());
        let polls = timer.is_some() && idle.polling.is_none() && scheduler.poller.has_sockets();
        // One sleeper for each P stays, and one in reserve.
        let surplus = idle.ms.len() > scheduler.maxprocs();
        if idle.closed || (surplus && now >= retire_at && alarm.is_none() && !polls) {
            return None;
        }
        self.set_state(MState::Idle);
        idle.ms.push(self);
        if polls {
            idle.polling = Some(self);
        }
        if let Some(time) = alarm {
            idle.alarm = Some((self, time));
        }
        let retirement = (surplus && now < retire_at).then_some(retire_at);
        Some(alarm.unwrap_or(NEVER).min(retirement.unwrap_or(NEVER)))
    }
}
