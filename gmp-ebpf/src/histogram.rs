//! Weighted histograms.

use crate::counter::Counter;
pub use gmp_abi::buckets::{BUCKETS, Bounds, DEPTH, DEPTH_UNIT, STEAL, TIME};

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
