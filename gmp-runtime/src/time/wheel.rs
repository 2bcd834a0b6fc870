//! A hierarchical timer wheel: constant time to set and cancel, and exact deadlines.
//!
//! Time is cut into ticks, written in base 64. A timer's level is the highest digit in which its
//! tick differs from the wheel's, and its bucket is that digit. So the first bucket of the lowest
//! level holds the earliest timer, and when that is due, the wheel moves to its tick and spreads
//! the bucket over the levels below. Each bucket knows its earliest deadline, so the wheel is
//! never turned just to do that.

use crate::clock::NEVER;
use std::task::Waker;

/// A tick is about 16 µs. Timers within one fire in the order in which they were set.
const TICK_BITS: u32 = 14;
const DIGIT_BITS: u32 = 6;
const BUCKETS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = (u64::BITS - TICK_BITS).div_ceil(DIGIT_BITS) as usize;

const NONE: u32 = u32::MAX;

/// Room for so many timers is not worth giving back.
const KEPT: usize = 4096;

/// A timer in one wheel, from [`Wheel::insert`] until [`Wheel::remove`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Key(u32);

struct Entry {
    when: u64,
    /// None once it has fired, and then it is in no bucket.
    waker: Option<Waker>,
    previous: u32,
    next: u32,
}

#[derive(Clone, Copy)]
struct Bucket {
    first: u32,
    last: u32,
    /// No later than any deadline here. Cancelling a timer may leave it too early.
    earliest: u64,
}

const EMPTY: Bucket = Bucket {
    first: NONE,
    last: NONE,
    earliest: NEVER,
};

pub(super) struct Wheel {
    entries: Vec<Entry>,
    /// The first unused entry; they are linked by `next`.
    unused: u32,
    /// How many entries are in use.
    len: usize,
    tick: u64,
    /// A bit for each bucket that is not empty.
    occupied: [u64; LEVELS],
    buckets: [[Bucket; BUCKETS]; LEVELS],
}

impl Wheel {
    pub(super) const fn new() -> Self {
        Self {
            entries: Vec::new(),
            unused: NONE,
            len: 0,
            tick: 0,
            occupied: [0; _],
            buckets: [[EMPTY; _]; _],
        }
    }

    /// The level and bucket of a deadline. One that has passed is in the current tick's.
    #[inline]
    fn place(&self, when: u64) -> (usize, usize) {
        let tick = (when >> TICK_BITS).max(self.tick);
        let level = ((tick ^ self.tick) | 1).ilog2() / DIGIT_BITS;
        (
            level as usize,
            (tick >> (level * DIGIT_BITS)) as usize % BUCKETS,
        )
    }

    #[inline]
    fn first_bucket(&self) -> Option<(usize, usize)> {
        let level = self.occupied.iter().position(|&bits| bits != 0)?;
        Some((level, self.occupied[level].trailing_zeros() as usize))
    }

    /// No timer is due before this.
    #[inline]
    pub(super) fn earliest(&self) -> u64 {
        self.first_bucket().map_or(NEVER, |(level, bucket)| {
            self.buckets[level][bucket].earliest
        })
    }

    #[inline]
    fn link(&mut self, index: u32) {
        let when = self.entries[index as usize].when;
        let (level, bucket) = self.place(when);
        self.occupied[level] |= 1 << bucket;
        let bucket = &mut self.buckets[level][bucket];
        bucket.earliest = bucket.earliest.min(when);
        let previous = std::mem::replace(&mut bucket.last, index);
        match self.entries.get_mut(previous as usize) {
            Some(last) => last.next = index,
            None => bucket.first = index,
        }
        let entry = &mut self.entries[index as usize];
        (entry.previous, entry.next) = (previous, NONE);
    }

