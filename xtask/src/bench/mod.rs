//! `cargo xtask bench`: each benchmark is one file, and measures the product beside a peer.
//!
//! A machine's speed drifts, so only figures from the same moment compare. [`rounds`] interleaves
//! the contenders, [`samples`] takes ratios within each round, and [`table`] prints them.

pub mod agent;
mod goroutines;
mod resolve;
mod rounds;
mod runtime;
mod samples;
pub mod table;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// What the agent costs the watched programs and the host, and how accurate it is
    Agent(agent::Args),
    /// The workloads of subjects/go/bench on Go, tokio and gmp-runtime
    Runtime(runtime::Args),
    /// Finding the scheduler in large Go executables
    Resolve(resolve::Args),
    /// Listing every goroutine of a Go program, beside Go's own dump
    Goroutines(goroutines::Args),
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.benchmark {
        Benchmark::Agent(args) => agent::run(args),
        Benchmark::Runtime(args) => runtime::run(args),
        Benchmark::Resolve(args) => resolve::run(args),
        Benchmark::Goroutines(args) => goroutines::run(args),
    }
}
