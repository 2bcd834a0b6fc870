//! `gmp-agent explain`: what is wrong, the evidence, and what to do.

use super::report::{Format, Report};
use crate::config::Config;
use crate::diagnose::{self, Diagnosis};
use crate::fleet::{Fleet, Scope, Watch};
use crate::ids::Pid;
use crate::layout::Runtime;
use crate::observe::Refusal;
use crate::process;
use anyhow::{Context, anyhow};
use serde::Serialize;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// Getting ready may delay the answer by this much. Any more comes out of the window, down to half.
const SETUP: Duration = Duration::from_millis(250);

/// How long a process may hold up the start, or the end.
const PATIENCE: Duration = Duration::from_secs(10);

const SILENT: &str = "its memory does not answer";

#[derive(clap::Args)]
pub struct Args {
    /// The process
    pid: Pid,
    /// How long to watch it. A slow leak needs longer. Growth that may be levelling off is watched for
    /// twice as long
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Explanation {
    pid: Pid,
    exe: String,
    runtime: Runtime,
    version: String,
    #[serde(flatten)]
    diagnosis: Diagnosis,
}

pub fn run(
    Args {
        pid,
        seconds,
        format,
    }: Args,
) -> anyhow::Result<()> {
    let (start, window) = (Instant::now(), Duration::from_secs(seconds));
    let fleet = Fleet::start(Scope::new(&[pid])?, Arc::new(Config::default()))?;
    let in_process = || format!("process {pid}");
    let watch = watch(&fleet, pid).with_context(in_process)?;
    let now = Instant::now();
    let end = (start + SETUP + window).clamp(now + window / 2, now + window);
    let diagnosis = examine(watch.clone(), end).with_context(in_process)?;
    let layout = watch.subject.layout();
    format.print(&Explanation {
        pid,
        exe: watch.subject.exe.clone(),
        runtime: layout.runtime,
        version: layout.version.clone(),
        diagnosis,
    })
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

/// On a thread of its own, since a read of another process can block for ever.
fn examine(watch: Arc<Watch>, end: Instant) -> anyhow::Result<Diagnosis> {
    let (sender, answer) = mpsc::channel();
    let longest = 2 * end.saturating_duration_since(Instant::now());
    std::thread::spawn(move || sender.send(diagnose::examine(&watch, end)).ok());
    match answer.recv_timeout(longest + PATIENCE) {
        Ok(Err(error)) if error.is_ended() => Err(anyhow!("it ended while it was watched")),
        Ok(diagnosis) => Ok(diagnosis?),
        Err(_) => Err(anyhow!(SILENT)),
    }
}

impl Report for Explanation {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let Self {
            pid,
            exe,
            version,
            diagnosis,
            ..
        } = self;
        let figures = &diagnosis.figures;
        writeln!(
            out,
            "{exe} (process {pid}, {version}), watched for {:.1} s",
            figures.seconds
        )?;
        if diagnosis.findings.is_empty() {
            writeln!(
                out,
                "\nNothing is wrong in its scheduler.\n  {}",
                figures.summary()
            )?;
        }
        for finding in &diagnosis.findings {
            let cause = finding.cause;
            writeln!(out, "\n{}: {}", cause.name(), cause.description())?;
            paragraph(out, "Evidence", &finding.evidence)?;
            for symptom in diagnosis
                .symptoms
                .iter()
                .filter(|s| s.follows_from == cause)
            {
                let name = symptom.looks_like.name();
                paragraph(
                    out,
                    "Symptom",
                    &format!("It looks like {name} too. {}", symptom.evidence),
                )?;
            }
            paragraph(out, "To do", &finding.advice)?;
        }
        if !diagnosis.unseen.is_empty() {
            writeln!(out, "\nNot seen:")?;
        }
        (diagnosis.unseen.iter()).try_for_each(|gap| writeln!(out, "  {}: {}", gap.what, gap.why))
    }
}

/// Text beside a label, in lines that fit a narrow terminal. A name or a path is never split.
fn paragraph(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    let label = format!("  {label:10}");
    let indent = " ".repeat(label.len());
    let options = textwrap::Options::new(80)
        .initial_indent(&label)
        .subsequent_indent(&indent);
    let options = options
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    writeln!(out, "{}", textwrap::fill(text, options))
}
