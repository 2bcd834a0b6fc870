//! Weighted histograms, and the bounds that both runtimes share.

use crate::counter::Counter;

/// The upper bounds of a histogram's buckets, ascending and inclusive.
pub type Bounds = [u64; 16];

/// The buckets of a histogram: one to a bound, and one for what is above them all.
pub const BUCKETS: usize = 17;

/// Times in nanoseconds, from 1 µs to 4.3 s, and finest where a wait starts to hurt. Each is an
/// edge of Go's own histograms too, so those fold into these without splitting a bucket.
pub const TIME: Bounds = powers([
    10, 12, 14, 16, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 30, 32,
]);

/// Runnable goroutines to a P, in units of 1 / [`DEPTH_UNIT`].
pub const DEPTH: Bounds = {
    let mut bounds = powers([0, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 22, 24]);
    bounds[0] = 0;
    bounds
};

/// One goroutine to a P, in [`DEPTH`].
pub const DEPTH_UNIT: u64 = 1 << 10;

/// Goroutines taken in one steal, which is at most half of a ring. Only the first 8 are of use.
pub const STEAL: Bounds = powers([0, 1, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7]);

const fn powers(mut exponents: Bounds) -> Bounds {
    let mut i = 0;
    while i < exponents.len() {
        exponents[i] = 1 << exponents[i];
        i += 1;
    }
    exponents
}

/// The index of the bucket that holds `value`.
#[inline(always)]
pub fn bucket(bounds: &Bounds, value: u64) -> usize {
    // Without a branch, so that the verifier has one path to follow.
    let value = value.min(i64::MAX as u64);
    let below = |bound: &u64| (crate::opaque(bound.wrapping_sub(value)) >> 63) as usize;
    bounds.iter().map(below).sum()
}

/// The weight in each bucket, and the weighted sum of the values.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Histogram {
    /// Not cumulative.
    pub buckets: [Counter; BUCKETS],
    /// It wraps.
    pub sum: Counter,
}

impl Histogram {
    /// Counts `value`, `weight` times.
    #[inline(always)]
    pub fn record(&self, bounds: &Bounds, value: u64, weight: u64) {
        // The compiler can prove that the index is in range, and Linux 6.1 cannot.
        let index = crate::opaque(bucket(bounds, value) as u64) as usize;
        if let Some(count) = self.buckets.get(index) {
            count.add(weight);
            self.sum.add(value.wrapping_mul(weight));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_goes_in_the_first_bucket_whose_bound_it_does_not_exceed() {
        for bounds in [TIME, DEPTH, STEAL] {
            let near = bounds.iter().flat_map(|&b| [b.saturating_sub(1), b, b + 1]);
            for value in near.chain([0, u64::MAX]) {
                let first = bounds.iter().position(|&bound| value <= bound);
                assert_eq!(bucket(&bounds, value), first.unwrap_or(16), "{value}");
            }
        }
    }
}
