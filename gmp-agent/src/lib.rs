//! Shows where goroutines wait inside the scheduler, for Go programs and for gmp-runtime.
//!
//! Data flows one way: discover, resolve, observe, model, diagnose. Nothing after `resolve` asks
//! which runtime a process has, only which facts its [`layout::Layout`] holds.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("gmp-agent runs only on Linux on x86-64");

pub mod cli;
pub mod clock;
pub mod config;
mod demo;
pub mod diagnose;
pub mod fleet;
pub mod history;
pub mod http;
pub mod ids;
pub mod kernel;
pub mod layout;
mod log;
pub mod memory;
pub mod metrics;
pub mod model;
pub mod observe;
pub mod pclntab;
pub mod process;
pub mod resolve;
pub mod shortage;
pub mod text;
mod top;
pub mod trace;
pub mod view;
pub mod walk;
mod words;
