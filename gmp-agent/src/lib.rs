//! Shows where goroutines wait inside the scheduler, for Go programs and for gmp-runtime.
//!
//! Data flows one way: discover, resolve, observe, model, diagnose. Nothing after `resolve` asks
//! which runtime a process has, only which facts its [`layout::Layout`] holds.

pub mod ids;
pub mod layout;
pub mod memory;
pub mod pclntab;
pub mod resolve;
pub mod walk;
