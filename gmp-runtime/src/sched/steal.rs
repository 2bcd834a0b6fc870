//! Spinning: an M with an empty P looks for work on the others before it sleeps.

use super::P;
use super::find::Found;
use super::held::Held;
use crate::atomic::Ordering::{Relaxed, SeqCst};
use crate::clock::{self, MICROSECOND};
use crate::goroutine::G;
use crate::publish::{HasCounters, Recorder};
use gmp_abi::{MState, Source};

/// The pause before each round, while other Ps run and may make work. Together they last about as
/// long as waking a thread would.
const PAUSES: &[u64] = match cfg!(loom) {
    true => &[0],
    false => &[0, MICROSECOND, 3 * MICROSECOND, 6 * MICROSECOND],
};

/// How long a P gets to run its own `runnext` before a thief takes it.
const RUNNEXT_GRACE: u64 = 3 * MICROSECOND;

/// Busy-waits, and returns the time.
fn pause_until(deadline: u64) -> u64 {
    loop {
        let now = clock::now();
        if now >= deadline || cfg!(loom) {
            return now;
        }
        std::hint::spin_loop();
    }
}

impl Held {
    pub(super) fn steal(self, mut now: u64) -> Option<Found> {
        let scheduler = self.scheduler();
        if scheduler.maxprocs() == 1 || scheduler.returning.load(Relaxed) != 0 {
            return None;
        }
        if !self.m.is_spinning() {
            // Half as many spinning as busy Ps are enough.
            let running = scheduler.maxprocs() as u32 - scheduler.idle_ps().load(Relaxed);
            if 2 * scheduler.spinning().load(Relaxed) >= running {
                return None;
            }
            self.m.set_spinning(true);
            self.m.set_state(MState::Spinning);
            scheduler.spinning().fetch_add(1, SeqCst);
        }
        for (round, &pause) in PAUSES.iter().enumerate() {
            if round > 0 {
                if scheduler.busy_ps() == 0 || scheduler.stopping.load(Relaxed) {
                    break;
                }
                now = pause_until(now + pause);
                if let Some(found) = self.pop_shared(now) {
                    return Some(found);
                }
            }
            if let Some(found) = self
                .victims()
                .find_map(|victim| self.steal_from(victim, now))
            {
                return Some(found);
            }
        }
        self.add(|counters| &counters.failed_steals, 1);
        None
    }

    /// The other Ps, from a random one on.
    fn victims(self) -> impl Iterator<Item = &'static P> {
        let scheduler = self.scheduler();
        let count = scheduler.maxprocs();
        let first = self.m.random() as usize % count;
        let ps = (first..count).chain(0..first).map(|n| scheduler.p(n));
        ps.filter(move |p| !std::ptr::eq(*p, self.p))
    }

    fn steal_from(self, victim: &'static P, now: u64) -> Option<Found> {
        let admitted = victim.admits_thief().then_some(&victim.queue);
        let stolen = admitted.and_then(|queue| self.queue().steal_half(queue));
        let Some((g, size)) = stolen.or_else(|| Some((stuck_next(victim)?, 1))) else {
            return self.pop_timers(victim, now);
        };
        victim.record.stolen.fetch_add(size.into(), Relaxed);
        self.stole(self.p.id, victim.id, size);
        Some((g, Source::Steal))
    }

    /// Ends a search that found work. There may be more, so another P takes the search over.
    pub(super) fn stop_spinning(self) {
        self.m.set_spinning(false);
        self.m.set_state(MState::Running);
        let scheduler = self.scheduler();
        scheduler.spinning().fetch_sub(1, SeqCst);
        crate::atomic::fence(SeqCst);
        if scheduler.wants_spinner() && scheduler.has_unclaimed_work() {
            scheduler.wake_p();
        }
    }
}

/// Takes the victim's `runnext` if the victim is not about to run it.
fn stuck_next(victim: &P) -> Option<&'static G> {
    if victim.has_short_runs() {
        return None;
    }
    let g = victim.queue.next()?;
    let ticks = victim.ticks.load(Relaxed);
    pause_until(clock::now() + RUNNEXT_GRACE);
    (victim.ticks.load(Relaxed) == ticks && victim.queue.steal_next(g)).then_some(g)
}
