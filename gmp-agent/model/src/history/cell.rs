//! One second of one P, in a byte.

use crate::facts::Window;
use serde::{Deserialize, Serialize};

/// A mean queue shorter than this counts as none.
const SHORTEST: f64 = 0.05;

/// Each code for a queue stands for one this much longer than the last. The top is near 300.
const GROWTH: f64 = 1.037;

/// The codes of a P without a queue tell its busy time in this many steps.
const BUSY_STEPS: u8 = 10;

const FIRST_QUEUED: u8 = Cell::IDLE.0 + BUSY_STEPS + 1;

/// The mean length of a P's queue, within 2%; or, if it had none, how busy the P was.
/// A higher code is a worse second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cell(pub u8);

/// What a [`Cell`] says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    /// Nothing waited, and an M held the P for this share of the time.
    Busy(f64),
    /// This many goroutines waited, on average.
    Queue(f64),
}

impl Cell {
    /// There was no such P.
    pub const NONE: Self = Self(0);
    /// The P did nothing.
    pub const IDLE: Self = Self(1);

    /// The cell for a mean queue length and a share of busy time.
    pub fn new(queue: f64, busy: f64) -> Self {
        Self(match queue >= SHORTEST {
            true => FIRST_QUEUED.saturating_add((queue / SHORTEST).log(GROWTH).round() as u8),
            false => Self::IDLE.0 + (busy.min(1.0) * f64::from(BUSY_STEPS)).round() as u8,
        })
    }

    /// What it says, if there was a P.
    pub fn load(self) -> Option<Load> {
        let busy = f64::from(self.0.checked_sub(Self::IDLE.0)?) / f64::from(BUSY_STEPS);
        Some(match self.0.checked_sub(FIRST_QUEUED) {
            Some(steps) => Load::Queue(SHORTEST * GROWTH.powi(steps.into())),
            None => Load::Busy(busy),
        })
    }
}

pub(super) struct Means {
    pub id: u32,
    pub queue: f64,
    pub busy: f64,
}

/// Each P that is there at both ends of `window`, if it holds any samples.
pub(super) fn means(window: Window) -> Option<impl Iterator<Item = Means>> {
    let seconds = Some(window.sampled_seconds()).filter(|&seconds| seconds > 0.0)?;
    let mut earlier = window.from.sums.ps.iter().peekable();
    Some(window.to.sums.ps.iter().filter_map(move |now| {
        while earlier.next_if(|then| then.id < now.id).is_some() {}
        let then = earlier.next_if(|then| then.id == now.id)?;
        Some(Means {
            id: now.id,
            queue: (now.runqueue_seconds - then.runqueue_seconds) / seconds,
            busy: (now.busy_seconds - then.busy_seconds) / seconds,
        })
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_that_a_queue_can_have_comes_back_within_two_percent() {
        for length in (5..=25_700).map(|hundredths| f64::from(hundredths) / 100.0) {
            let Some(Load::Queue(kept)) = Cell::new(length, 1.0).load() else {
                panic!("{length} is no queue");
            };
            assert!((kept / length - 1.0).abs() < 0.02, "{length}: {kept}");
        }
    }

    #[test]
    fn a_p_without_a_queue_keeps_its_busy_time() {
        assert_eq!(Cell::NONE.load(), None);
        assert_eq!(Cell::new(0.0, 0.0), Cell::IDLE);
        assert_eq!(Cell::new(0.01, 0.52).load(), Some(Load::Busy(0.5)));
        assert_eq!(Cell::new(0.0, 1.3).load(), Some(Load::Busy(1.0)));
    }
}
