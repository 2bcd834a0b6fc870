//! Tells growth that goes on from a count that wanders, jumps once, or levels off.

use crate::ids::Time;
use serde::{Deserialize, Serialize};

/// Fewer rises than this are events, not a trend.
const FEWEST_RISES: usize = 3;

/// A count that also falls must rise by this many standard errors.
const SIGNIFICANT: f64 = 4.0;

/// Fewer will do if it has gone this many square roots from where it began.
const SIGNIFICANT_IF_FAR: f64 = 2.0;
const FAR: f64 = 6.0;

/// Growth levels off if its second half is under this share of its first, beyond doubt.
const SLOWING: f64 = 0.8;

/// It may be levelling off if its second half is under this share of its first, by more than chance.
const PERHAPS_SLOWING: f64 = 0.9;

/// With fewer arrivals to a step than this, a step without any is chance.
const SPARSE: f64 = 5.0;

/// How a count changed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    /// At the start.
    pub first: f64,
    /// At the end.
    pub last: f64,
    /// The time between them.
    pub seconds: f64,
    /// The standard error of the gain a second.
    pub error: f64,
    /// It rose again and again, was still rising at the end, and showed no sign of levelling off.
    pub is_steady: bool,
    /// It rose more slowly towards the end, so that a longer look may show it levelling off.
    pub may_level_off: bool,
}

impl Trend {
    /// The trend of counts in order of time, if there are enough of them to show one.
    pub(super) fn of(points: impl Iterator<Item = (Time, f64)>) -> Option<Self> {
        let points = Vec::from_iter(points);
        let (&(start, first), &(end, last)) = (points.first()?, points.last()?);
        let pace = (points.len() > FEWEST_RISES).then(|| Pace::of(&points))?;
        // Independent arrivals and departures move a count by about its square root.
        let is_far = last - first > FAR * (first + 1.0).sqrt();
        let needed = if is_far {
            SIGNIFICANT_IF_FAR
        } else {
            SIGNIFICANT
        };
        let rises =
            pace.never_falls || pace.early.min(pace.late) > 0.0 && pace.mean > needed * pace.error;
        Some(Self {
            first,
            last,
            seconds: (end - start).as_secs_f64(),
            error: pace.error,
            is_steady: rises && goes_on(&points) && !pace.slows(SLOWING, SIGNIFICANT),
            may_level_off: pace.slows(PERHAPS_SLOWING, 1.0),
        })
    }

    /// The gain, if it is steady.
    pub(super) fn growth(&self) -> f64 {
        match self.is_steady {
            true => self.last - self.first,
            false => 0.0,
        }
    }

    pub(super) fn per_second(&self) -> f64 {
        (self.last - self.first) / self.seconds
    }
}

/// Whether it set several records, the last no longer ago than it had paused before.
fn goes_on(points: &[(Time, f64)]) -> bool {
    let (mut record, mut rises, mut pause, mut longest_pause) = (points[0].1, 0, 0, 0);
    for &(_, count) in &points[1..] {
        if count > record {
            (record, rises, longest_pause, pause) = (count, rises + 1, pause.max(longest_pause), 0);
        } else {
            pause += 1;
        }
    }
    let is_sparse = (record - points[0].1) / (rises as f64) < SPARSE;
    rises >= FEWEST_RISES && pause <= longest_pause + usize::from(is_sparse)
}

/// The gain a second.
struct Pace {
    mean: f64,
    /// The standard error of that.
    error: f64,
    /// In the first half of the steps, and in the second.
    early: f64,
    late: f64,
    never_falls: bool,
}

impl Pace {
    fn of(points: &[(Time, f64)]) -> Self {
        let slope =
            |&[from, to]: &[(Time, f64); 2]| (to.1 - from.1) / (to.0 - from.0).as_secs_f64();
        let slopes = Vec::from_iter(points.array_windows().map(slope));
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        // Noise is taken from the differences between neighbours, so that a change of pace is none.
        let squares = Vec::from_iter(slopes.array_windows().map(|[a, b]| (b - a).powi(2)));
        let half = slopes.len() / 2;
        Self {
            mean: mean(&slopes),
            error: (mean(&squares) / 2.0 / slopes.len() as f64).sqrt(),
            early: mean(&slopes[..half]),
            late: mean(&slopes[slopes.len() - half..]),
            never_falls: slopes.iter().all(|&slope| slope >= 0.0),
        }
    }

    fn slows(&self, to_share: f64, by_errors: f64) -> bool {
        self.late < to_share * self.early && self.early - self.late > by_errors * self.error
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn is_steady(mut count: impl FnMut(u32) -> f64) -> bool {
        let start = Time(0);
        let points = (0..=10).map(|i| (start + Duration::from_millis(500) * i, count(i).round()));
        Trend::of(points).unwrap().is_steady
    }

    #[test]
    fn growth_is_steady_whether_even_lumpy_noisy_or_quickening() {
        assert!(is_steady(|i| f64::from(i * 250)));
        assert!(is_steady(|i| f64::from(10_000 + i / 3 * 40)));
        assert!(is_steady(|i| f64::from(500 + i * 20 + i % 3 * 12)));
        assert!(is_steady(|i| f64::from(i * i)));
    }

    #[test]
    fn a_jump_a_full_pool_and_a_filling_cache_are_not() {
        assert!(!is_steady(|i| f64::from(i.min(1) * 1000)));
        assert!(!is_steady(|i| f64::from(i / 10 * 1000)));
        assert!(!is_steady(|i| f64::from(i.min(9) * 250)));
        assert!(!is_steady(|i| 2000.0 * (1.0 - 0.92f64.powi(i as i32))));
    }

    #[test]
    fn a_random_walk_seldom_is() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut walk = || {
            let mut count = 1000.0;
            is_steady(|_| {
                count += (0..4).map(|_| random.f64() * 20.0 - 10.0).sum::<f64>();
                count
            })
        };
        let steady = (0..10_000).filter(|_| walk()).count();
        assert!(steady < 60, "{steady}");
    }
}
