//! `gmp-agent snapshot`: which G is on which M and P, and every queue.

use super::report::{Format, Report, or_dash};
use crate::ids::{GoroutineId, Pid};
use crate::layout::{Runtime, Total};
use anyhow::Context;
use gmp_abi::{MState, PStatus};
use serde::Serialize;
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Args {
    /// The process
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

#[derive(Serialize)]
struct P {
    id: u32,
    status: &'static str,
    m: Option<u64>,
    runqueue: u32,
    runnext: bool,
}

#[derive(Serialize)]
struct M {
    id: u64,
    tid: u32,
    state: &'static str,
    p: Option<u32>,
    g: Option<GoroutineId>,
    locked_g: Option<GoroutineId>,
}

pub fn run(Args { pid, format }: Args) -> anyhow::Result<()> {
    let subject = super::subject(pid)?;
    let state = subject.state().with_context(|| format!("process {pid}"))?;
    let ps = state.ps.iter().map(|p| P {
        id: p.id,
        status: p.status.name(),
        m: p.m,
        runqueue: p.runqueue,
        runnext: p.runnext,
    });
    let ms = state.ms.iter().map(|m| M {
        id: m.id,
        tid: m.tid,
        state: m.state.name(),
        p: m.p,
        g: m.g,
        locked_g: m.locked_g,
    });
    format.print(&Snapshot {
        pid,
        runtime: subject.layout().runtime,
        version: subject.layout().version.clone(),
        maxprocs: ps.len(),
        goroutines: state.totals.get(&Total::Goroutines).copied(),
        global_runqueue: state.global_runqueue,
        spinning: state.spinning,
        ps: ps.collect(),
        ms: ms.collect(),
    })
}

impl Report for Snapshot {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let goroutine = |g: Option<GoroutineId>| or_dash(g.map(|g| g.0));
        writeln!(
            out,
            "SCHED pid={} runtime={} version={} maxprocs={} idleprocs={} threads={} \
             spinningthreads={} idlethreads={} goroutines={} runqueue={}",
            self.pid,
            self.runtime.name(),
            self.version,
            self.maxprocs,
            self.ps
                .iter()
                .filter(|p| p.status == PStatus::Idle.name())
                .count(),
            self.ms.len(),
            self.spinning,
            self.ms
                .iter()
                .filter(|m| m.state == MState::Idle.name())
                .count(),
            or_dash(self.goroutines),
            self.global_runqueue,
        )?;
        for p @ P { id, status, .. } in &self.ps {
            let (m, runqueue, runnext) = (or_dash(p.m), p.runqueue, p.runnext);
            writeln!(
                out,
                "  P{id}: status={status} m={m} runqsize={runqueue} runnext={runnext}"
            )?;
        }
        for m @ M { id, tid, state, .. } in &self.ms {
            let (p, g, locked) = (or_dash(m.p), goroutine(m.g), goroutine(m.locked_g));
            writeln!(
                out,
                "  M{id}: tid={tid} state={state} p={p} curg={g} lockedg={locked}"
            )?;
        }
        Ok(())
    }
}
