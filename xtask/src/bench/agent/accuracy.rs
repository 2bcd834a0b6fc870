//! A minute of workloads that measure their own queues, waits and latencies, beside what is exported.

use super::Bench;
use crate::bench::samples::figure;
use crate::bench::table::Table;
use std::process::Command;
use testkit::{Agent, Child};

/// Each is a scenario of `known`, and each metric with the key under which that gives its truth.
/// The periods are the sampler's mean period, half of it, and the kernel's tick.
const CASES: [(&str, &[(&str, &str)]); 5] = [
    ("periodic 20000 5000 10 3000", QUEUE),
    ("periodic 10000 2500 10 6000", QUEUE),
    ("periodic 4000 1000 10 15000", QUEUE),
    (
        "futex 5 11500",
        &[("gmp_futex_wait_seconds_sum", "seconds")],
    ),
    (
        "spinning 20000 5000 3000",
        &[("gmp_spinning_seconds_total", "seconds")],
    ),
];

const QUEUE: &[(&str, &str)] = &[
    ("gmp_p_runqueue_seconds_total", "seconds"),
    ("gmp_schedule_latency_seconds_sum", "seconds"),
];

/// They run side by side, each with an agent of its own.
pub fn run(bench: &Bench) {
    let start = |(scenario, metrics): (&'static str, _)| {
        let program = Child::ready(Command::new(&bench.known).args(scenario.split(' ')));
        (
            scenario,
            metrics,
            Agent::serve(&bench.agent, &[program.pid()]),
            program,
        )
    };
    let mut cases = CASES.map(start);
    cases.iter_mut().for_each(|(.., program)| program.send(""));
    std::thread::sleep(std::time::Duration::from_secs(55));
    let table = Table::start(&[
        ("workload", 28),
        ("metric", 34),
        ("true", 8),
        ("exported", 8),
        ("% off", 6),
    ]);
    for (scenario, metrics, agent, program) in cases {
        let truths: serde_json::Value =
            serde_json::from_str(&program.line()).expect("it answers in JSON");
        let process = agent.process(program.pid());
        for (metric, key) in metrics {
            let of_workload = |sample: &&testkit::Sample| {
                sample.labels.get("kind").is_none_or(|kind| kind == "other")
            };
            let exported: f64 = process
                .all(metric)
                .filter(of_workload)
                .map(|sample| sample.value)
                .sum();
            let truth = truths[key].as_f64().expect("it gives this figure");
            let figures = [truth, exported, 100.0 * (exported / truth - 1.0)].map(figure);
            table.row(
                [scenario.into(), metric.to_string()]
                    .into_iter()
                    .chain(figures),
            );
        }
    }
}
