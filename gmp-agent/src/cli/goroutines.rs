//! `gmp-agent goroutines`: every goroutine, grouped by stack.

use super::atomic_file::AtomicFile;
use super::report::{Format, Report};
use crate::present::pprof;
use anyhow::Context;
use gmp_abi::WaitReason;
use gmp_model::diagnosis::{Certainty, Code, Role};
use gmp_model::facts::{self, Dump, Edge, Frame, Object, Root};
use gmp_model::ids::{GoroutineId, Pid};
use gmp_model::words::counted;
use serde::Serialize;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The most groups that are given of those that hold one up.
const HOLDERS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The process: its id, or the name of its service or executable
    #[arg(value_name = "TARGET", value_parser = super::target::find)]
    pid: Pid,
    /// Only the groups that have this text in a function, a file or a label
    #[arg(long = "match", value_name = "TEXT")]
    text: Option<String>,
    /// Only those in this state, such as running, waiting, mutex or "chan send"
    #[arg(long)]
    state: Option<String>,
    /// At most so many groups, the largest first
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// One line for each group
    #[arg(long)]
    short: bool,
    /// Also write all of them as a profile that `go tool pprof` opens
    #[arg(long, value_name = "FILE")]
    pprof: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Goroutines<'a> {
    total: u64,
    groups: Vec<Group<'a>>,
    /// How many groups the filters left out.
    omitted: usize,
    #[serde(skip)]
    is_short: bool,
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
    labels: &'a [Arc<str>],
    waits_on: Option<&'a Object>,
    held_up_by: Vec<Holder>,
    /// Why their waits cannot end, if so.
    hang: Option<Root>,
    unreleased: &'a [Frame],
    #[serde(skip)]
    remark: Option<&'static str>,
    #[serde(skip)]
    code: Code,
}

/// Goroutines that can end a group's wait.
#[derive(Serialize)]
struct Holder {
    count: u64,
    /// That of their group.
    first_id: GoroutineId,
    certainty: Certainty,
    why: &'static str,
    place: String,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let pid = args.pid;
    let subject = super::subject(pid)?;
    let dump = subject.goroutines();
    let dump = dump.with_context(|| format!("process {pid}"))?;
    if let Some(path) = &args.pprof {
        write_profile(&dump, subject.names.exe(), path)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let chosen = dump.groups.iter().filter(|group| args.chooses(group));
    let groups = Vec::from_iter(
        chosen
            .take(args.limit.unwrap_or(usize::MAX))
            .map(|group| Group::new(group, &dump)),
    );
    args.format.print(&Goroutines {
        total: dump.total(),
        omitted: dump.groups.len() - groups.len(),
        groups,
        is_short: args.short,
    })
}

impl Args {
    fn chooses(&self, group: &facts::Group) -> bool {
        let origin = &group.stack.origin;
        let frames = group.stack.frames.iter().chain(&origin.created_by);
        let mut texts = frames
            .flat_map(|frame| [&frame.function, &frame.file])
            .chain(&origin.function)
            .chain(&group.labels);
        let states = [
            Some(group.status.name()),
            group.reason.map(WaitReason::name),
            group.reason_name.as_deref(),
        ];
        self.text
            .as_ref()
            .is_none_or(|wanted| texts.any(|text| text.contains(wanted)))
            && (self.state.as_ref()).is_none_or(|wanted| {
                states
                    .iter()
                    .flatten()
                    .any(|state| state.eq_ignore_ascii_case(wanted))
            })
    }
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

impl<'a> Group<'a> {
    fn new(group: &'a facts::Group, dump: &Dump) -> Self {
        let (wait, code) = (group.wait.as_ref(), |group| {
            Code::of(group, Role::Waiter, Certainty::Proven)
        });
        let holder = |edge: &Edge| Holder {
            count: edge.count,
            first_id: dump.groups[edge.group].first_id,
            certainty: edge.why.into(),
            why: edge.why.name(),
            place: Code::of(&dump.groups[edge.group], Role::Holder, edge.why.into()).place(),
        };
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
            labels: &group.labels,
            waits_on: group.object(),
            held_up_by: wait
                .iter()
                .flat_map(|wait| wait.edges.iter().flatten())
                .take(HOLDERS)
                .map(holder)
                .collect(),
            hang: wait
                .and_then(|wait| wait.hang)
                .filter(|hang| hang.is_proven && hang.since < dump.started)
                .map(|hang| hang.root),
            unreleased: wait.map_or(&[], |wait| &wait.unreleased),
            code: code(group),
            remark: group.stack.state.remark(),
        }
    }
}

impl Report for Goroutines<'_> {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let groups = counted(self.groups.len() + self.omitted, "group");
        let shown = (self.omitted > 0).then(|| format!("; {} shown", self.groups.len()));
        writeln!(
            out,
            "{} in {groups}{}",
            counted(self.total, "goroutine"),
            shown.unwrap_or_default()
        )?;
        (self.groups.iter()).try_for_each(|group| match self.is_short {
            true => writeln!(out, "{:>8}  {}", group.count, group.code.doing()),
            false => group.write_text(out),
        })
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
        (self.labels.iter()).try_for_each(|labels| writeln!(out, "  labels: {labels}"))?;
        if let Some(object) = self.waits_on {
            writeln!(
                out,
                "  waits {object}{}",
                self.hang.map_or("", |_| ", in or behind a deadlock")
            )?;
        }
        for Holder {
            count,
            first_id,
            certainty,
            why,
            place,
        } in &self.held_up_by
        {
            let (certainty, id) = (certainty.name(), first_id.0);
            writeln!(
                out,
                "    held up by {count} of the group with first id {id}, {place} ({certainty}: {why})"
            )?;
        }
        for frame in self.unreleased {
            writeln!(
                out,
                "    no holder was found, and {} can return with such a lock held",
                frame.short()
            )?;
        }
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
