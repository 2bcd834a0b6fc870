//! Which futex waits are timed, and what the futex's address tells of a wait.

use crate::ReadMemory;
use crate::counter::Counter;
pub use gmp_abi::FutexKind;

/// Where the futexes of one process lie.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FutexPlan {
    /// The housekeeping words: each range's address and length.
    pub housekeeping: [[u64; 2]; 4],
    /// The offset in an M of the word on which it parks.
    pub park: u64,
    /// The offsets of two pointers that lead from an M back to it.
    pub round_trip: [u64; 2],
    /// The offset in an M of the pointer to its locked G.
    pub locked_g: u64,
}

impl FutexPlan {
    /// The kind of a wait on the futex at `address`.
    #[inline(always)]
    pub fn classify(&self, memory: &impl ReadMemory, address: u64) -> FutexKind {
        let holds = |&[start, len]: &[u64; 2]| address.wrapping_sub(start) < len;
        if self.housekeeping.iter().any(holds) {
            return FutexKind::Housekeeping;
        }
        match self.locked_g_of(memory, address.wrapping_sub(self.park)) {
            Some(0) => FutexKind::Idle,
            Some(_) => FutexKind::Locked,
            None => FutexKind::Other,
        }
    }

    /// `None` unless there is an M at `m`.
    #[inline(always)]
    fn locked_g_of(&self, memory: &impl ReadMemory, m: u64) -> Option<u64> {
        let there = memory.word(m.wrapping_add(self.round_trip[0]))?;
        if there == 0 || memory.word(there.wrapping_add(self.round_trip[1]))? != m {
            return None;
        }
        memory.word(m.wrapping_add(self.locked_g))
    }
}

/// The timed waits that a process is allowed each second. One costs it most of a microsecond.
pub const TIMED_PER_SECOND: u64 = 250;

/// Past its allowance, N doubles each time that it has had so many more.
const TIMED_PER_DOUBLING: u64 = 64;

/// The greatest N.
const RAREST: u64 = 1 << 16;

/// Chooses one wait in N to be timed. The agent sets N from the last second's rate, and the
/// program raises it in a burst. Either way a wait's weight is fixed before its lot is drawn.
#[derive(Debug, Default)]
#[repr(C)]
pub struct WaitSampler {
    /// N - 1. N is a power of two.
    mask: Counter,
    /// The waits that may still be timed before N doubles.
    allowance: Counter,
}

impl WaitSampler {
    /// Starts a second in which so many waits are expected.
    #[cfg(not(target_arch = "bpf"))]
    pub fn expect(&self, waits: f64) {
        let one_in = (waits as u64).div_ceil(TIMED_PER_SECOND).min(RAREST);
        self.mask.set(one_in.next_power_of_two() - 1);
        self.allowance.set(2 * TIMED_PER_SECOND);
    }

    /// N, for one `ticket` in N. The tickets may be consecutive numbers.
    #[inline(always)]
    pub fn draw(&self, ticket: u64) -> Option<u32> {
        const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
        let (mask, lot) = (self.mask.get(), ticket.wrapping_mul(SCATTER));
        let lot = (lot ^ lot >> 32).wrapping_mul(SCATTER) >> 40;
        (lot & mask == 0).then_some((mask as u32).wrapping_add(1))
    }

    /// Counts a timed wait. Of two at the same moment, one may go uncounted.
    #[inline(always)]
    pub fn spend(&self) {
        let left = self.allowance.get().checked_sub(1);
        if left.is_none() {
            self.mask.set((self.mask.get() << 1 | 1) & (RAREST - 1));
        }
        self.allowance.set(left.unwrap_or(TIMED_PER_DOUBLING));
    }
}

/// Counts the waits that are being timed, by the low bits of their threads' ids. A thread whose
/// count is 0 needs no search for its wait.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Timed([Counter; 32]);

impl Timed {
    /// The count that `tid` is part of.
    #[inline(always)]
    pub fn of(&self, tid: u32) -> &Counter {
        &self.0[tid as usize % self.0.len()]
    }
}

/// A wait that is being timed, by thread id.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FutexWait {
    /// When the thread left the CPU.
    pub start: u64,
    /// The [`crate::target::Target::serial`] of its process then.
    pub serial: u64,
    /// How many waits it stands for.
    pub weight: u32,
    /// A [`FutexKind`].
    pub kind: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of these waits are timed, and the sum of their weights.
    fn timed(wait_sampler: &WaitSampler, tickets: impl Iterator<Item = u64>) -> (u64, f64) {
        let weights = tickets
            .filter_map(|ticket| wait_sampler.draw(ticket).inspect(|_| wait_sampler.spend()));
        weights.fold((0, 0.0), |(count, sum), n| (count + 1, sum + f64::from(n)))
    }

    #[test]
    fn a_burst_after_idleness_stays_near_the_allowance_and_is_counted_in_full() {
        let wait_sampler = WaitSampler::default();
        let burst = |n: u64| {
            wait_sampler.expect(0.0);
            timed(&wait_sampler, n * 200_000..(n + 1) * 200_000)
        };
        let mut counted = 0.0;
        for (count, weight) in (0..100).map(burst) {
            assert!(count < 5 * TIMED_PER_SECOND, "{count}");
            counted += weight;
        }
        assert!((counted / 2e7 - 1.0).abs() < 0.04, "{counted}");
    }

    #[test]
    fn no_step_of_a_repeating_pattern_is_favoured() {
        for period in 1..=16 {
            for step in 0..period {
                let wait_sampler = WaitSampler::default();
                wait_sampler.expect(4000.0);
                let (count, weight) = timed(&wait_sampler, (0..4000).map(|n| n * period + step));
                assert!(count.abs_diff(250) < 65 && weight == 16.0 * count as f64);
            }
        }
    }
}
