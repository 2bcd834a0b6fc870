//! `gmp-agent snapshot`: which G is on which M and P, and every queue.

use super::report::{Format, Report, or_dash};
use anyhow::Context;
use gmp_abi::{MState, PStatus};
use gmp_model::facts::{M, P, Runtime, Total};
use gmp_model::ids::Pid;
use serde::Serialize;
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Args {
    /// The process: its id, or the name of its service or executable
    #[arg(value_name = "TARGET", value_parser = super::target::find)]
    pid: Pid,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Snapshot {
    pid: Pid,
    runtime: Runtime,
    version: String,
    maxprocs: usize,
    goroutines: Option<u64>,
    global_runqueue: u32,
    spinning: u32,
    ps: Vec<P>,
    ms: Vec<M>,
}

pub fn run(Args { pid, format }: Args) -> anyhow::Result<()> {
    let subject = super::subject(pid)?;
    let state = subject.state().with_context(|| format!("process {pid}"))?;
    format.print(&Snapshot {
        pid,
        runtime: subject.layout().runtime,
        version: subject.layout().version.clone(),
        maxprocs: state.ps.len(),
        goroutines: state.totals.get(&Total::Goroutines).copied(),
        global_runqueue: state.global_runqueue,
        spinning: state.spinning,
        ps: state.ps,
        ms: state.ms,
    })
}

impl Report for Snapshot {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let Self {
            pid,
            version,
            maxprocs,
            spinning,
            global_runqueue,
            ..
        } = self;
        let (runtime, threads, goroutines) =
            (self.runtime.name(), self.ms.len(), or_dash(self.goroutines));
        let idle_ps = self.ps.iter().filter(|p| p.status == PStatus::Idle).count();
        let idle_ms = self.ms.iter().filter(|m| m.state == MState::Idle).count();
        writeln!(
            out,
            "SCHED pid={pid} runtime={runtime} version={version} maxprocs={maxprocs} idleprocs={idle_ps} \
             threads={threads} spinningthreads={spinning} idlethreads={idle_ms} goroutines={goroutines} \
             runqueue={global_runqueue}",
        )?;
        for p @ P { id, runnext, .. } in &self.ps {
            let (status, m, len) = (p.status.name(), or_dash(p.m), p.runqueue);
            writeln!(
                out,
                "  P{id}: status={status} m={m} runqsize={len} runnext={runnext}"
            )?;
        }
        for m @ M { id, tid, .. } in &self.ms {
            let [g, locked] = [m.g, m.locked_g].map(|g| or_dash(g.map(|g| g.0)));
            let (state, p) = (m.state.name(), or_dash(m.p));
            writeln!(
                out,
                "  M{id}: tid={tid} state={state} p={p} curg={g} lockedg={locked}"
            )?;
        }
        Ok(())
    }
}
