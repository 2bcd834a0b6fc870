//! `cargo xtask soak`: the fault tests, then a long run with processes coming and going, in which
//! the agent's memory, descriptors, threads and map entries must stay flat.

use crate::bench::agent::Bench;
use crate::bench::table::Table;
use anyhow::ensure;
use serde_json::Value;
use std::collections::VecDeque;
use std::process::Command;
use std::time::{Duration, Instant};
use testkit::{Agent, Child, Namespace, Resident, need};

/// This many are alive at a time. Each second the oldest is killed and another starts.
const ALIVE: usize = 20;

/// What is measured, and by how much the last third of the run may exceed the middle one.
const GAUGES: [(&str, f64); 5] = [
    ("MB", 2.0),
    ("descriptors", 12.0),
    ("threads", 2.0),
    ("watched in maps", 2.0),
    ("waits in maps", 100.0),
];

#[derive(clap::Args)]
pub struct Args {
    /// How long the long run is
    #[arg(long, default_value = "30", value_parser = clap::value_parser!(u64).range(3..))]
    minutes: u64,
    /// Leave out the fault tests
    #[arg(long)]
    no_faults: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if !args.no_faults {
        crate::test::only("faults::")?;
    }
    let (bench, namespace) = (Bench::build()?, Namespace::new()?);
    let (oracle, incident) = (
        bench.go.build("oracle", &[]),
        bench.go.build("incidents", &[]),
    );
    let kinds = [
        (&oracle, &[][..]),
        (&incident, &["leak", "3600"]),
        (&bench.known, &["goroutines", "100"]),
        (&bench.known, &["threads", "10"]),
    ];
    let mut starts = kinds.iter().cycle().map(|(program, args)| {
        Resident::from(Child::spawn(namespace.command(program).args(*args)))
    });
    let mut alive: VecDeque<_> = starts.by_ref().take(ALIVE).collect();
    let agent = Agent::start(namespace.command(&bench.agent).arg("serve"));

    let titles = std::iter::once("minute").chain(GAUGES.map(|(name, _)| name));
    let table = Table::start(&titles.map(|title| (title, 6)).collect::<Vec<_>>());
    let (start, mut rows) = (Instant::now(), Vec::new());
    for minute in 1..=args.minutes {
        while start.elapsed() < Duration::from_secs(60 * minute) {
            alive.extend(starts.next());
            alive.pop_front().expect("some are alive").kill();
            ensure!(agent.scrape().has("gmp_agent_processes"));
            std::thread::sleep(Duration::from_secs(1));
        }
        let row = gauges(&agent)?;
        table.row(
            std::iter::once(minute as f64)
                .chain(row)
                .map(|value| format!("{value:.0}")),
        );
        rows.push(row);
    }
    let third = rows.len() / 3;
    for (column, (name, slack)) in GAUGES.into_iter().enumerate() {
        let most = |rows: &[[f64; 5]]| rows.iter().map(|row| row[column]).fold(0.0, f64::max);
        let (middle, last) = (most(&rows[third..2 * third]), most(&rows[2 * third..]));
        ensure!(
            last <= middle + slack,
            "{name} grew from {middle} to {last}"
        );
    }
    println!("All stayed flat.");
    Ok(())
}

fn gauges(agent: &Agent) -> anyhow::Result<[f64; GAUGES.len()]> {
    let pid = agent.child.forked();
    let entries = |dir| anyhow::Ok(std::fs::read_dir(format!("/proc/{pid}/{dir}"))?.count() as f64);
    let bpftool = need::program("bpftool", "bpftool")?;
    let ask = |kind: &str, verb: &str, id: &str| {
        let json = testkit::output(Command::new(&bpftool).args(["--json", kind, verb, "id", id]));
        serde_json::from_str::<Value>(&json).expect("bpftool prints JSON")
    };
    // The agent keeps no descriptor of a map that it has in its memory.
    let maps: Vec<_> = (testkit::kernel_objects(pid).into_iter())
        .filter(|(kind, _)| *kind == "prog")
        .filter_map(|(_, id)| ask("prog", "show", &id)["map_ids"].as_array().cloned())
        .flatten()
        .map(|id| id.to_string())
        .collect();
    let dump = |wanted: &str| {
        let found = maps
            .iter()
            .find(|id| ask("map", "show", id)["name"] == wanted);
        let entries = ask("map", "dump", found.expect("the agent has this map"));
        entries.as_array().cloned().unwrap_or_default()
    };
    let buckets = dump("DIRECTORY");
    let words = buckets
        .iter()
        .filter_map(|bucket| bucket["value"].as_array())
        .flat_map(|bytes| bytes.chunks(8));
    let watched = words.filter(|word| word.iter().any(|byte| byte != "0x00"));
    let megabytes = agent.scrape().sum("gmp_agent_resident_bytes") / 1e6;
    Ok([
        megabytes,
        entries("fd")?,
        entries("task")?,
        watched.count() as f64,
        dump("FUTEX_WAITS").len() as f64,
    ])
}
