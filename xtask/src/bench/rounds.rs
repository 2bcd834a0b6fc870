//! Measuring several contenders in turn, several times over.

use super::samples::Samples;
use std::num::NonZeroUsize;

/// The `--rounds` option.
#[derive(Clone, Copy, clap::Args)]
pub struct Rounds {
    /// How many times to measure each contender
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
}

impl Rounds {
    /// Measures each contender once a round, and gives their samples in the same order. Each round
    /// starts with a different one, so that none always follows the same neighbour.
    pub fn interleave<C>(
        self,
        contenders: &[C],
        mut measure: impl FnMut(&C) -> anyhow::Result<f64>,
    ) -> anyhow::Result<Vec<Samples>> {
        let mut values = vec![Vec::new(); contenders.len()];
        for round in 0..self.rounds.get() {
            for turn in 0..contenders.len() {
                let index = (round + turn) % contenders.len();
                values[index].push(measure(&contenders[index])?);
            }
        }
        Ok(values.into_iter().map(Samples::from_iter).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contenders_take_turns_and_keep_their_own_samples() {
        let rounds = NonZeroUsize::new(3).unwrap();
        let mut order = Vec::new();
        let samples = Rounds { rounds }.interleave(&[10.0, 20.0], |&value| {
            order.push(value);
            Ok(value)
        });
        assert_eq!(order, [10.0, 20.0, 20.0, 10.0, 10.0, 20.0]);
        let medians: Vec<_> = samples.unwrap().iter().map(Samples::median).collect();
        assert_eq!(medians, [10.0, 20.0]);
    }
}
