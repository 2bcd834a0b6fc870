//! The few styles of the screens. They take the terminal's own colours, light or dark.

use super::Lines;
use crate::present::view::amount;
use gmp_model::history::Unit;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const CHOSEN: Style = Style::new().reversed();
pub const WELL: Style = Style::new().green();
pub const DOUBT: Style = Style::new().yellow();
pub const TROUBLE: Style = Style::new().red().bold();

/// Keys, and what each does.
pub type Keys = &'static [(&'static str, &'static str)];

pub fn keys(keys: Keys) -> Line<'static> {
    let hint = |&(key, does): &(&'static str, &str)| [key.bold(), format!(" {does}  ").dim()];
    Line::from(Vec::<Span>::from_iter(keys.iter().flat_map(hint)))
}

/// `text` in lines of at most `width`, each after `indent`.
pub fn wrapped(text: &str, indent: &str, width: usize, style: Style) -> Lines {
    let options = textwrap::Options::new(width).initial_indent(indent);
    let lines = textwrap::wrap(text, options.subsequent_indent(indent)).into_iter();
    Vec::from_iter(lines.map(|line| Line::styled(line.into_owned(), style)))
}

/// A figure, or a dash where it is absent.
pub fn figure(value: Option<f64>, unit: Unit) -> String {
    value.map_or("-".into(), |value| amount(value, unit))
}
