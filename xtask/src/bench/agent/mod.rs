//! `cargo xtask bench agent`: what the agent costs the programs that it watches, and the host.
//!
//! It needs root. Every agent here watches only programs that the benchmark started.

mod accuracy;
mod commands;
mod hooks;
mod overhead;
mod scale;

use super::rounds::Rounds;
use std::path::PathBuf;
use testkit::go::{NEWEST, Toolchain};
use testkit::{need, rust};

#[derive(clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Only the rows whose name contains this
    #[arg(long, default_value = "")]
    only: String,
    #[command(flatten)]
    rounds: Rounds,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// What a system call, a context switch and a probe hit cost
    Hooks,
    /// The same, and what a watched program loses, beside Go's tracer and bpftrace
    Overhead,
    /// The agent's CPU, memory, start and scrape, with many processes and with large ones
    Scale,
    /// Each command and the page, on small and large processes
    Commands,
    /// A minute of known queues, waits and latencies
    Accuracy,
}

/// The optimised programs, and what to do with them.
pub struct Bench {
    pub agent: PathBuf,
    pub known: PathBuf,
    pub go: Toolchain,
    only: String,
}

impl Bench {
    pub fn build() -> anyhow::Result<Self> {
        need::root()?;
        Ok(Self {
            agent: rust::build(&["--release", "--package", "gmp-agent", "--bin", "gmp-agent"]),
            known: release_example("testkit", "known"),
            go: Toolchain::version(NEWEST)?,
            only: String::new(),
        })
    }

    fn wants(&self, row: &str) -> bool {
        row.contains(&self.only)
    }
}

fn release_example(package: &str, name: &str) -> PathBuf {
    rust::build(&["--release", "--package", package, "--example", name])
}

pub fn run(
    Args {
        parts,
        only,
        rounds,
    }: Args,
) -> anyhow::Result<()> {
    let bench = Bench {
        only,
        ..Bench::build()?
    };
    let all = <Part as clap::ValueEnum>::value_variants();
    let wanted = |part: &Part| parts.is_empty() || parts.contains(part);
    for part in all.iter().filter(|part| wanted(part)) {
        match part {
            // The next part starts with it.
            Part::Hooks if wanted(&Part::Overhead) => continue,
            Part::Hooks => _ = hooks::run(&bench, rounds)?,
            Part::Overhead => overhead::run(&bench, rounds)?,
            Part::Scale => scale::run(&bench)?,
            Part::Commands => commands::run(&bench, rounds)?,
            Part::Accuracy => accuracy::run(&bench),
        }
        println!();
    }
    Ok(())
}
