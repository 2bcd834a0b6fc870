//! `explain` on live incidents, and what it does when it cannot see. `agent/replay.rs` has every scenario.

use crate::programs::{self, AGENT, agent_without_ebpf, causes, explain, explain_with, failure};
use std::process::Command;
use testkit::cgroup::Cgroup;
use testkit::go::{MIDDLE, NEWEST, OLD, Toolchain};
use testkit::scenarios::{self, start};
use testkit::{Agent, Child, need};

/// Between them they use every source of facts, on each runtime and each era of Go.
#[test]
fn live_incidents_are_named_with_their_code_and_the_healthy_have_no_finding() {
    testkit::not_in_the_vm!();
    for (runtime, name) in [
        ("gmp", "churn"),
        ("gmp", "hog"),
        ("gmp", "ok-http"),
        (OLD, "overload-calls"),
        (OLD, "stw"),
        (MIDDLE, "hog-server"),
        (NEWEST, "leak"),
        (NEWEST, "overload"),
        (NEWEST, "ok-cache"),
    ] {
        let scenario = scenarios::one(runtime, name);
        let report = need!(scenario.explain(Command::new(AGENT), &[]));
        scenario.check_report(&report).unwrap();
    }
}

#[test]
fn live_waits_are_followed_to_their_root() {
    testkit::not_in_the_vm!();
    let mut cases = scenarios::all();
    cases.retain(|it| {
        it.is_light() && (testkit::is_full() || ["gmp", NEWEST].contains(&it.runtime))
    });
    for case in &cases {
        need!(case.program());
    }
    for some in cases.chunk_by(|one, next| one.runtime == next.runtime) {
        testkit::side_by_side(some, |case| {
            let report = case.explain(agent_without_ebpf(), &[]).unwrap();
            case.check_report(&report).unwrap();
        });
    }
}

#[test]
fn queues_under_a_quota_are_its_symptom() {
    let program = need!(programs::go("incidents"));
    let quota = need!(Cgroup::with_quota(0.2));
    let overloaded = start(&program, "overload");
    quota.add(overloaded.pid());
    let report = explain(&overloaded);
    assert_eq!(causes(&report), ["cpu-quota"]);
    let symptoms = report["symptoms"].as_array().unwrap();
    let queues = symptoms.iter().find(|s| s["looks_like"] == "overload");
    assert_eq!(queues.unwrap()["follows_from"], "cpu-quota");
}

#[test]
fn without_ebpf_it_names_the_cause_and_says_what_it_lacks() {
    let program = need!(programs::go("incidents"));
    let locked = scenarios::one(NEWEST, "locked");
    let report = need!(locked.explain(agent_without_ebpf(), &[]));
    locked.check_report(&report).unwrap();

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

#[test]
fn threads_that_rest_in_c_are_not_in_blocking_calls() {
    let pools = [OLD, MIDDLE, NEWEST].map(|go| {
        let go = Toolchain::version(go).and_then(Toolchain::with_cgo)?;
        Ok(go.build("variants", &["-ldflags=-s -w"]))
    });
    for program in pools {
        let program = need!(program);
        let pool = start(&program, "ok-c-threads");
        let report = explain_with(Command::new(AGENT), &pool, 1);
        let threads = ["syscall_threads", "locked_threads"].map(|name| &report["figures"][name]);
        assert!(
            report["findings"] == serde_json::json!([]) && threads == [0.0; 2],
            "{report}"
        );
    }
}

#[test]
fn system_calls_are_not_in_the_histogram_of_waits() {
    for go in ["1.17", OLD, MIDDLE, NEWEST] {
        let writer = start(&need!(programs::go_of(go, "variants")), "overload-calls");
        let agent = Agent::serve(programs::AGENT, &[writer.pid()]);
        let count = |all: &testkit::Scrape| all.sum("gmp_schedule_latency_seconds_count");
        let all = agent.until(writer.pid(), "waits end", |all| count(all) >= 50.0);
        let buckets = all.all("gmp_schedule_latency_seconds_bucket");
        let under_17_ms =
            buckets.filter(|bucket| bucket.labels["le"].parse::<f64>().unwrap() < 0.017);
        let short = under_17_ms.map(|bucket| bucket.value).fold(0.0, f64::max);
        assert!(
            short < 0.5 * count(&all),
            "{go}: {short} of {}",
            count(&all)
        );
    }
}
