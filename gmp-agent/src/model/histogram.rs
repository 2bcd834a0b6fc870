//! A histogram in the units that users see.

use gmp_ebpf::histogram::{self, BUCKETS, Bounds};

/// The bounds of a kind of histogram.
#[derive(Debug, PartialEq)]
pub struct Scale {
    bounds: Bounds,
    /// How many of the bounds' units make one of the user's.
    pub units: f64,
}

impl Scale {
    /// Seconds.
    pub const TIME: Self = Self {
        bounds: histogram::TIME,
        units: 1e9,
    };
    /// Goroutines to a P.
    pub const DEPTH: Self = Self {
        bounds: histogram::DEPTH,
        units: histogram::DEPTH_UNIT as f64,
    };
    /// Goroutines in a steal.
    pub const STEAL: Self = Self {
        bounds: histogram::STEAL,
        units: 1.0,
    };

    /// The distinct upper bounds, ascending.
    pub fn bounds(&self) -> impl Iterator<Item = f64> {
        let distinct = self.bounds.chunk_by(|a, b| a == b);
        distinct.map(|same| same[0] as f64 / self.units)
    }
}

/// Counts by bucket, and the sum of what was counted.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    /// Its bounds.
    pub scale: &'static Scale,
    /// Not cumulative. The last is of what is above every bound.
    pub counts: [u64; BUCKETS],
    /// In the user's units.
    pub sum: f64,
}

impl Histogram {
    /// With nothing counted.
    pub fn empty(scale: &'static Scale) -> Self {
        Self {
            scale,
            counts: [0; BUCKETS],
            sum: 0.0,
        }
    }

    /// Counts `value`, which is in the bounds' units, `count` times.
    pub fn add(&mut self, value: u64, count: u64) {
        let bucket = &mut self.counts[histogram::bucket(&self.scale.bounds, value)];
        *bucket = bucket.saturating_add(count);
        self.sum += value as f64 * count as f64 / self.scale.units;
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
        let mut steals = Histogram::empty(&Scale::STEAL);
        assert_eq!(steals.quantile(0.5), None);
        steals.add(3, 50);
        steals.add(12, 40);
        steals.add(1000, 10);
        let quantiles = [0.25, 0.5, 0.7, 0.99].map(|q| steals.quantile(q).unwrap());
        assert_eq!(quantiles, [3.0, 4.0, 12.0, 128.0]);
    }
}
