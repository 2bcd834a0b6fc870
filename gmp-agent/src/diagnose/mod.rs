//! Names the cause of a process's trouble.

mod cause;

pub use cause::{Cause, Finding};

use crate::model::{Reading, Window};
use std::collections::VecDeque;

/// The readings that the rules look back over.
const KEPT: usize = 6;

/// Follows one process, and keeps what is wrong with it.
#[derive(Default)]
pub struct Monitor {
    readings: VecDeque<Reading>,
}

impl Monitor {
    /// Takes the reading that follows an observation.
    pub fn follow(&mut self, reading: Reading) {
        if self.readings.len() == KEPT {
            self.readings.pop_front();
        }
        self.readings.push_back(reading);
    }

    /// What is wrong now, most serious first.
    pub fn findings(&self) -> Vec<Finding> {
        let ends = self.readings.front().zip(self.readings.back());
        Vec::from_iter(ends.and_then(|(from, to)| overload(Window { from, to })))
    }
}

fn overload(window: Window) -> Option<Finding> {
    let depth = window
        .histogram(|reading| Some(&reading.sums.depth))?
        .mean()?;
    (depth > 10.0).then(|| Finding {
        cause: Cause::Overload,
        evidence: format!("{depth:.0} goroutines wait for each P."),
        advice: "Admit less work, or add CPUs.".into(),
    })
}
