//! Figures over time, a character to a column.

use super::Lines;
use super::style::{DOUBT, FAINT, PLAIN, STRONG, figure};
use crate::present::view::{CHARTS, Chart, Detail, Moment, SHORTEST_TIME, Shape, duration};
use gmp_model::history::{Entry, Second};
use ratatui::text::{Line, Span};

/// The columns before the first of time, for a label and a value.
pub const MARGIN: usize = 25;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A history, cut into columns. Each column shows the worst of its seconds.
pub struct Strip<'a> {
    columns: Vec<&'a [Moment]>,
    step: Second,
    /// The last second, if it is known.
    pub last: Option<&'a Entry>,
}

impl<'a> Strip<'a> {
    /// As many columns of `step` seconds as fit in `width`, up to the second that `detail` is about.
    pub fn new(detail: &'a Detail, step: Second, width: usize) -> Self {
        let history = &detail.history;
        let after = |steps: usize| {
            let edge = detail.at.saturating_sub(steps as Second * step);
            history.partition_point(|moment| moment.at <= edge)
        };
        let columns = (0..width.saturating_sub(MARGIN)).rev();
        let last = history.iter().rfind(|moment| moment.at == detail.at);
        Self {
            columns: Vec::from_iter(columns.map(|back| &history[after(back + 1)..after(back)])),
            last: last.map(|moment| &moment.entry),
            step,
        }
    }

    /// The entries of each column.
    pub fn columns(&self) -> impl Iterator<Item = impl Iterator<Item = &'a Entry>> {
        let columns = self.columns.iter();
        columns.map(|moments| moments.iter().map(|moment| &moment.entry))
    }

    /// A heading over the labels, and the length of time over the columns.
    pub fn ruler(&self, heading: &str) -> Line<'static> {
        let columns = self.columns.len();
        let length = format!("◂ {} ", duration(columns as Second * self.step));
        let heading = Span::styled(format!("{heading:MARGIN$}"), STRONG);
        Line::from(vec![
            heading,
            Span::styled(format!("{length:─<columns$}"), FAINT),
        ])
    }

    pub fn charts(&self, detail: &Detail) -> Lines {
        let chart = |chart| self.chart(chart, detail);
        CHARTS.iter().flat_map(chart).collect()
    }

    fn chart(&self, chart: &Chart, detail: &Detail) -> Lines {
        let worst = |of| {
            let columns = self.columns();
            columns.map(move |entries| entries.filter_map(|entry| entry.get(of)).reduce(f64::max))
        };
        let all = chart.lines.iter().flat_map(|line| worst(line.figure));
        let top = all.flatten().fold(chart.least_top, f64::max);
        let share = |value: f64| match chart.shape {
            Shape::Logarithmic => (value / SHORTEST_TIME).log(top / SHORTEST_TIME),
            Shape::Stacked | Shape::Linear => value / top,
        };
        let scale = format!("up to {}", figure(Some(top), chart.unit));
        let title = Span::styled(format!("{:MARGIN$}", chart.title), STRONG);
        let mut lines = vec![Line::from(vec![title, Span::styled(scale, FAINT)])];
        for line in chart.lines {
            let glyph = |value: Option<f64>| match value {
                Some(value) if value > 0.0 => bar(share(value)),
                _ => ' ',
            };
            let style = if line.is_harmless {
                FAINT
            } else {
                PLAIN.cyan()
            };
            let bars = match detail.absent.get(&line.figure) {
                Some(why) => Span::styled(format!("absent, as {why}"), DOUBT),
                None => Span::styled(String::from_iter(worst(line.figure).map(glyph)), style),
            };
            let value = figure(self.last.and_then(|last| last.get(line.figure)), chart.unit);
            lines.push(Line::from(vec![label(line.label, &value), bars]));
        }
        lines
    }
}

/// What fills the margin.
pub fn label(name: &str, value: &str) -> Span<'static> {
    let rest = (MARGIN - 3).saturating_sub(name.chars().count());
    format!("  {name}{value:>rest$} ").into()
}

/// A bar of this share of a line's height, and never none.
pub fn bar(share: f64) -> char {
    BARS[((share * BARS.len() as f64) as usize).min(BARS.len() - 1)]
}
