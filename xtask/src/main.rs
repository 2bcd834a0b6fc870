//! Tests, benchmarks, the eBPF build and packaging. Each subcommand is one module, with an `Args`
//! and a `run`.

mod ebpf;
mod test;

use clap::Parser;

/// The project's own chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the kernel programs into gmp-ebpf/gmp.bpf.o
    Ebpf(ebpf::Args),
    /// Run every test, and list those that this machine cannot run
    Test(test::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ebpf(args) => ebpf::run(args),
        Task::Test(args) => test::run(args),
    }
}
