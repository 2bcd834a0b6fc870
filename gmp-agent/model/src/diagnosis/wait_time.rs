//! How long goroutines wait, from how many of them move between one dump and the next.

use crate::facts::Motion;
use crate::words::time;
use serde::{Deserialize, Serialize};

/// If fewer than this share stay from one dump to the next, the waits are too short to be measured.
const MEASURABLE: f64 = 0.05;

/// The mean length of a wait, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitTime {
    /// Every wait was over by the next dump.
    Under(f64),
    /// By Little's law.
    About(f64),
    /// None ended.
    Over(f64),
}

impl WaitTime {
    /// `steps` has what happened between each two dumps.
    pub(super) fn of(steps: impl Iterator<Item = Motion>) -> Option<Self> {
        let (mut count, mut seconds, mut exposure, mut sampled, mut stayed) = (0.0, 0.0, 0.0, 0, 0);
        for step in steps.filter(|step| step.sampled > 0) {
            let length = step.nanos as f64 / 1e9;
            (count, seconds, exposure) = (
                count + 1.0,
                seconds + length,
                exposure + length * f64::from(step.sampled),
            );
            (sampled, stayed) = (sampled + step.sampled, stayed + step.stayed);
        }
        (sampled > 0).then(|| match sampled - stayed.min(sampled) {
            0 => Self::Over(seconds),
            _ if f64::from(stayed) < MEASURABLE * f64::from(sampled) => {
                Self::Under(seconds / count)
            }
            moved => Self::About(exposure / f64::from(moved)),
        })
    }

    /// The mean, or its bound.
    pub fn seconds(self) -> f64 {
        let (Self::Under(seconds) | Self::About(seconds) | Self::Over(seconds)) = self;
        seconds
    }
}

impl std::fmt::Display for WaitTime {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let bound = match self {
            Self::Under(_) => "under ",
            Self::About(_) => "",
            Self::Over(_) => "over ",
        };
        write!(f, "{bound}{}", time(self.seconds()))
    }
}
