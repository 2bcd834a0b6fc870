//! Shows where goroutines wait inside the scheduler, for Go programs and for gmp-runtime.
//!
//! Each folder uses only those to its right, and [`config`]:
//! [`cli`] → `present` → `fleet` → [`collect`] → [`host`], and `fleet` → `store`.

pub mod cli;
pub mod collect;
pub mod config;
mod fleet;
pub mod host;
mod present;
mod store;
