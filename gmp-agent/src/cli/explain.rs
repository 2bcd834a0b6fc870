//! `gmp-agent explain`: what is wrong, the evidence, and what to do.

use super::report::{Format, Report};
use super::{PATIENCE, SILENT};
use crate::fleet::{Fleet, Scope, Watch};
use crate::host::{Refusal, process};
use crate::present::explanation::Explanation;
use anyhow::{Context, anyhow};
use gmp_model::ids::Pid;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Getting ready may delay the answer by this much. Any more comes out of the window, down to half.
const SETUP: Duration = Duration::from_millis(250);

/// The exit status of `--check` when there is a finding.
const HAS_FINDING: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The process: its id, or the name of its service or executable
    #[arg(value_name = "TARGET", value_parser = super::target::find)]
    pid: Pid,
    /// How long to watch it. A slow leak needs longer. Growth that may be levelling off is watched for
    /// twice as long
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Exit with status 3 if there is a finding
    #[arg(long)]
    check: bool,
    /// Also write the facts that the rules went by, for the tests to replay
    #[arg(long, hide = true)]
    record: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (pid, start, window) = (args.pid, Instant::now(), Duration::from_secs(args.seconds));
    let fleet = Fleet::start(Scope::new(&[pid])?, Arc::default())?;
    let in_process = || format!("process {pid}");
    let watch = watch(&fleet, pid).with_context(in_process)?;
    let now = Instant::now();
    let end = (start + SETUP + window).clamp(now + window / 2, now + window);
    let facts = super::wait(2 * window + PATIENCE, watch.clone().examine(end));
    let facts = facts.with_context(in_process)?;
    if let Some(file) = args.record {
        std::fs::write(file, serde_json::to_vec(&facts)?)?;
    }
    let diagnosis = facts.diagnose().context("it could not be sampled")?;
    let explanation = Explanation::new(pid, &watch.program, diagnosis);
    args.format.print(&explanation)?;
    let has_failed = args.check && !explanation.findings.is_empty();
    Ok(ExitCode::from(if has_failed { HAS_FINDING } else { 0 }))
}

/// A fleet that is slow to start, on a machine in trouble, has neither a watch nor a refusal yet.
fn watch(fleet: &Fleet, pid: Pid) -> anyhow::Result<Arc<Watch>> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(watch) = fleet.watches().pop() {
            return Ok(watch);
        }
        if let Some(unwatched) = fleet.unwatched().pop() {
            return Err(unwatched.refusal.into());
        }
        if process::stat(pid).map_err(Refusal::from)?.state == 'Z' {
            return Err(Refusal::Gone.into());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(anyhow!(SILENT))
}

impl Report for Explanation<'_> {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        self.write(out)
    }
}
