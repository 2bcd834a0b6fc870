//! The programs of `gmp-agent trace`, which pass each event of one process to the agent.
#![no_std]
#![no_main]

mod required;
#[expect(dead_code, reason = "the other object uses the rest")]
mod task;
mod trace {
    mod probes;
    mod ring;
    mod threads;
}
