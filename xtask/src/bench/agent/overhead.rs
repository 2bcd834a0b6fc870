//! What a program loses to being watched, beside what it loses to the tools that exist.
//!
//! The clock cannot resolve 0.5%, so each row also has the loss worked out from counts: the hits
//! of the kernel programs times their measured cost, and the agent's own CPU time, as if all of
//! that were taken from the program.

use super::hooks::{self, Costs};
use super::{Bench, release_example};
use crate::bench::rounds::Rounds;
use crate::bench::samples::Samples;
use crate::bench::table::Table;
use anyhow::Context;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use testkit::{Agent, Child, Scrape};

/// Added to a Go program, it runs the execution tracer and throws the trace away.
const GO_TRACER: &str =
    "package main\nimport (\"io\"; \"runtime/trace\")\nfunc init() { trace.Start(io.Discard) }\n";

const BPFTRACE_PROBES: [&str; 3] = ["casgstatus", "schedule", "steal"];

/// A closed loop runs as fast as it can, and its cost is wall time. An open one does what it is
/// asked, and its cost is CPU time.
#[derive(Clone, Copy)]
enum Workload {
    /// With how many operations Go and gmp-runtime each do in about a second.
    Closed(&'static str, [u64; 2]),
    Open(&'static str),
}

const WORKLOADS: [Workload; 5] = [
    Workload::Closed("pingpong", [5_000_000, 15_000_000]),
    Workload::Closed("spawn", [4_000_000, 15_000_000]),
    Workload::Closed("echo", [200_000, 250_000]),
    Workload::Open("ok-http"),
    Workload::Open("churn"),
];

#[derive(Clone, Copy, PartialEq)]
enum Watcher {
    Nobody,
    Agent,
    /// Go's execution tracer, or bpftrace on gmp-runtime's three probes.
    Peer,
}

/// A runtime's `bench` and `incident`.
struct Programs {
    runtime: &'static str,
    plain: [PathBuf; 2],
    /// The same with the tracer built in. Without them the peer is bpftrace.
    traced: Option<[PathBuf; 2]>,
}

pub fn run(bench: &Bench, rounds: Rounds) -> anyhow::Result<()> {
    let costs = hooks::run(bench, rounds)?;
    println!();
    let runtimes = [
        Programs {
            runtime: "go",
            plain: ["bench", "incidents"].map(|module| bench.go.build(module, &[])),
            traced: Some([
                with_tracer(bench, "bench")?,
                with_tracer(bench, "incidents")?,
            ]),
        },
        Programs {
            runtime: "gmp",
            plain: ["bench", "incident"].map(|name| release_example("gmp-runtime", name)),
            traced: None,
        },
    ];
    let columns = [
        "workload",
        "% lost, by the clock",
        "% in the hooks",
        "% in the agent",
        "% lost to the peer",
    ];
    let table = Table::start(&columns.map(|title| (title, 20)));
    for (index, programs) in runtimes.iter().enumerate() {
        for workload @ (Workload::Closed(name, _) | Workload::Open(name)) in WORKLOADS {
            let name = format!("{} {name}", programs.runtime);
            if !bench.wants(&name) {
                continue;
            }
            let mut counted = Vec::new();
            let samples = rounds.interleave(
                &[Watcher::Nobody, Watcher::Agent, Watcher::Peer],
                |&watcher| {
                    let run = Run::start(programs, index, workload, watcher);
                    run.finish(bench, &costs, &mut counted)
                },
            )?;
            let lost = |watched| {
                samples[0]
                    .over(&samples[watched])
                    .map(|kept| 100.0 * (1.0 - kept))
            };
            let counted = |part: usize| {
                Samples::from_iter(counted.iter().map(|c: &[f64; 2]| 100.0 * c[part]))
            };
            let [ours, peers] = [1, 2].map(|watched| lost(watched).mean_with_interval());
            table.row([
                name,
                ours,
                counted(0).to_string(),
                counted(1).to_string(),
                peers,
            ]);
        }
    }
    Ok(())
}

fn with_tracer(bench: &Bench, module: &str) -> anyhow::Result<PathBuf> {
    let dir = testkit::build_dir("go/tracer");
    let (source, overlay) = (dir.join("tracer.go"), dir.join(format!("{module}.json")));
    let added = testkit::root()
        .join("subjects/go")
        .join(module)
        .join("tracer.go");
    std::fs::write(&source, GO_TRACER)?;
    std::fs::write(
        &overlay,
        json!({ "Replace": { added.display().to_string(): source } }).to_string(),
    )?;
    Ok(bench
        .go
        .build(module, &[&format!("-overlay={}", overlay.display())]))
}

/// A program that has just begun its work, and is stopped while its watcher attaches.
struct Run<'a> {
    child: Child,
    stopped_at: Instant,
    watcher: Watcher,
    /// The program, if bpftrace is to watch it.
    probed: Option<&'a Path>,
}

impl<'a> Run<'a> {
    fn start(programs: &'a Programs, runtime: usize, workload: Workload, watcher: Watcher) -> Self {
        let traced = programs
            .traced
            .as_ref()
            .filter(|_| watcher == Watcher::Peer);
        let [bench, incident] = traced.unwrap_or(&programs.plain);
        let needs_bpftrace = watcher == Watcher::Peer && traced.is_none();
        let (program, child) = match workload {
            Workload::Open(name) => (
                incident,
                Child::ready(Command::new(incident).args([name, "3"])),
            ),
            Workload::Closed(name, sizes) => {
                // bpftrace slows a program so much that a fraction of the work takes as long.
                let size = sizes[runtime] / if needs_bpftrace { 30 } else { 1 };
                let child = Child::spawn(Command::new(bench).args([name, "2", &size.to_string()]));
                std::thread::sleep(Duration::from_millis(10));
                (bench, child)
            }
        };
        child.signal(Signal::STOP);
        Self {
            child,
            stopped_at: Instant::now(),
            watcher,
            probed: needs_bpftrace.then_some(program),
        }
    }

