//! `cargo xtask bench goroutines`: listing every goroutine from outside, beside Go's own dump.

use super::rounds::Rounds;
use super::samples::{Samples, figure};
use super::table::Table;
use anyhow::{Context, ensure};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use testkit::go::{NEWEST, Toolchain};
use testkit::{Child, rust};

#[derive(clap::Args)]
pub struct Args {
    /// How many goroutines to park
    #[arg(default_values = ["100", "100000", "1000000"])]
    counts: Vec<u64>,
    /// Make each hold a lock, and wait for another
    #[arg(long)]
    locks: bool,
    #[command(flatten)]
    rounds: Rounds,
}

#[derive(Clone, Copy)]
enum Contender {
    /// `gmp-agent goroutines`, from its start to its end.
    Agent,
    /// pprof's `debug=2`, which starts again with twice the buffer until all fits, or 64 MB do.
    Pprof,
    /// One call of `runtime.Stack` with room for all: the least that Go's dump can take.
    Stack,
}

const CONTENDERS: [Contender; 3] = [Contender::Agent, Contender::Pprof, Contender::Stack];

pub fn run(
    Args {
        counts,
        locks,
        rounds,
    }: Args,
) -> anyhow::Result<()> {
    let agent = rust::build(&["--release", "--package", "gmp-agent", "--bin", "gmp-agent"]);
    let program = Toolchain::version(NEWEST)?.build("oracle", &["-ldflags=-s -w"]);
    let table = Table::start(&[
        ("goroutines", 0),
        ("method", 20),
        ("time, ms", 20),
        ("times the agent's", 18),
        ("longest stall, ms", 20),
        ("agent's memory, MB", 0),
    ]);
    for count in counts {
        let mut target = Child::ready(&mut Command::new(&program));
        target.ask(&format!(
            "{} {count}",
            if locks { "tangle" } else { "crowd" }
        ));
        let (mut stalls, mut memory) = (CONTENDERS.map(|_| Vec::new()), 0f64);
        let times = rounds.interleave(&CONTENDERS, |&contender| {
            target.ask("collect");
            target.ask("stall");
            let seconds = match contender {
                Contender::Agent => {
                    let (seconds, bytes) = list(&agent, target.pid(), count)?;
                    memory = memory.max(bytes);
                    seconds
                }
                Contender::Pprof => target.ask("dump time").as_f64().context("no time")?,
                Contender::Stack => target.ask("dump once").as_f64().context("no time")?,
            };
            stalls[contender as usize].push(target.ask("stall").as_f64().context("no time")? * 1e3);
            Ok(seconds * 1e3)
        })?;
        let rows = [
            ("gmp-agent goroutines", figure(memory / 1e6)),
            ("pprof debug=2", String::new()),
            ("runtime.Stack", String::new()),
        ];
        for (((method, memory), time), stalls) in rows.into_iter().zip(&times).zip(stalls) {
            table.row([
                count.to_string(),
                method.into(),
                time.to_string(),
                time.over(&times[0]).to_string(),
                Samples::from_iter(stalls).to_string(),
                memory,
            ]);
        }
    }
    Ok(())
}

/// Lists the goroutines, and gives the seconds and the most resident bytes that it took.
fn list(agent: &Path, pid: u32, count: u64) -> anyhow::Result<(f64, f64)> {
    let start = Instant::now();
    let mut command = Command::new(agent);
    command.args(["goroutines", "--json", &pid.to_string()]);
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let text = std::io::read_to_string(child.stdout.take().context("it is piped")?)?;
    // SAFETY: `rusage` is made of integers, and `wait4` writes only to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child.id() as i32, std::ptr::null_mut(), 0, &mut usage);
        usage
    };
    let seconds = start.elapsed().as_secs_f64();
    let listed: serde_json::Value = serde_json::from_str(&text)?;
    let groups = listed["groups"]
        .as_array()
        .context("it lists groups")?
        .iter();
    let whole = groups.filter(|group| group["stack_state"] == "complete");
    let whole: u64 = whole.filter_map(|group| group["count"].as_u64()).sum();
    ensure!(whole >= count, "only {whole} stacks of {count} were read");
    Ok((seconds, usage.ru_maxrss as f64 * 1024.0))
}
