//! The machine: its clocks, processes, cgroups and executables, and the kernel programs.

pub mod clock;
pub mod cpu_budget;
pub mod executable;
pub mod kernel;
pub mod process;
mod refusal;
pub mod shortage;

pub use refusal::Refusal;
