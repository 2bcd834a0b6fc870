//! The tests that build the package and the crates, and install them.

mod package;
#[path = "../programs/mod.rs"]
mod programs;
mod service;
