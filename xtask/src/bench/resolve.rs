//! `cargo xtask bench resolve`: finding the scheduler in large Go executables, beside the time
//! that Go's `addr2line` takes to load the same function table.

use super::rounds::Rounds;
use super::samples::figure;
use super::table::Table;
use anyhow::Context;
use serde_json::Value;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;
use testkit::go::{NEWEST, Toolchain};
use testkit::{conda, output, rust};

#[derive(clap::Args)]
pub struct Args {
    /// The executables [default: a small program, and conda-forge's rclone and traefik]
    files: Vec<PathBuf>,
    #[command(flatten)]
    rounds: Rounds,
}

enum Contender {
    Agent,
    Addr2line,
}

pub fn run(Args { mut files, rounds }: Args) -> anyhow::Result<()> {
    let resolver = rust::build(&[
        "--release",
        "--package",
        "gmp-agent",
        "--example",
        "resolve",
    ]);
    let go = Toolchain::version(NEWEST)?;
    let addr2line = output(go.command().args(["tool", "-n", "addr2line"]));
    if files.is_empty() {
        files.push(go.build("oracle", &["-ldflags=-s -w"]));
        for (package, version) in [("rclone", "1"), ("traefik", "3")] {
            let prefix = conda::install(package, version, &["--no-deps"])?;
            files.push(prefix.join("bin").join(package));
        }
    }
    let table = Table::start(&[
        ("executable", 12),
        ("MB", 5),
        ("Go", 9),
        ("resolve, ms", 18),
        ("heap, MB", 0),
        ("addr2line, ms", 18),
        ("times as fast", 18),
    ]);
    for file in files {
        let mut report = Value::Null;
        let times = rounds.interleave(&[Contender::Agent, Contender::Addr2line], |contender| {
            let start = Instant::now();
            let seconds = match contender {
                Contender::Agent => {
                    report = serde_json::from_str(&output(Command::new(&resolver).arg(&file)))?;
                    report["seconds"].as_f64().context("it prints its time")?
                }
                Contender::Addr2line => {
                    output(
                        Command::new(addr2line.trim())
                            .arg(&file)
                            .stdin(Stdio::null()),
                    );
                    start.elapsed().as_secs_f64()
                }
            };
            Ok(seconds * 1e3)
        })?;
        table.row([
            file.file_name().unwrap_or_default().display().to_string(),
            figure(file.metadata()?.len() as f64 / 1e6),
            report["version"].as_str().unwrap_or_default().into(),
            times[0].to_string(),
            figure(report["heap_bytes"].as_f64().unwrap_or_default() / 1e6),
            times[1].to_string(),
            times[1].over(&times[0]).to_string(),
        ]);
    }
    Ok(())
}
