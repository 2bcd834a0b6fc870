//! The tests that depend on the kernel's version. Each has the machine to itself, and CI runs them
//! in a virtual machine too.

mod cgroups;
mod doctor;
mod known_values;
#[path = "../programs/mod.rs"]
mod programs;
mod trace;
mod trace_probes;
