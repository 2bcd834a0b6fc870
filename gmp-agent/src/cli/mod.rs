//! The command line. Each subcommand is one module, with an `Args` and a `run`.

mod atomic_file;
mod check_config;
mod daemon;
mod demo;
mod doctor;
mod explain;
mod goroutines;
mod log;
mod procs;
mod report;
mod serve;
mod snapshot;
mod target;
mod top;
mod trace;

use crate::collect::Subject;
use crate::fleet::Scope;
use crate::host::executable::Resolver;
use anyhow::Context;
use gmp_inspect::Error;
use gmp_model::ids::Pid;
use std::process::ExitCode;
use std::time::Duration;
use tracing::Level;

/// How long a process may hold up a command.
const PATIENCE: Duration = Duration::from_secs(10);

const SILENT: &str = "its memory does not answer";

/// Shows where goroutines wait inside the scheduler, in unmodified Go programs and in programs on
/// gmp-runtime.
#[derive(clap::Parser)]
#[command(name = "gmp-agent", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Also log each read that fails, and what the kernel says of a program that it refuses
    #[arg(long, short, global = true)]
    verbose: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Watch processes, and serve their metrics and the live page
    Serve(serve::Args),
    /// Start a workload that goes through healthy and troubled phases, and watch it alone
    Demo(demo::Args),
    /// List the Go and gmp processes, and why any of them cannot be observed
    Procs(procs::Args),
    /// Show which G is on which M and P, and every queue
    Snapshot(snapshot::Args),
    /// List every goroutine, grouped by stack
    Goroutines(goroutines::Args),
    /// Record a timeline of every P and M, for Perfetto
    Trace(trace::Args),
    /// Say what is wrong with a process, with the evidence and what to do
    Explain(explain::Args),
    /// Watch processes live in the terminal
    Top(top::Args),
    /// Try what this kernel and these privileges allow, and say how to get the rest
    Doctor(doctor::Args),
    /// Check a config file, and the files that it names
    CheckConfig(check_config::Args),
}

impl Cli {
    /// Does what the command line says.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let level = match self.command {
            _ if self.verbose => Level::DEBUG,
            Command::Serve(_) => Level::INFO,
            Command::Demo(_) => Level::WARN,
            _ => Level::ERROR,
        };
        log::init(level);
        let done = match self.command {
            Command::Serve(args) => serve::run(args),
            Command::Demo(args) => demo::run(args),
            Command::Procs(args) => procs::run(args),
            Command::Snapshot(args) => snapshot::run(args),
            Command::Goroutines(args) => goroutines::run(args),
            Command::Trace(args) => trace::run(args),
            Command::Explain(args) => return explain::run(args),
            Command::Top(args) => top::run(args),
            Command::Doctor(args) => doctor::run(args),
            Command::CheckConfig(args) => check_config::run(args),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}

/// Waits for a read through the gate, for at most `patience`.
fn wait<T>(patience: Duration, read: impl Future<Output = Result<T, Error>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let answer = runtime.block_on(async { tokio::time::timeout(patience, read).await });
    match answer.ok().context(SILENT)? {
        Err(error) if error.is_ended() => anyhow::bail!("it ended while it was watched"),
        other => Ok(other?),
    }
}

/// The process that a command is about.
fn subject(pid: Pid) -> anyhow::Result<Subject> {
    let opened = Scope::new(&[pid])?.open(pid, &Resolver::default());
    opened.with_context(|| format!("process {pid}"))
}
