//! What outlives a process.

mod starts;

pub use starts::{Starter, Starts};
