//! What the live page and `top` show, decided once. They only draw it.
//!
//! An [`Overview`] and a [`Detail`] are made from the agent's own memory and name no code, so they
//! never wait on a process and anyone who may scrape may see them. [`Goroutines`] takes a walk.

mod absent;
mod answers;
mod charts;
mod detail;
mod goroutines;
mod overview;
mod words;

pub use answers::{Answer, Fact};
pub use charts::{CHARTS, Chart, Legend, SHORTEST_TIME, Shape};
pub use detail::{Detail, Moment};
pub use goroutines::{Goroutines, Group};
pub use overview::{Overview, Problem, Summary, Vitals};
pub use words::{amount, duration};
