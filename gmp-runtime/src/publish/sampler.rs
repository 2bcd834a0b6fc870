//! Chooses the events for which the sampled probes fire.
//!
//! Events come in blocks of N, and one at a random place in each block is chosen, with weight N.
//! Every event thus has the chance 1/N, wherever a block is cut short.
//!
//! N is `1 / SHARE` of a count of recent events that fades with the time constant `MEMORY`. Blocks
//! then average `SHARE / MEMORY` a second at any rate of events, and N follows a burst within a
//! few blocks. A block that outlasts `STALE` is cut short, so N also follows a lull.
//!
//! The countdown runs whether or not a tracer is attached, so attaching adds only the hits.

use crate::clock::{self, MILLISECOND, SECOND};
use std::cell::Cell;

const MEMORY: u64 = 100 * MILLISECOND;
const SHARE: u64 = 8;
const STALE: u64 = 4 * MEMORY / SHARE;

// A chosen `Ready` or `Run` fires two probes, and a chosen `Steal` one.
const _: () = assert!(5 * SHARE * SECOND / MEMORY <= gmp_abi::probe::SAMPLED_RATE as u64);

/// Each kind of event has a countdown of its own, so that common ones do not crowd out rare ones.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A goroutine becomes runnable.
    Ready,
    /// A goroutine starts to run.
    Run,
    Steal,
}

pub(crate) struct Samplers([Sampler; 3]);

impl Samplers {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Sampler::new()))
    }

    /// Counts an event, and returns its weight if it is chosen, else 0.
    #[inline(always)]
    pub(crate) fn choose(&self, kind: Kind) -> u32 {
        self.0[kind as usize].choose(clock::now)
    }

    /// Draws again where the rate has fallen. It is called every few milliseconds of work, and
    /// before the first event after a sleep.
    pub(crate) fn refresh(&self, now: u64) {
        self.0.iter().for_each(|sampler| sampler.refresh(now));
    }
}

struct Sampler {
    /// Events until the chosen one, or until the first of the next block.
    countdown: Cell<u32>,
    /// Events in the block after the chosen one, until that has come.
    after_chosen: Cell<Option<u32>>,
    size: Cell<u32>,
    started: Cell<u64>,
    recent: Cell<f64>,
}

impl Sampler {
    fn new() -> Self {
        Self {
            countdown: Cell::new(1),
            after_chosen: Cell::new(Some(0)),
            size: Cell::new(1),
            started: Cell::new(0),
            recent: Cell::new(0.0),
        }
    }

    #[inline(always)]
    fn choose(&self, now: impl FnOnce() -> u64) -> u32 {
        self.countdown.set(self.countdown.get() - 1);
        if self.countdown.get() != 0 {
            return 0;
        }
        self.arrive(now)
    }

    #[cold]
    #[inline(never)]
    fn arrive(&self, now: impl FnOnce() -> u64) -> u32 {
        if self.after_chosen.get().is_none() {
            self.start_block(self.size.get(), now());
            self.countdown.set(self.countdown.get() - 1);
            if self.countdown.get() != 0 {
                return 0;
            }
        }
        let rest = self.after_chosen.take().unwrap_or(0);
        self.countdown.set(rest + 1);
        self.size.get()
    }

    #[inline]
    fn refresh(&self, now: u64) {
        if now.saturating_sub(self.started.get()) > STALE {
            let unseen = match self.after_chosen.get() {
                Some(rest) => self.countdown.get() + rest,
                None => self.countdown.get() - 1,
            };
            self.start_block(self.size.get() - unseen, now);
        }
    }

    #[cold]
    fn start_block(&self, events_seen: u32, now: u64) {
        let age = now.saturating_sub(self.started.replace(now)) as f64 / MEMORY as f64;
        let recent = (self.recent.get() + f64::from(events_seen)) * (-age).exp();
        let size = ((recent / SHARE as f64) as u32).min(1 << 30) + 1;
        let place = if cfg!(loom) {
            1
        } else {
            fastrand::u32(1..=size)
        };
        self.recent.set(recent);
        self.size.set(size);
        self.countdown.set(place);
        self.after_chosen.set(Some(size - place));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// Feeds `rate` events a second for `seconds`. Returns how many were chosen, and their weights
    /// as a share of the events.
    fn feed(sampler: &Sampler, now: &mut u64, rate: u64, seconds: f64) -> (u64, f64) {
        let events = (rate as f64 * seconds) as u64;
        let (mut chosen, mut weights) = (0, 0);
        for _ in 0..events {
            *now += SECOND / rate;
            sampler.refresh(*now);
            let weight = sampler.choose(|| *now);
            chosen += u64::from(weight != 0);
            weights += u64::from(weight);
        }
        (chosen, weights as f64 / events as f64)
    }

    #[test]
    fn weights_add_up_and_hits_stay_in_budget_at_any_rate() {
        fastrand::seed(1);
        for rate in [10, 100, 1_000, 100_000, 2_000_000] {
            let (chosen, share) = feed(&Sampler::new(), &mut 0, rate, 10.0);
            assert!((share - 1.0).abs() < 0.01, "{rate}: {share}");
            assert!(chosen <= 1_000, "{rate}: {chosen}");
        }
    }

    #[test]
    fn a_burst_after_a_lull_and_the_reverse_come_out_right() {
        fastrand::seed(2);
        let (sampler, mut now) = (Sampler::new(), 0);
        for _ in 0..3 {
            let (chosen, share) = feed(&sampler, &mut now, 10_000_000, 0.2);
            assert!(
                (share - 1.0).abs() < 0.1 && chosen < 150,
                "{chosen} {share}"
            );
            feed(&sampler, &mut now, 20, 2.0);
            assert_eq!(feed(&sampler, &mut now, 20, 1.0), (20, 1.0));
        }
    }
}
