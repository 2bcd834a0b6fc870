//! Names the cause of a process's trouble.
//!
//! The recent readings are kept as marks, and a window of them is reduced to [`Figures`]. Each rule
//! is a pure function of those, and says which other causes would make it a mere symptom. The daemon
//! does this after every observation in a [`Monitor`]; [`examine`] does it once, over a window of
//! its own. Code is named only on demand, by [`examine`] and [`explain`].

mod cause;
mod code;
mod crowd;
mod examine;
mod figures;
mod mark;
mod monitor;
mod recent;
mod rules;
mod span;
mod trend;
mod verdict;

pub use cause::{Cause, Finding};
pub use examine::{Diagnosis, Symptom, examine, explain};
pub use figures::Figures;
pub use mark::Mark;
pub use monitor::Monitor;
pub use trend::Trend;
pub use verdict::{Verdict, judge};
