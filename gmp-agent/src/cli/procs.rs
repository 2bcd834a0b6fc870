//! `gmp-agent procs`: the Go and gmp processes, and why any of them cannot be observed.

use super::report::{Format, Report, or_dash};
use crate::collect::Subject;
use crate::fleet::Scope;
use crate::host::Refusal;
use crate::host::executable::Resolver;
use crate::host::process::Names;
use gmp_model::facts::{Gap, Runtime, Total};
use gmp_model::ids::Pid;
use serde::Serialize;
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Args {
    /// Look at this process only; may be given more than once
    #[arg(long = "pid", value_name = "PID", value_parser = super::target::find)]
    pids: Vec<Pid>,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Listing {
    processes: Vec<Row>,
    /// Processes that were not named and may not be read, so that their runtime is not known.
    denied: usize,
}

#[derive(Serialize)]
struct Row {
    pid: Pid,
    state: &'static str,
    reason: Option<String>,
    service: Option<String>,
    exe: Option<String>,
    runtime: Option<Runtime>,
    version: Option<String>,
    maxprocs: Option<usize>,
    goroutines: Option<u64>,
    gaps: Vec<Gap>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (scope, resolver) = (Scope::new(&args.pids)?, Resolver::default());
    let mut listing = Listing::default();
    for pid in scope.pids()? {
        match scope.open(pid, &resolver).and_then(observed) {
            Ok(row) => listing.processes.push(row),
            Err(Refusal::Denied) if !scope.is_named() => listing.denied += 1,
            Err(why) if scope.is_named() || scope.is_worth_telling(&why) => {
                listing.processes.push(refused(pid, &why));
            }
            Err(_) => {}
        }
    }
    args.format.print(&listing)
}

fn observed(subject: Subject) -> Result<Row, Refusal> {
    let (state, layout) = (subject.state()?, subject.layout());
    Ok(Row {
        pid: subject.pid(),
        state: "observed",
        reason: None,
        service: subject.names.service().map(String::from),
        exe: subject.names.exe.clone(),
        runtime: Some(layout.runtime),
        version: Some(layout.version.clone()),
        maxprocs: Some(state.ps.len()),
        goroutines: state.totals.get(&Total::Goroutines).copied(),
        gaps: layout.gaps.clone(),
    })
}

fn refused(pid: Pid, why: &Refusal) -> Row {
    let names = Names::of(pid);
    Row {
        pid,
        state: why.state(),
        reason: Some(why.to_string()),
        service: names.service().map(String::from),
        exe: names.exe,
        runtime: None,
        version: None,
        maxprocs: None,
        goroutines: None,
        gaps: Vec::new(),
    }
}

impl Report for Listing {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let mut table = tabwriter::TabWriter::new(&mut *out);
        match self.processes.is_empty() {
            true => writeln!(table, "No Go or gmp process was found.")?,
            false => writeln!(
                table,
                "PID\tSERVICE\tRUNTIME\tVERSION\tPS\tGOROUTINES\tSTATE"
            )?,
        }
        for row in &self.processes {
            let cells = [
                row.pid.to_string(),
                or_dash(row.service.as_ref()),
                or_dash(row.runtime.map(Runtime::name)),
                or_dash(row.version.as_ref()),
                or_dash(row.maxprocs),
                or_dash(row.goroutines),
                row.state.into(),
            ];
            write!(table, "{}", cells.join("\t"))?;
            if let Some(reason) = &row.reason {
                write!(table, ": {reason}")?;
            }
            for gap in &row.gaps {
                write!(table, "; without {gap}")?;
            }
            writeln!(table)?;
        }
        table.flush()?;
        if self.denied > 0 {
            writeln!(
                out,
                "For each of {} more, {}.",
                self.denied,
                Refusal::Denied
            )?;
        }
        Ok(())
    }
}