    /// Returns the cost of an operation. Under the agent it also adds to `counted` the shares of
    /// the program's CPU time that the hooks and the agent took.
    fn finish(
        self,
        bench: &Bench,
        costs: &Costs,
        counted: &mut Vec<[f64; 2]>,
    ) -> anyhow::Result<f64> {
        let pid = self.child.pid();
        let agent = (self.watcher == Watcher::Agent).then(|| Agent::serve(&bench.agent, &[pid]));
        let _bpftrace = self
            .probed
            .map(|program| bpftrace(program, pid))
            .transpose()?;
        let watched = agent.map(|agent| (agent.scrape(), agent.child.cpu_time(), agent));
        let cpu_before = self.child.cpu_time();
        self.child.signal(Signal::CONT);
        let stopped = self.stopped_at.elapsed();
        let report: Value = serde_json::from_str(&self.child.line())?;
        if let Some((before, agent_cpu, agent)) = watched {
            let cpu = (self.child.cpu_time() - cpu_before).as_secs_f64();
            let agent_cpu = (agent.child.cpu_time() - agent_cpu).as_secs_f64();
            counted.push([
                hook_seconds(&agent.scrape().since(&before), costs) / cpu,
                agent_cpu / cpu,
            ]);
        }
        let number = |key: &str| {
            report[key]
                .as_f64()
                .with_context(|| format!("no {key} in {report}"))
        };
        Ok(match number("value") {
            Ok(nanos) => nanos - stopped.as_nanos() as f64 / number("n")?,
            Err(_) => (number("user_s")? + number("sys_s")?) / number("ops")?,
        })
    }
}

fn hook_seconds(increase: &Scrape, costs: &Costs) -> f64 {
    let hits = |probe: &str| {
        increase
            .with("probe", probe)
            .sum("gmp_agent_probe_hits_total")
    };
    let probes: f64 = BPFTRACE_PROBES
        .iter()
        .map(|probe| hits(&format!("{probe}_sampled")))
        .sum();
    // The measured switch is between two threads of the process, which counts as two hits.
    let switches = hits("sched_switch") / 2.0 * costs.switch;
    let timing = hits("futex_wait") * (costs.timed_switch - costs.switch);
    (probes * costs.probe + switches + timing) / 1e9
}

fn bpftrace(program: &Path, pid: u32) -> anyhow::Result<Child> {
    let count = |probe| {
        format!(
            "usdt:{}:gmp:{probe} {{ @{probe} = count(); }}",
            program.display()
        )
    };
    Ok(testkit::bpftrace::attach(
        pid,
        &BPFTRACE_PROBES.map(count).join(" "),
    )?)
}
