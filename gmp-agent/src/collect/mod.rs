//! Reads one running process, over time.
//!
//! A [`Subject`] is a process whose scheduler has been found and checked. A [`Collector`] follows it
//! in three ways: the sampler sums its queues many times a second, the observer reads all that needs
//! no such clock, and the walker keeps a dump of its goroutines. [`examine`] and [`trace`] look
//! closely for a short time.

mod aggregates;
mod collector;
pub mod examine;
mod observer;
mod plan;
mod sampler;
mod subject;
mod sums;
pub mod trace;
mod walker;

pub use collector::Collector;
pub use subject::Subject;

use aggregates::Aggregates;
use gmp_inspect::Error;
