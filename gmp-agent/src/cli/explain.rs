//! `gmp-agent explain`: what is wrong, the evidence, and what to do.

use super::report::{Format, Report};
use super::{PATIENCE, SILENT};
use crate::fleet::{Fleet, Scope, Watch};
use crate::host::{Refusal, process};
use anyhow::{Context, anyhow};
use gmp_model::diagnosis::{Cause, Diagnosis, Figures};
use gmp_model::facts::{Gap, Runtime};
use gmp_model::ids::Pid;
use gmp_model::record::Program;
use serde::Serialize;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Getting ready may delay the answer by this much. Any more comes out of the window, down to half.
const SETUP: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// The process
    #[arg(value_parser = super::pid())]
    pid: Pid,
    /// How long to watch it. A slow leak needs longer. Growth that may be levelling off is watched for
    /// twice as long
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Also write the facts that the rules went by, for the tests to replay
    #[arg(long, hide = true)]
    record: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Explanation<'a> {
    pid: Pid,
    exe: &'a str,
    runtime: Runtime,
    version: &'a str,
    findings: Vec<Finding>,
    symptoms: Vec<Symptom>,
    unseen: Vec<Gap>,
    figures: Arc<Figures>,
}

#[derive(Serialize)]
struct Finding {
    cause: Cause,
    evidence: String,
    advice: String,
}

/// The signs of one cause, made by another.
#[derive(Serialize)]
struct Symptom {
    looks_like: Cause,
    follows_from: Cause,
    evidence: String,
}

pub fn run(args: Args) -> anyhow::Result<()> {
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
    let diagnosis = facts.diagnose().context("it could not be sampled");
    args.format
        .print(&explanation(pid, &watch.program, diagnosis?))
}

fn explanation(pid: Pid, program: &Program, diagnosis: Diagnosis) -> Explanation<'_> {
    let findings = diagnosis.findings.iter().map(|found| Finding {
        cause: found.cause,
        evidence: found.evidence(),
        advice: found.advice(program.runtime),
    });
    let symptoms = diagnosis.symptoms.iter().map(|(signs, cause)| Symptom {
        looks_like: signs.cause,
        follows_from: *cause,
        evidence: signs.evidence(),
    });
    Explanation {
        pid,
        exe: &program.exe,
        runtime: program.runtime,
        version: &program.version,
        findings: findings.collect(),
        symptoms: symptoms.collect(),
        unseen: [program.gaps.clone(), diagnosis.unseen].concat(),
        figures: diagnosis.figures,
    }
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
        let (exe, pid, version, seconds) = (self.exe, self.pid, self.version, self.figures.seconds);
        writeln!(
            out,
            "{exe} (process {pid}, {version}), watched for {seconds:.1} s"
        )?;
        if self.findings.is_empty() {
            let summary = self.figures.summary();
            writeln!(out, "\nNothing is wrong in its scheduler.\n  {summary}")?;
        }
        for finding @ Finding { cause, .. } in &self.findings {
            writeln!(out, "\n{}: {}", cause.name(), cause.description())?;
            paragraph(out, "Evidence", &finding.evidence)?;
            for symptom in self.symptoms.iter().filter(|s| s.follows_from == *cause) {
                let (name, evidence) = (symptom.looks_like.name(), &symptom.evidence);
                paragraph(
                    out,
                    "Symptom",
                    &format!("It looks like {name} too. {evidence}"),
                )?;
            }
            paragraph(out, "To do", &finding.advice)?;
        }
        if !self.unseen.is_empty() {
            writeln!(out, "\nNot seen:")?;
        }
        (self.unseen.iter()).try_for_each(|gap| writeln!(out, "  {gap}"))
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
