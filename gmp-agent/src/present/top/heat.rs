//! The heat map of the run queues. Height says as much as colour, so it can be read without.

use super::Lines;
use super::strip::{Strip, bar, label};
use super::style::{FAINT, PLAIN, TROUBLE, figure};
use crate::present::view::amount;
use gmp_model::history::{Cell, Entry, Figure, Load, Unit};
use ratatui::text::{Line, Span};
use std::ops::Range;

/// The longest that a P's queue can be.
const FULL: f64 = 256.0;

impl Strip<'_> {
    /// One more than the highest id of a P.
    pub fn ps(&self) -> usize {
        let widths = self.columns().flatten().map(|entry| entry.cells().len());
        widths.max().unwrap_or(0)
    }

    /// The lines above the Ps: the ruler, when there was trouble, and the global queue.
    pub fn heat_heading(&self) -> Lines {
        let mark = |entries| match is_troubled(entries) {
            true => '▀',
            false => ' ',
        };
        let marks = Span::styled(String::from_iter(self.columns().map(mark)), TROUBLE);
        let length = |entry: &Entry| entry.get(Figure::GlobalQueue);
        let global = figure(self.last.and_then(length), Unit::Mean);
        let cell = |entry: &Entry| length(entry).map_or(Cell::NONE, |n| Cell::new(n, 0.0));
        vec![
            self.ruler("Run queues"),
            Line::from(vec![label("trouble", ""), marks]),
            self.cells(label("global", &global), cell),
        ]
    }

    /// One line for the worst of the Ps with these ids.
    pub fn heat_row(&self, ids: Range<usize>) -> Line<'static> {
        let worst = |entry: &Entry| {
            ids.clone()
                .map(|id| entry.cell(id))
                .max()
                .unwrap_or_default()
        };
        let name = match ids.len() {
            1 => format!("P{}", ids.start),
            _ => format!("P{}-{}", ids.start, ids.end - 1),
        };
        let value = match self.last.and_then(|last| worst(last).load()) {
            Some(Load::Queue(length)) => amount(length, Unit::Mean),
            Some(Load::Busy(0.0)) => "idle".into(),
            Some(Load::Busy(share)) => format!("{} busy", amount(share, Unit::Share)),
            None => "-".into(),
        };
        self.cells(label(&name, &value), worst)
    }

    fn cells(&self, label: Span<'static>, cell: impl Fn(&Entry) -> Cell) -> Line<'static> {
        let worst = self.columns().map(|entries| entries.map(&cell).max());
        let glyphs = worst.map(|cell| glyph(cell.and_then(Cell::load)));
        [label].into_iter().chain(glyphs).collect()
    }
}

fn is_troubled<'a>(mut entries: impl Iterator<Item = &'a Entry>) -> bool {
    entries.any(|entry| entry.causes().next().is_some())
}

fn glyph(load: Option<Load>) -> Span<'static> {
    match load {
        None => " ".into(),
        Some(Load::Busy(share)) => Span::styled(if share < 0.5 { "·" } else { "•" }, FAINT),
        Some(Load::Queue(length)) => {
            let style = match length {
                ..1.0 => PLAIN.green(),
                ..16.0 => PLAIN.yellow(),
                _ => PLAIN.red(),
            };
            Span::styled(bar((1.0 + length).log(FULL)).to_string(), style)
        }
    }
}