    fn unlink(&mut self, index: u32) {
        let Entry {
            when,
            previous,
            next,
            ..
        } = self.entries[index as usize];
        let (level, place) = self.place(when);
        let bucket = &mut self.buckets[level][place];
        match self.entries.get_mut(previous as usize) {
            Some(entry) => entry.next = next,
            None => bucket.first = next,
        }
        match self.entries.get_mut(next as usize) {
            Some(entry) => entry.previous = previous,
            None => bucket.last = previous,
        }
        if bucket.first == NONE {
            *bucket = EMPTY;
            self.occupied[level] &= !(1 << place);
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, when: u64, waker: Waker) -> Key {
        let entry = Entry {
            when,
            waker: Some(waker),
            previous: NONE,
            next: NONE,
        };
        let index = match self.entries.get_mut(self.unused as usize) {
            Some(unused) => {
                let next = std::mem::replace(unused, entry).next;
                std::mem::replace(&mut self.unused, next)
            }
            None => {
                self.entries.push(entry);
                self.entries.len() as u32 - 1
            }
        };
        self.link(index);
        self.len += 1;
        Key(index)
    }

    /// The waker of a timer that has not fired.
    #[inline]
    pub(super) fn waker(&self, key: Key) -> Option<&Waker> {
        self.entries[key.0 as usize].waker.as_ref()
    }

    /// Whether it has much room, and uses little of it.
    pub(super) fn is_oversized(&self) -> bool {
        self.entries.len() > KEPT.max(16 * self.len)
    }

    /// Forgets a timer, and returns its waker if it had not fired.
    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<Waker> {
        let waker = self.entries[key.0 as usize].waker.take();
        if waker.is_some() {
            self.unlink(key.0);
        }
        self.entries[key.0 as usize].next = std::mem::replace(&mut self.unused, key.0);
        self.len -= 1;
        waker
    }

    /// Fires timers that are due at `now`, earliest tick first, until there are `limit` in `fired`.
    pub(super) fn fire(&mut self, now: u64, limit: usize, fired: &mut Vec<Waker>) {
        while fired.len() < limit
            && let Some((level, place)) = self.first_bucket()
            && self.buckets[level][place].earliest <= now
        {
            let bucket = std::mem::replace(&mut self.buckets[level][place], EMPTY);
            self.occupied[level] &= !(1 << place);
            self.tick = self.tick.max(bucket.earliest >> TICK_BITS);
            let mut index = bucket.first;
            while let Some(entry) = self.entries.get_mut(index as usize) {
                let next = entry.next;
                if level == 0 && entry.when <= now {
                    fired.extend(entry.waker.take());
                } else {
                    self.link(index);
                }
                index = next;
            }
        }
    }

    /// Passes the waker of every timer that has not fired to `wake`, and then frees the wheel.
    pub(super) fn evict(mut self, mut wake: impl FnMut(Waker)) {
        for bucket in self.buckets.as_flattened() {
            let mut index = bucket.first;
            while let Some(entry) = self.entries.get_mut(index as usize) {
                entry.waker.take().map(&mut wake);
                index = entry.next;
            }
        }
        crate::reclaim::drop_large_vec(self.entries);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_timer_fires_exactly_when_it_is_due_and_not_cancelled() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut wheel, mut now) = (Wheel::new(), random.u64(..1 << 50));
            let mut pending = BTreeSet::new();
            for _ in 0..3_000 {
                let span = 1 << random.u32(0..36);
                match random.u32(0..4) {
                    0 | 1 => {
                        let when = (now + random.u64(..span)).saturating_sub(1_000);
                        pending.insert((when, wheel.insert(when, Waker::noop().clone()).0));
                    }
                    2 => {
                        if let Some(timer) = random.choice(pending.iter().copied()) {
                            pending.remove(&timer);
                            assert!(wheel.remove(Key(timer.1)).is_some());
                        }
                    }
                    _ => {
                        now += random.u64(..span) / 16;
                        let mut fired = Vec::new();
                        wheel.fire(now, usize::MAX, &mut fired);
                        let later = pending.split_off(&(now + 1, 0));
                        let due = std::mem::replace(&mut pending, later);
                        assert_eq!(fired.len(), due.len());
                        assert!(due.iter().all(|&(_, key)| wheel.remove(Key(key)).is_none()));
                        assert!(wheel.earliest() > now);
                    }
                }
                let first = pending.first().map_or(NEVER, |timer| timer.0);
                assert!(wheel.earliest() <= first);
                assert_eq!(wheel.earliest() == NEVER, pending.is_empty());
            }
        }
    }
}
