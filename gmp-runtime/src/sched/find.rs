//! `find_runnable`: where a P's next goroutine comes from.
//!
//! Most switches look only at `runnext` and the ring. Every 61st, and the first after sysmon has
//! looked, is a *checkpoint*, which reads the clock and gives every other source its turn: timers,
//! the network, the global queue, the backlog, and a ring that `runnext` has kept waiting.

use super::P;
use super::held::Held;
use super::p::Checkpoint;
use super::shared_m::age;
use crate::atomic::Ordering::Relaxed;
use crate::clock::{self, MICROSECOND};
use crate::goroutine::G;
use gmp_abi::Source;

const CHECKPOINT_TICKS: u32 = 61;

/// A P has short runs if they are shorter than this on average.
const SHORT_RUN: u64 = 2 * MICROSECOND;

/// A P has tiny runs if they are shorter than this many nanoseconds on average.
const TINY_RUN: u64 = 400;

/// How often a P with short runs that always has a queue offers it to an idle P.
const SHARE_INTERVAL: u64 = 200 * MICROSECOND;

/// How often Ps that have other work look at the network.
const NETPOLL_INTERVAL: u64 = 200 * MICROSECOND;

pub(super) type Found = (&'static G, Source);

impl Held {
    /// The next goroutine to run. With none, the M has given up the P.
    #[inline(always)]
    pub(super) fn find_runnable(self) -> Option<Found> {
        let routine = self.p.ticks.load(Relaxed) != self.local().checkpoint_at.get()
            && self.m.age.load(Relaxed) == age::FRESH;
        if routine && let Some(found) = self.pop_local() {
            return Some(found);
        }
        self.search(routine)
    }

    #[inline(always)]
    fn pop_local(self) -> Option<Found> {
        match self.queue().pop_next() {
            Some(g) => Some((g, Source::Runnext)),
            None => Some((self.queue().pop()?, Source::Local)),
        }
    }

    #[inline(never)]
    fn search(self, mut routine: bool) -> Option<Found> {
        loop {
            if self.scheduler().stopping.load(Relaxed) {
                self.give_up();
                return None;
            }
            let now = clock::now();
            let mut found = None;
            if !routine {
                // Goroutines back from blocking calls take turns with those that are queued.
                let has_run =
                    self.p.ticks.load(Relaxed) != self.local().last_checkpoint.get().ticks;
                found = self.checkpoint(now);
                if has_run && found.is_none() && !self.p.wakers.any() && self.admit_returning() {
                    return None;
                }
            }
            let found = found.or_else(|| self.look_around(now));
            let has_wakers = self.p.wakers.any();
            if found.is_none() && !has_wakers {
                self.give_up();
                return None;
            }
            match self.m.is_spinning() {
                true => self.stop_spinning(),
                false => self.share_surplus(),
            }
            if !has_wakers {
                return found;
            }
            found.inspect(|(g, _)| self.put_next(g));
            self.call_wakers()?;
            routine = true;
        }
    }

    /// Tries each source in turn, until one gives a goroutine or a waker to call.
    fn look_around(self, now: u64) -> Option<Found> {
        let from_network = self.m.from_network.take();
        let local = |(g, source)| {
            (
                g,
                if from_network {
                    Source::Netpoll
                } else {
                    source
                },
            )
        };
        let unless_wakers = || (!self.p.wakers.any()).then_some(self);
        unless_wakers()?
            .pop_local()
            .map(local)
            .or_else(|| self.pop_shared(now))
            .or_else(|| unless_wakers()?.poll_network(now))
            .or_else(|| unless_wakers()?.pop_backlog())
            .or_else(|| unless_wakers()?.steal(now))
    }

    pub(super) fn checkpoint(self, now: u64) -> Option<Found> {
        let (p, scheduler) = (self.p, self.scheduler());
        let (ticks, head) = (p.ticks.load(Relaxed), p.queue.head());
        let last = self.local().last_checkpoint.get();
        self.renew_slice();
        self.local()
            .checkpoint_at
            .set(ticks.wrapping_add(CHECKPOINT_TICKS));
        self.local().samplers.refresh(now);
        let runs = u64::from(ticks.wrapping_sub(last.ticks));
        let elapsed = now.saturating_sub(last.time);
        p.set_short_runs(elapsed < SHORT_RUN * runs.max(8));
        p.set_tiny_runs(elapsed < TINY_RUN * runs);

        let mut shared = last.shared;
        if scheduler.wants_spinner() && p.queue.ring_len() > 0 && now > shared + SHARE_INTERVAL {
            shared = now;
            p.offer_queue();
            scheduler.wake_p();
        }
        let time = now;
        self.local().last_checkpoint.set(Checkpoint {
            time,
            ticks,
            head,
            shared,
        });

        let wants_backlog = p.wants_backlog.load(Relaxed) && p.wants_backlog.swap(false, Relaxed);
        if wants_backlog {
            self.fill_backlog();
        }
        // Two goroutines that wake each other would keep `runnext` for ever.
        let ring_is_stuck = !wants_backlog && head == last.head && p.queue.ring_len() > 0;
        let woke = self.wake_due(now, ring_is_stuck);
        let backlog_is_due = !self.local().served_backlog.take();
        // A P with an empty queue takes whole shares of the other queues, in `look_around`.
        if p.queue.is_empty() {
            return None;
        }
        let mut found = None;
        if scheduler.has_global_work() && !self.returning_is_due() {
            found = scheduler.pop_global();
        }
        // The goroutine from the global queue may run for long, so it goes behind those that were
        // just woken, or that waited for a taken P.
        if let Some(g) = found.take_if(|_| woke || wants_backlog) {
            self.put_last(g);
        }
        if backlog_is_due {
            self.admit_backlog();
        }
        Some((found?, Source::Global))
    }

    /// Wakes what waits for this P's timers and for the network, and returns whether there was any.
    /// If so, or with `demote_runnext`, the goroutine that was in `runnext` goes to the end of the
    /// ring.
    fn wake_due(self, now: u64, demote_runnext: bool) -> bool {
        let poller = &self.scheduler().poller;
        let polls = poller.is_neglected(now, NETPOLL_INTERVAL);
        if !demote_runnext && !polls && self.p.timers.next() > now {
            return false;
        }
        let earlier = self.queue().pop_next();
        self.run_timers(self.p, now);
        if polls {
            poller.poll(now, |waker| self.wake_in_turn(waker));
        }
        let woke = self.p.queue.next().is_some();
        match earlier {
            Some(g) if woke || demote_runnext => self.put_last(g),
            Some(g) => drop(self.queue().replace_next(g)),
            None => {}
        }
        woke || self.p.wakers.any()
    }

    /// Goroutines back from a blocking call take turns with the rest of the global queue.
    fn returning_is_due(self) -> bool {
        self.scheduler().returning.load(Relaxed) != 0 && self.m.random().is_multiple_of(2)
    }

    /// Wakes what waits for the timers of `p` that are due. Returns whether there were any.
    #[inline]
    pub(super) fn run_timers(self, p: &P, now: u64) -> bool {
        let due = p.timers.next() <= now;
        if due {
            p.timers.fire(now, |waker| self.wake_in_turn(waker));
        }
        due
    }

    /// Looks at the global queue and at this P's timers, when its own queue is empty.
    pub(super) fn pop_shared(self, now: u64) -> Option<Found> {
        let scheduler = self.scheduler();
        if scheduler.has_global_work()
            && let Some(g) = scheduler.pop_global_share(self.queue())
        {
            return Some((g, Source::Global));
        }
        self.pop_timers(self.p, now)
    }

    pub(super) fn pop_timers(self, p: &P, now: u64) -> Option<Found> {
        self.run_timers(p, now).then(|| self.pop_local())?
    }

    fn poll_network(self, now: u64) -> Option<Found> {
        let poller = &self.scheduler().poller;
        if !poller.is_neglected(now, 0) {
            return None;
        }
        poller.poll(now, |waker| self.wake_in_turn(waker));
        Some((self.pop_local()?.0, Source::Netpoll))
    }
}
