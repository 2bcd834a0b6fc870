//! The probes, as an independent tracer sees them.

use crate::programs::{AGENT, known, scenario};
use rustix::process::Signal;
use serde_json::Value;
use std::process::Command;
use testkit::{Agent, Child, bpftrace, need};

/// Has the scenario run once under bpftrace, which must count as the runtime does.
fn assert_exact_counts(subject: &mut Child) {
    let program = known().display();
    let script = format!(
        "usdt:{program}:gmp:schedule {{ @schedules = count(); }} usdt:{program}:gmp:steal {{ @steals = count(); }}"
    );
    let tracer = bpftrace::attach(subject.pid(), &script).unwrap();
    let truth = subject.ask("");
    tracer.signal(Signal::INT);
    let lines = tracer.remaining_lines();
    let maps: Vec<Value> = lines
        .iter()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    for name in ["schedules", "steals"] {
        let counted = maps
            .iter()
            .find_map(|map| map["data"][format!("@{name}")].as_u64());
        assert!(counted > Some(0), "{lines:?}");
        assert_eq!(counted, truth[name].as_u64(), "{name}");
    }
}

#[test]
fn it_lists_the_probes_and_counts_as_many_events_as_the_runtime() {
    let bpftrace = need!(bpftrace::program());
    let listing = testkit::output(
        Command::new(&bpftrace)
            .arg("-l")
            .arg(format!("usdt:{}:*", known().display())),
    );
    for probe in gmp_abi::probe::Probe::ALL {
        let is_it = |line: &str| line.ends_with(&format!(":gmp:{}", probe.name()));
        assert!(listing.lines().any(is_it), "{probe:?} in {listing}");
    }
    assert_exact_counts(&mut scenario("switches 500"));
}

#[test]
fn it_attaches_beside_two_agents_and_all_three_see_the_same() {
    need!(bpftrace::program());
    let mut subject = scenario("switches 3000");
    let pid = subject.pid();
    let agents = [(); 2].map(|()| Agent::serve(AGENT, &[pid]));
    assert_exact_counts(&mut subject);
    let [one, other] =
        agents.map(|agent| agent.process(pid).sum("gmp_schedule_latency_seconds_count"));
    assert!(one > 0.0);
    assert_eq!(one, other);
}
