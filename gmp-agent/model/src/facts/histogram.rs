//! A histogram in the units that users see.

use gmp_abi::buckets::{self, BUCKETS, Bounds};
use serde::{Deserialize, Serialize};

/// What a histogram counts, which decides its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    /// Seconds.
    Time,
    /// Goroutines to a P.
    Depth,
    /// Goroutines in a steal.
    Steal,
}

impl Scale {
    /// The bounds as the kernel programs have them, and how many of their units make one of the user's.
    pub fn raw(self) -> (&'static Bounds, f64) {
        match self {
            Self::Time => (&buckets::TIME, 1e9),
            Self::Depth => (&buckets::DEPTH, buckets::DEPTH_UNIT as f64),
            Self::Steal => (&buckets::STEAL, 1.0),
        }
    }

    /// The distinct upper bounds, ascending.
    pub fn bounds(self) -> impl Iterator<Item = f64> {
        let (bounds, units) = self.raw();
        (bounds.chunk_by(|a, b| a == b)).map(move |same| same[0] as f64 / units)
    }
}

/// Counts by bucket, and the sum of what was counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// Its bounds.
    pub scale: Scale,
    /// Not cumulative. The last is of what is above every bound.
    pub counts: [u64; BUCKETS],
    /// In the user's units.
    pub sum: f64,
}

impl Histogram {
    /// With nothing counted.
    pub fn empty(scale: Scale) -> Self {
        Self {
            scale,
            counts: [0; BUCKETS],
            sum: 0.0,
        }
    }

    /// Counts `value`, which is in the bounds' units, `count` times.
    pub fn add(&mut self, value: u64, count: u64) {
        let (bounds, units) = self.scale.raw();
        let bucket = &mut self.counts[bounds.partition_point(|&bound| bound < value)];
        *bucket = bucket.saturating_add(count);
        self.sum += value as f64 * count as f64 / units;
    }

    /// How much was counted.
    pub fn count(&self) -> u64 {
        self.counts.iter().copied().fold(0, u64::saturating_add)
    }

    /// What it has gained on `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            scale: self.scale,
            counts: std::array::from_fn(|i| self.counts[i].saturating_sub(earlier.counts[i])),
            sum: self.sum - earlier.sum,
        }
    }

    /// The mean, unless it is empty.
    pub fn mean(&self) -> Option<f64> {
        (self.count() > 0).then(|| self.sum / self.count() as f64)
    }

    /// The value under which the share `q` lies, found as Prometheus finds it, unless it is empty.
    pub fn quantile(&self, q: f64) -> Option<f64> {
        let rank = q * self.count() as f64;
        let (mut floor, mut below) = (0.0, 0.0);
        for (bound, count) in self
            .cumulative()
            .map(|(bound, count)| (bound, count as f64))
        {
            if count >= rank && count > below {
                return Some(floor + (bound - floor) * (rank - below) / (count - below));
            }
            (floor, below) = (bound, count);
        }
        (self.count() > 0).then_some(floor)
    }

    /// Each bound, with how much was counted up to it.
    pub fn cumulative(&self) -> impl Iterator<Item = (f64, u64)> {
        let sums = self.counts.iter().scan(0u64, |sum, &count| {
            *sum = sum.saturating_add(count);
            Some(*sum)
        });
        self.scale.bounds().zip(sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_interpolated_in_its_bucket_and_stops_at_the_last_bound() {
        let mut steals = Histogram::empty(Scale::Steal);
        assert_eq!(steals.quantile(0.5), None);
        steals.add(3, 50);
        steals.add(12, 40);
        steals.add(1000, 10);
        let quantiles = [0.25, 0.5, 0.7, 0.99].map(|q| steals.quantile(q).unwrap());
        assert_eq!(quantiles, [3.0, 4.0, 12.0, 128.0]);
    }
}
