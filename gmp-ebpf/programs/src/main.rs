//! The kernel programs. Each finds its process's target in the maps and adds to it there.
#![no_std]
#![no_main]

mod futex;
mod maps;
mod probes;
mod required;
mod sampler;
mod task;
mod threads;
