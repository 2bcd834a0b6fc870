//! Tests, benchmarks, the eBPF build and packaging. Each subcommand is one module, with an `Args`
//! and a `run`.

mod bench;
mod ebpf;
mod package;
mod record;
mod soak;
mod test;

use clap::Parser;
use std::process::ExitCode;

/// The project's own chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure the product beside its peers
    Bench(bench::Args),
    /// Build the kernel programs into gmp-ebpf/*.bpf.o
    Ebpf(ebpf::Args),
    /// Build the Debian package into target/debian
    Package,
    /// Run `explain` on every scenario, and keep the facts for the tests to replay
    Record(record::Args),
    /// Run the fault tests, then the agent for half an hour among processes that come and go
    Soak(soak::Args),
    /// Run the tests, and list those that this machine cannot run
    Test(test::Args),
}

fn main() -> ExitCode {
    // Returning the error would bury it under a backtrace wherever RUST_BACKTRACE is set.
    if let Err(error) = run(Task::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(task: Task) -> anyhow::Result<()> {
    match task {
        Task::Bench(args) => bench::run(args),
        Task::Ebpf(args) => ebpf::run(args),
        Task::Package => package::run(),
        Task::Record(args) => record::run(args),
        Task::Soak(args) => soak::run(args),
        Task::Test(args) => test::run(args),
    }
}
