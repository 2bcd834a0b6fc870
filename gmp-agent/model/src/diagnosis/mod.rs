//! Names the cause of a process's trouble.
//!
//! A window of readings is reduced to [`Figures`]. Each rule is a pure function of those, and says
//! which other causes would make it a mere symptom. The daemon runs the rules after every
//! observation, in a [`Monitor`]; `explain` runs them once, on an [`Examination`]. Code is named only
//! on demand, from [`Suspects`].

mod activity;
mod cause;
mod chain;
mod examination;
mod figures;
mod finding;
mod monitor;
mod places;
mod recent;
mod rules;
mod suspects;
mod trend;
mod verdict;
mod wait_time;
mod waits;

pub use cause::Cause;
pub use examination::{Diagnosis, Examination};
pub use figures::{Figures, Queue, Stuck};
pub use finding::{Certainty, Code, Finding, Role};
pub use monitor::Monitor;
pub use places::Place;
pub use recent::STEPS;
pub use rules::{has_neighbours, strength};
pub use suspects::Suspects;
pub use trend::Trend;
pub use wait_time::WaitTime;
