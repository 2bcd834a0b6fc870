//! `gmp-agent goroutines`: every goroutine, grouped by stack.

use super::atomic_file::AtomicFile;
use super::report::{Format, Report};
use crate::present::pprof;
use anyhow::Context;
use gmp_abi::WaitReason;
use gmp_model::facts::{Dump, Frame};
use gmp_model::ids::{GoroutineId, Pid};
use gmp_model::words::counted;
use serde::Serialize;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The process
    #[arg(value_parser = super::pid())]
    pid: Pid,
    /// Also write them as a profile that `go tool pprof` opens
    #[arg(long, value_name = "FILE")]
    pprof: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Goroutines<'a> {
    total: u64,
    groups: Vec<Group<'a>>,
}

#[derive(Serialize)]
struct Group<'a> {
    count: u64,
    state: &'static str,
    reason: Option<&'a str>,
    reason_kind: Option<&'static str>,
    locked: bool,
    waited_seconds: Option<u64>,
    first_id: GoroutineId,
    function: Option<&'a str>,
    created_by: Option<String>,
    created_at: Option<String>,
    stack_state: &'static str,
    stack: &'a [Frame],
    #[serde(skip)]
    remark: Option<&'static str>,
}

pub fn run(Args { pid, pprof, format }: Args) -> anyhow::Result<()> {
    let subject = super::subject(pid)?;
    let dump = subject.goroutines();
    let dump = dump.with_context(|| format!("process {pid}"))?;
    if let Some(path) = pprof {
        write_profile(&dump, subject.names.exe(), &path)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    format.print(&Goroutines {
        total: dump.total(),
        groups: dump.groups.iter().map(Group::from).collect(),
    })
}

/// A pipe or a device has nothing to lose, and cannot be replaced.
fn write_profile(dump: &Dump, program: &str, path: &Path) -> anyhow::Result<()> {
    if path.exists() && !path.is_file() {
        return Ok(pprof::write(dump, program, File::create(path)?)?);
    }
    let mut output = AtomicFile::of(path)?;
    pprof::write(dump, program, output.file())?;
    Ok(output.finish()?)
}

impl<'a> From<&'a gmp_model::facts::Group> for Group<'a> {
    fn from(group: &'a gmp_model::facts::Group) -> Self {
        let creator = group.stack.origin.created_by.as_ref();
        Self {
            count: group.count,
            state: group.status.name(),
            reason: group.reason_name.as_deref(),
            reason_kind: group.reason.map(WaitReason::name),
            locked: group.locked,
            waited_seconds: group.waited.map(|waited| waited.as_secs()),
            first_id: group.first_id,
            function: group.stack.origin.function.as_deref(),
            created_by: creator.map(Frame::name),
            created_at: creator.map(Frame::position),
            stack_state: group.stack.state.name(),
            stack: &group.stack.frames,
            remark: group.stack.state.remark(),
        }
    }
}

impl Report for Goroutines<'_> {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let groups = counted(self.groups.len() as u64, "group");
        writeln!(out, "{} in {groups}", counted(self.total, "goroutine"))?;
        self.groups
            .iter()
            .try_for_each(|group| group.write_text(out))
    }
}

impl Group<'_> {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let count = counted(self.count, "goroutine");
        write!(out, "\n{count} [{}", self.reason.unwrap_or(self.state))?;
        // The estimate can be two minutes too long, so seconds would mislead.
        if let Some(minutes @ 1..) = self.waited_seconds.map(|seconds| seconds / 60) {
            write!(out, ", up to {}", counted(minutes, "minute"))?;
        }
        let locked = if self.locked {
            ", locked to thread"
        } else {
            ""
        };
        writeln!(out, "{locked}], first id {}:", self.first_id.0)?;
        for frame in self.stack {
            writeln!(out, "  {}\n      {}", frame.function, frame.position())?;
        }
        if let Some(function) = self.function.filter(|_| self.stack.is_empty()) {
            writeln!(out, "  started as {function}")?;
        }
        if let Some(remark) = self.remark {
            writeln!(out, "  ({remark})")?;
        }
        match self.created_by.as_ref().zip(self.created_at.as_ref()) {
            Some((by, at)) if by == at => writeln!(out, "  created at {at}"),
            Some((by, at)) => writeln!(out, "  created by {by}\n      {at}"),
            None => Ok(()),
        }
    }
}
