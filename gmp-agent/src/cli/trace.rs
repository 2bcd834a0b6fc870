//! `gmp-agent trace`: a timeline for Perfetto.

use super::report::{Format, Report};
use crate::ids::Pid;
use crate::layout::{Gap, Runtime};
use crate::trace::{Cost, Limits, Progress, Stop, Trace};
use anyhow::{Context, ensure};
use clap::value_parser;
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::fs::Permissions;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tempfile::NamedTempFile;

const MAX_SECONDS: f64 = 600.0;
const MEGABYTE: f64 = 1e6;

#[derive(clap::Args)]
pub struct Args {
    /// The process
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

#[derive(Serialize)]
struct Summary {
    pid: Pid,
    runtime: Runtime,
    file: String,
    stopped_by: Stop,
    #[serde(flatten)]
    recorded: Progress,
    missing: Vec<Gap>,
    cost: Cost,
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
    let (mut draft, path) = draft_of(&args.output).with_context(of_file)?;
    let trace = Trace::prepare(&subject, !args.sampled, args.buffer_megabytes << 20);
    let trace = trace.with_context(of_process)?;
    let (cost, missing) = (trace.cost, trace.missing.clone());
    let limits = Limits {
        length: args.seconds,
        bytes: args.max_megabytes * MEGABYTE as u64,
    };
    // Nobody may be reading standard error, and that is no reason to lose the trace.
    announce(&mut io::stderr(), &trace, limits).ok();
    ensure!(
        !is_interrupted.load(Relaxed),
        "interrupted before the trace began"
    );

    let mut meter = Meter::new(limits.length);
    let recorded = trace.record(limits, draft.as_file_mut(), |progress| {
        meter.show(progress).ok();
        match is_interrupted.load(Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    meter.erase().ok();
    let (stopped_by, recorded) = recorded.with_context(of_process)?;
    draft.as_file().sync_all().with_context(of_file)?;
    draft
        .persist(path)
        .map_err(|e| e.error)
        .with_context(of_file)?;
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

/// A new file beside the one that `output` leads to, and the path that it is to take over.
fn draft_of(output: &Path) -> anyhow::Result<(NamedTempFile, PathBuf)> {
    let (path, mode) = match std::fs::metadata(output) {
        Ok(existing) => {
            ensure!(existing.is_file(), "it is not a regular file");
            (
                output.canonicalize()?,
                existing.permissions().mode() & 0o777,
            )
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            ensure!(
                !output.as_os_str().as_encoded_bytes().ends_with(b"/"),
                "it is not a file's name"
            );
            (std::path::absolute(output)?, 0o666)
        }
        Err(error) => return Err(error.into()),
    };
    let draft = tempfile::Builder::new()
        .prefix(".gmp-trace-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(path.parent().context("it is not a file's name")?)?;
    Ok((draft, path))
}

fn announce(out: &mut impl Write, trace: &Trace, limits: Limits) -> io::Result<()> {
    for Gap { what, why } in &trace.missing {
        writeln!(out, "missing: {what}: {why}")?;
    }
    let cost = trace.cost;
    write!(out, "cost: ")?;
    if let Some(nanos) = cost.nanos_per_probe_hit {
        let (hits, micros) = (cost.probe_hits_per_second, nanos as f64 / 1e3);
        write!(out, "{hits} probe hits a second at {micros:.1} µs, and ")?;
    }
    writeln!(
        out,
        "{} thread switches a second, add about {:.3} cores to the {:.3} that the process uses",
        cost.thread_switches_per_second, cost.added_cores, cost.process_cores
    )?;
    if cost.nanos_per_probe_hit.is_some() && cost.added_cores > 0.1 * cost.process_cores.max(1.0) {
        let factor = 1.0 + cost.added_cores / cost.process_cores.max(0.01);
        writeln!(
            out,
            "cost: its work will take about {factor:.1} times as long; --sampled avoids that"
        )?;
    }
    let bytes = cost.bytes_per_second as f64 * limits.length.as_secs_f64();
    match bytes < limits.bytes as f64 {
        true => writeln!(
            out,
            "cost: the file will take about {:.1} MB",
            bytes / MEGABYTE
        ),
        false => writeln!(
            out,
            "cost: the file will reach its limit of {} MB after about {:.1} s (--max-megabytes)",
            limits.bytes as f64 / MEGABYTE,
            limits.bytes as f64 / cost.bytes_per_second as f64,
        ),
    }
}

/// Shows progress on standard error: in place on a terminal, else a line a second.
struct Meter {
    length: f64,
    is_terminal: bool,
    due: f64,
}

impl Meter {
    fn new(length: Duration) -> Self {
        Self {
            length: length.as_secs_f64(),
            is_terminal: io::stderr().is_terminal(),
            due: 0.0,
        }
    }

    fn show(
        &mut self,
        Progress {
            seconds,
            bytes,
            counts,
        }: Progress,
    ) -> io::Result<()> {
        if seconds < self.due {
            return Ok(());
        }
        let (period, end) = if self.is_terminal {
            (0.1, "")
        } else {
            (1.0, "\n")
        };
        self.due = seconds + period;
        let (length, megabytes, lost) = (self.length, bytes as f64 / MEGABYTE, counts.lost_events);
        self.erase()?;
        let line = format!(
            "tracing: {seconds:.1} of {length} s, {megabytes:.1} MB, {lost} events lost{end}"
        );
        io::stderr().write_all(line.as_bytes())
    }

    fn erase(&self) -> io::Result<()> {
        io::stderr().write_all(if self.is_terminal { b"\r\x1b[K" } else { b"" })
    }
}

impl Report for Summary {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let Progress {
            seconds,
            bytes,
            counts,
        } = self.recorded;
        let why = match self.stopped_by {
            Stop::Time => "",
            Stop::Size => ", stopped at the size limit (--max-megabytes)",
            Stop::Threads => ", stopped at the limit on threads",
            Stop::Interrupted => ", interrupted",
            Stop::ProcessEnded => ", until the process ended",
        };
        let (file, megabytes) = (&self.file, bytes as f64 / MEGABYTE);
        writeln!(
            out,
            "{file}: {seconds:.2} s, {megabytes:.1} MB{why}. Open it in Perfetto."
        )?;
        let lines = [
            (Some(counts.samples), "samples"),
            (counts.runs.0, "runs"),
            (counts.steals.0, "steals"),
            (counts.handoffs.0, "hand-offs"),
            (counts.goroutine_waits.0, "waits of goroutines"),
            (
                counts
                    .goroutine_waits_not_drawn
                    .0
                    .filter(|&count| count > 0),
                "of them not drawn: too many at once",
            ),
            (counts.futex_waits.0, "futex waits"),
            (counts.cpu_waits.0, "waits for a CPU"),
            (Some(counts.lost_events), "events lost"),
        ];
        for (count, what) in lines {
            count.map_or(Ok(()), |count| writeln!(out, "{count:>10}  {what}"))?;
        }
        for (nanos, what) in [
            (counts.lost_nanos, "events were lost (--buffer-megabytes)"),
            (counts.unsampled_nanos, "there were no samples"),
        ] {
            if nanos > 0 {
                writeln!(
                    out,
                    "For {:.3} s {what}: the track \"gaps\" shows when.",
                    nanos as f64 / 1e9
                )?;
            }
        }
        Ok(())
    }
}
