//! What one event costs: a system call, a context switch, and a probe hit with its trap.

use super::Bench;
use crate::bench::rounds::Rounds;
use crate::bench::samples::Samples;
use crate::bench::table::Table;
use anyhow::Context;
use std::process::Command;
use std::time::Duration;
use testkit::{Agent, Child};

#[derive(Clone, Copy)]
enum Watcher {
    Nobody,
    /// An agent that watches some other process.
    Bystander,
    Agent,
}

/// A kind of event, the scenario of `known` that makes a batch of them, and the pause after one.
struct Event(&'static str, &'static str, Duration);

const SYSCALL: Event = Event("system call", "syscall", Duration::ZERO);
const SWITCH: Event = Event("context switch", "switch 20000", Duration::ZERO);
/// These are few enough for every wait to be timed, and find the caches cold.
const TIMED: Event = Event(
    "switch, with a timed wait",
    "switch 60",
    Duration::from_millis(280),
);
const PROBE: Event = Event("probe", "probe", Duration::ZERO);

/// The nanoseconds that watching adds to one event.
pub struct Costs {
    pub switch: f64,
    pub timed_switch: f64,
    pub probe: f64,
}

/// Prints the table.
pub fn run(bench: &Bench, rounds: Rounds) -> anyhow::Result<Costs> {
    let columns = [
        "event",
        "ns without an agent",
        "more when not watched",
        "more when watched",
    ];
    let table = Table::start(&columns.map(|title| (title, 25)));
    let row = |event: Event| {
        let [alone, bystander, watched] = measure(bench, rounds, &event)?;
        let more = |than: &Samples| than.minus(&alone).mean_with_interval();
        table.row([
            event.0.into(),
            alone.to_string(),
            more(&bystander),
            more(&watched),
        ]);
        anyhow::Ok(watched.minus(&alone).median())
    };
    row(SYSCALL)?;
    Ok(Costs {
        switch: row(SWITCH)?,
        timed_switch: row(TIMED)?,
        probe: row(PROBE)?,
    })
}

/// One process does the events in every round, on one core, so that nothing else differs.
fn measure(bench: &Bench, rounds: Rounds, event: &Event) -> anyhow::Result<[Samples; 3]> {
    let &Event(_, scenario, pause) = event;
    let mut pinned = Command::new("taskset");
    let mut subject = Child::ready(
        pinned
            .args(["--cpu-list", "0"])
            .arg(&bench.known)
            .args(scenario.split(' ')),
    );
    let other = Child::ready(Command::new(&bench.known).args(["queues", "0"]));
    let watchers = [Watcher::Nobody, Watcher::Bystander, Watcher::Agent];
    let samples = rounds.interleave(&watchers, |watcher| {
        let _agent = match watcher {
            Watcher::Nobody => None,
            Watcher::Bystander => Some(Agent::serve(&bench.agent, &[other.pid()])),
            Watcher::Agent => Some(Agent::serve(&bench.agent, &[subject.pid()])),
        };
        let batches = (0..9).map(|_| {
            std::thread::sleep(pause);
            subject.ask("").as_f64().context("no time")
        });
        Ok(batches.collect::<anyhow::Result<Samples>>()?.median())
    })?;
    samples.try_into().ok().context("there are three watchers")
}
