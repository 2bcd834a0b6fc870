//! `explain` on other people's programs. Each test has the machine to itself.

mod goker;
#[path = "../programs/mod.rs"]
mod programs;
mod servers;
