//! One value for each round, and the ratios between two contenders' values.

use std::fmt;

/// At least one value, in the order of the rounds. It prints as `median (least-greatest)`.
#[derive(Clone)]
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl Samples {
    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    /// Each round's value divided by `other`'s in the same round.
    pub fn over(&self, other: &Self) -> Self {
        self.0.iter().zip(&other.0).map(|(a, b)| a / b).collect()
    }

    /// Each round's value less `other`'s in the same round.
    pub fn minus(&self, other: &Self) -> Self {
        self.0.iter().zip(&other.0).map(|(a, b)| a - b).collect()
    }

    /// `change` of each round's value.
    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        self.0.iter().copied().map(change).collect()
    }

    /// The mean, and half of its 95% confidence interval by Student's t.
    pub fn mean_with_interval(&self) -> String {
        let (count, freedom) = (self.0.len() as f64, self.0.len() as f64 - 1.0);
        let mean = self.0.iter().sum::<f64>() / count;
        let variance = self
            .0
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
            / freedom;
        // The quantile's series in 1 / freedom, which is within 1% from three degrees on.
        let t = 1.96 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3);
        format!(
            "{} ± {}",
            figure(mean),
            figure(t * (variance / count).sqrt())
        )
    }

    /// The geometric mean of each round's values, unless there are none.
    pub fn geometric_mean(all: &[&Self]) -> Option<Self> {
        let mean_log = |round: usize| {
            all.iter().map(|each| each.0[round].ln()).sum::<f64>() / all.len() as f64
        };
        Some(
            (0..all.first()?.0.len())
                .map(|round| mean_log(round).exp())
                .collect(),
        )
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sorted = self.sorted();
        let [median, least, greatest] =
            [self.median(), sorted[0], sorted[sorted.len() - 1]].map(figure);
        write!(f, "{median} ({least}-{greatest})")
    }
}

/// `value` with no more decimals than a benchmark can vouch for.
pub fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students() {
        let samples = Samples::from_iter([1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(samples.mean_with_interval(), "3.00 ± 1.96");
    }

    #[test]
    fn a_slow_round_that_hits_both_leaves_the_ratio_alone() {
        let peer = Samples::from_iter([200.0, 800.0, 300.0]);
        let ours = Samples::from_iter([100.0, 400.0, 100.0]);
        assert_eq!(peer.over(&ours).to_string(), "2.00 (2.00-3.00)");
    }

    #[test]
    fn the_geometric_mean_is_taken_within_each_round() {
        let (a, b) = (
            Samples::from_iter([1.0, 2.0]),
            Samples::from_iter([4.0, 8.0]),
        );
        let mean = Samples::geometric_mean(&[&a, &b]).unwrap();
        assert_eq!(mean.to_string(), "3.00 (2.00-4.00)");
    }
}
