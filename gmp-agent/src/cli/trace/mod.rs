//! `gmp-agent trace`: a timeline for Perfetto.

mod forecast;
mod meter;
mod summary;

use super::atomic_file::AtomicFile;
use super::report::Format;
use crate::collect::trace::{Limits, Trace};
use anyhow::{Context, ensure};
use clap::value_parser;
use gmp_model::ids::Pid;
use meter::Meter;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use summary::Summary;

const MAX_SECONDS: f64 = 600.0;
const MEGABYTE: f64 = 1e6;

#[derive(clap::Args)]
pub struct Args {
    /// The process: its id, or the name of its service or executable
    #[arg(value_name = "TARGET", value_parser = super::target::find)]
    pid: Pid,
    /// How long to record, up to 600
    #[arg(long, value_name = "N", default_value = "5", value_parser = length)]
    seconds: Duration,
    /// Where to write the trace. An existing file is replaced only by a finished one
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Leave the program's probes off, which costs it far less and shows only what samples find
    #[arg(long)]
    sampled: bool,
    /// Stop before the file is larger than this
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = value_parser!(u64).range(1..=2000))]
    max_megabytes: u64,
    /// Room for events that wait to be written, rounded up to a power of two. More loses fewer
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..=512))]
    buffer_megabytes: u32,
    #[command(flatten)]
    format: Format,
}

fn length(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok();
    let seconds = seconds.filter(|seconds| (0.001..=MAX_SECONDS).contains(seconds));
    let expected = || format!("expected a number from 0.001 to {MAX_SECONDS}");
    seconds.map(Duration::from_secs_f64).ok_or_else(expected)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let of_process = || format!("process {}", args.pid);
    let of_file = || format!("cannot write {}", args.output.display());
    let subject = super::subject(args.pid)?;
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // A second signal ends the agent at once, should a read of the process never return.
        signal_hook::flag::register_conditional_default(signal, is_interrupted.clone())?;
        signal_hook::flag::register(signal, is_interrupted.clone())?;
    }
    let mut output = AtomicFile::of(&args.output).with_context(of_file)?;
    let trace = Trace::prepare(&subject, !args.sampled, args.buffer_megabytes << 20);
    let trace = trace.with_context(of_process)?;
    let (cost, missing) = (trace.cost, trace.missing.clone());
    let limits = Limits {
        length: args.seconds,
        bytes: args.max_megabytes * MEGABYTE as u64,
    };
    // Nobody may be reading standard error, and that is no reason to lose the trace.
    forecast::write(&mut io::stderr(), &trace, limits).ok();
    ensure!(
        !is_interrupted.load(Relaxed),
        "interrupted before the trace began"
    );

    let mut meter = Meter::new(limits.length);
    let recorded = trace.record(limits, output.file(), |progress| {
        meter.show(progress).ok();
        match is_interrupted.load(Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    meter.erase().ok();
    let (stopped_by, recorded) = recorded.with_context(of_process)?;
    output.finish().with_context(of_file)?;
    args.format.print(&Summary {
        pid: args.pid,
        runtime: subject.layout().runtime,
        file: args.output.display().to_string(),
        stopped_by,
        recorded,
        missing,
        cost,
    })
}
