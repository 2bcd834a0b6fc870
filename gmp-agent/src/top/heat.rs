//! The heat map of the run queues. Height says as much as colour, so it can be read without.

use super::Lines;
use super::strip::{Strip, bar, label};
use super::style::{FAINT, PLAIN, TROUBLE, figure};
use crate::history::{Cell, Figure, Frame, Load, Unit};
use crate::view::amount;
use ratatui::text::{Line, Span};
use std::ops::Range;

/// The longest that a P's queue can be.
const FULL: f64 = 256.0;

impl Strip<'_> {
    /// One more than the highest id of a P.
    pub fn ps(&self) -> usize {
        let widths = self.columns().flatten().map(|frame| frame.cells().len());
        widths.max().unwrap_or(0)
    }

    /// The lines above the Ps: the ruler, when there was trouble, and the global queue.
    pub fn heat_heading(&self) -> Lines {
        let mark = |frames| match is_troubled(frames) {
            true => '▀',
            false => ' ',
        };
        let marks = Span::styled(String::from_iter(self.columns().map(mark)), TROUBLE);
        let length = |frame: &Frame| frame.get(Figure::GlobalQueue);
        let global = figure(self.last.and_then(length), Unit::Mean);
        let cell = |frame: &Frame| length(frame).map_or(Cell::NONE, |n| Cell::new(n, 0.0));
        vec![
            self.ruler("Run queues"),
            Line::from(vec![label("trouble", ""), marks]),
            self.cells(label("global", &global), cell),
        ]
    }

    /// One line for the worst of the Ps with these ids.
    pub fn heat_row(&self, ids: Range<usize>) -> Line<'static> {
        let worst = |frame: &Frame| {
            ids.clone()
                .map(|id| frame.cell(id))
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

    fn cells(&self, label: Span<'static>, cell: impl Fn(&Frame) -> Cell) -> Line<'static> {
        let worst = self.columns().map(|frames| frames.map(&cell).max());
        let glyphs = worst.map(|cell| glyph(cell.and_then(Cell::load)));
        [label].into_iter().chain(glyphs).collect()
    }
}

fn is_troubled<'a>(mut frames: impl Iterator<Item = &'a Frame>) -> bool {
    frames.any(|frame| frame.causes().next().is_some())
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
