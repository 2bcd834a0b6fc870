//! `explain` on the incidents of both runtimes, and what it does when it cannot see.

use crate::explain_cases::{Case, Trial, causes, on_three_gos, start};
use crate::programs::{self, AGENT, agent_without_ebpf, failure};
use std::path::Path;
use std::process::Command;
use testkit::cgroup::Cgroup;
use testkit::{Child, need};

/// Each with the code that Go's twin and gmp-runtime's must name.
const LIGHT: [(&str, &str, [&str; 2]); 4] = [
    (
        "threads",
        "thread-growth",
        ["blockInKernel", "block_in_kernel"],
    ),
    ("leak", "goroutine-leak", ["awaitReply", "await_reply"]),
    ("ok-http", "", ["", ""]),
    ("ok-pool", "", ["", ""]),
];
const HEAVY: [(&str, &str, [&str; 2]); 7] = [
    ("overload", "overload", ["runJob", "run_job"]),
    ("hog", "long-running", ["crunch", "crunch"]),
    (
        "convoy",
        "lock-contention",
        ["updateLedger", "update_ledger"],
    ),
    ("stw", "stop-the-world", ["pollStats", "tune_procs"]),
    ("churn", "wakeup-churn", ["", ""]),
    ("locked", "locked-threads", ["pinnedRelay", "pinned_relay"]),
    ("ok-batch", "", ["", ""]),
];

fn names_every_incident(program: &Path, twin: usize) {
    let case = |(name, cause, code): (_, _, [_; 2])| -> Case { (name, cause, code[twin]) };
    let trial = Trial::of(program);
    trial.side_by_side(&LIGHT.map(case));
    trial.one_by_one(&HEAVY.map(case));

    let pinned = |program: &Path| {
        let mut taskset = Command::new("taskset");
        taskset.args(["--cpu-list", "0"]).arg(program);
        taskset
    };
    let busy = Child::ready(pinned(program).arg("busy"));
    let neighbour = Child::ready(pinned(program).arg("busy"));
    assert_eq!(causes(&trial.explain(&busy)), ["cpu-starved"]);
    drop((busy, neighbour));

    let quota = need!(Cgroup::with_quota(0.2));
    let busy = start(program, "busy");
    quota.add(busy.pid());
    assert_eq!(causes(&trial.explain(&busy)), ["cpu-quota"]);
}

on_three_gos!(
    every_go_incident_is_named_with_its_code_and_the_healthy_have_no_finding,
    |go| names_every_incident(&need!(programs::go_of(go, "incidents")), 0)
);

#[test]
fn every_gmp_incident_is_named_with_its_code_and_the_healthy_have_no_finding() {
    names_every_incident(&testkit::rust::example("incident"), 1);
}

#[test]
fn queues_under_a_quota_are_its_symptom() {
    let program = need!(programs::go("incidents"));
    let quota = need!(Cgroup::with_quota(0.2));
    let overloaded = start(&program, "overload");
    quota.add(overloaded.pid());
    let report = Trial::of(&program).explain(&overloaded);
    assert_eq!(causes(&report), ["cpu-quota"]);
    let symptoms = report["symptoms"].as_array().unwrap();
    let queues = symptoms.iter().find(|s| s["looks_like"] == "overload");
    assert_eq!(queues.unwrap()["follows_from"], "cpu-quota");
}

#[test]
fn without_ebpf_it_names_the_cause_and_says_what_it_lacks() {
    let program = need!(programs::go("incidents"));
    let trial = Trial {
        agent: agent_without_ebpf,
        ..Trial::of(&program)
    };
    trial.one_by_one(&[("locked", "locked-threads", "pinnedRelay")]);

    let convoy = start(&program, "convoy");
    let pid = convoy.pid().to_string();
    let text = testkit::output(agent_without_ebpf().args(["explain", &pid, "--seconds=1"]));
    for part in [
        "\nlock-contention: ",
        "main.updateLedger",
        "To do",
        "Not seen:\n  futex waits: ",
    ] {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }
}

#[test]
fn what_cannot_be_explained_is_an_error_and_not_a_clean_bill() {
    let explain = |pid: u32, seconds: &str| {
        failure(Command::new(AGENT).args(["explain", &pid.to_string(), "--seconds", seconds]))
    };
    let foreign = Child::spawn(Command::new("sleep").arg("600"));
    let (status, message) = explain(foreign.pid(), "5");
    assert!(
        status == 1 && message.contains("neither a Go program"),
        "{message}"
    );
    assert_eq!(explain(foreign.pid(), "0").0, 2);

    let brief = Child::ready(Command::new(need!(programs::go("incidents"))).args(["ok-pool", "1"]));
    let (status, message) = explain(brief.pid(), "30");
    let says_so = message.contains("it ended") || message.contains("no such process");
    assert!(status == 1 && says_so, "{message}");
}
