//! Go's G/M/P scheduler for Rust futures, visible from outside.

pub mod chan;
pub mod net;
pub mod sync;
