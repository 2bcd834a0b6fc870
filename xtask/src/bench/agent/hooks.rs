//! What one event costs: a system call, a context switch, and a probe hit with its trap.

use super::Bench;
use crate::bench::rounds::Rounds;
use crate::bench::samples::Samples;
use crate::bench::table::Table;
use anyhow::Context;
use std::process::Command;
use testkit::{Agent, Child};

#[derive(Clone, Copy)]
enum Watcher {
    Nobody,
    /// An agent that watches some other process.
    Bystander,
    Agent,
}

/// The nanoseconds that watching adds to one event.
pub struct Costs {
    pub switch: f64,
    pub probe: f64,
}

pub fn run(bench: &Bench, rounds: Rounds) -> anyhow::Result<()> {
    let columns = [
        "event",
        "ns without an agent",
        "more when not watched",
        "more when watched",
    ];
    let table = Table::start(&columns.map(|title| (title, 24)));
    for event in ["syscall", "switch", "probe"] {
        let [alone, bystander, watched] = measure(bench, rounds, event)?;
        let more = |than: &Samples| than.minus(&alone).mean_with_interval();
        table.row([
            event.into(),
            alone.to_string(),
            more(&bystander),
            more(&watched),
        ]);
    }
    Ok(())
}

pub fn costs(bench: &Bench, rounds: Rounds) -> anyhow::Result<Costs> {
    let added = |event| {
        let [alone, _, watched] = measure(bench, rounds, event)?;
        anyhow::Ok(watched.minus(&alone).median())
    };
    Ok(Costs {
        switch: added("switch")?,
        probe: added("probe")?,
    })
}

/// One process does the events in every round, on one core, so that nothing else differs.
fn measure(bench: &Bench, rounds: Rounds, event: &str) -> anyhow::Result<[Samples; 3]> {
    let mut pinned = Command::new("taskset");
    let mut subject = Child::ready(
        pinned
            .args(["--cpu-list", "0"])
            .arg(&bench.known)
            .arg(event),
    );
    let other = Child::ready(Command::new(&bench.known).args(["queues", "0"]));
    let watchers = [Watcher::Nobody, Watcher::Bystander, Watcher::Agent];
    let samples = rounds.interleave(&watchers, |watcher| {
        let _agent = match watcher {
            Watcher::Nobody => None,
            Watcher::Bystander => Some(Agent::serve(&bench.agent, &[other.pid()])),
            Watcher::Agent => Some(Agent::serve(&bench.agent, &[subject.pid()])),
        };
        let batches = (0..15).map(|_| subject.ask("").as_f64().context("no time"));
        Ok(batches.collect::<anyhow::Result<Samples>>()?.median())
    })?;
    samples.try_into().ok().context("there are three watchers")
}
