//! One second of one process.

use super::cell::{self, Cell};
use super::figure::Figure;
use crate::diagnosis::{Cause, Finding};
use crate::facts::Window;
use serde::{Deserialize, Serialize};

/// One second of one process, in whole numbers that are mostly small, so that it packs tightly
/// and two quiet seconds are equal. The default is a second of which nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// By [`Figure`]: 0 where it is absent, else one more than its steps.
    figures: [u64; Figure::ALL.len()],
    /// A bit for each [`Cause`], once the rules have run.
    causes: Option<u16>,
    /// One more than the highest id of a P.
    width: u16,
    /// By id, without the idle Ps at the end. Runtimes wake the lowest first.
    cells: Vec<Cell>,
}

impl Entry {
    /// What happened in `window`. What was not observed or sampled in it stays as it was `before`.
    pub(super) fn of(window: Window, before: &Self, findings: Option<&[Finding]>) -> Self {
        let is_partial = window.observed_seconds() == 0.0 || window.sampled_seconds() == 0.0;
        let mut entry = match is_partial {
            true => before.clone(),
            false => Self::default(),
        };
        for figure in Figure::ALL {
            if let Some(value) = figure.measure(window) {
                entry.set(figure, value);
            }
        }
        if let Some(ps) = cell::means(window) {
            entry.set_cells(ps.map(|p| (p.id, Cell::new(p.queue, p.busy))));
        }
        let bit = |finding: &Finding| 1 << finding.cause as u16;
        entry.causes = findings.map(|all| all.iter().map(bit).fold(0, |bits, bit| bits | bit));
        entry
    }

    /// Gives `figure` a value.
    pub fn set(&mut self, figure: Figure, value: f64) {
        let steps = (value * figure.unit().steps()).round() as u64;
        self.figures[figure as usize] = steps.saturating_add(1);
    }

    /// The ids must ascend.
    pub(crate) fn set_cells(&mut self, ps: impl Iterator<Item = (u32, Cell)>) {
        self.cells.clear();
        for (id, cell) in ps {
            self.cells.resize(id as usize, Cell::NONE);
            self.cells.push(cell);
        }
        self.width = self.cells.len() as u16;
        while self.cells.pop_if(|cell| *cell == Cell::IDLE).is_some() {}
    }

    /// Whether anything is known of this second.
    pub fn is_known(&self) -> bool {
        self.get(Figure::Maxprocs).is_some()
    }

    /// The value of `figure`, unless it is absent.
    pub fn get(&self, figure: Figure) -> Option<f64> {
        let steps = self.figures[figure as usize].checked_sub(1)?;
        Some(steps as f64 / figure.unit().steps())
    }

    /// The sum of `figures`, unless one is absent.
    pub fn sum(&self, figures: &[Figure]) -> Option<f64> {
        figures.iter().map(|&figure| self.get(figure)).sum()
    }

    /// Whether the rules had seen enough to look for causes.
    pub fn is_judged(&self) -> bool {
        self.causes.is_some()
    }

    /// The causes that held.
    pub fn causes(&self) -> impl Iterator<Item = Cause> + use<> {
        let bits = self.causes.unwrap_or(0);
        (Cause::ALL.into_iter()).filter(move |&cause| bits & 1 << cause as u16 != 0)
    }

    /// Each P, by its id.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell> {
        (0..self.width.into()).map(|id| self.cell(id))
    }

    /// The P with this id.
    pub fn cell(&self, id: usize) -> Cell {
        match self.cells.get(id) {
            Some(&cell) => cell,
            None if id < self.width.into() => Cell::IDLE,
            None => Cell::NONE,
        }
    }
}
