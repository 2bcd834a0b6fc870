//! How long each command and each request of the page takes, on small and large processes.

use super::{Bench, scale};
use crate::bench::rounds::Rounds;
use crate::bench::samples::figure;
use crate::bench::table::Table;
use std::process::{Command, Stdio};
use std::time::Instant;
use testkit::{Agent, Child};

/// `PID` stands for the process. Those with a window are timed with it.
const COMMANDS: [&str; 6] = [
    "procs --pid PID",
    "snapshot PID",
    "goroutines PID",
    "explain PID --seconds 1",
    "trace PID --seconds 1 -o timed.pftrace",
    "top PID --json --seconds 2",
];

const REQUESTS: [&str; 3] = ["/metrics", "/api/processes", "/api/processes/PID"];

pub fn run(bench: &Bench, rounds: Rounds) -> anyhow::Result<()> {
    let titles = COMMANDS
        .iter()
        .chain(&REQUESTS)
        .filter_map(|call| call.split(' ').next());
    let columns = std::iter::once(("median ms", 26)).chain(titles.map(|title| (title, 8)));
    let table = Table::start(&columns.collect::<Vec<_>>());
    for (name, mut command, request) in scale::large_programs(bench) {
        if !bench.wants(name) {
            continue;
        }
        let mut program = Child::ready(&mut command);
        request.map(|request| program.ask(request));
        let with_pid = |call: &str| call.replace("PID", &program.pid().to_string());
        let mut times = rounds.interleave(&COMMANDS, |call| {
            let mut command = Command::new(&bench.agent);
            command.current_dir(testkit::build_dir("bench"));
            command
                .args(with_pid(call).split(' '))
                .stdout(Stdio::null());
            Ok(millis(|| testkit::output(&mut command)))
        })?;
        let agent = Agent::serve(&bench.agent, &[program.pid()]);
        times.extend(
            rounds.interleave(&REQUESTS, |path| Ok(millis(|| agent.get(&with_pid(path)))))?,
        );
        table.row(
            std::iter::once(name.into()).chain(times.iter().map(|time| figure(time.median()))),
        );
    }
    Ok(())
}

fn millis(work: impl FnOnce() -> String) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}
