//! `explain` on slower and subtler incidents, on healthy programs that resemble them, and on old Go.

use crate::explain_cases::{Trial, on_three_gos, start};
use crate::programs;
use testkit::go::{MIDDLE, NEWEST, OLD, Toolchain};
use testkit::{Agent, need};

on_three_gos!(
    subtle_incidents_are_named_with_their_code,
    names_subtle_incidents
);
on_three_gos!(
    healthy_programs_that_resemble_incidents_have_no_finding,
    clears_the_healthy
);

fn names_subtle_incidents(go: &str) {
    let program = need!(programs::go_of(go, "variants"));
    let trial = Trial::of(&program);
    trial.side_by_side(&[
        ("threads-creep", "thread-growth", "statStaleMount"),
        ("threads-steady", "thread-growth", "readSlowDisk"),
        ("leak-slow", "goroutine-leak", "sendResult"),
        ("leak-tickers", "goroutine-leak", "refreshLease"),
        ("leak-batches", "goroutine-leak", "sendResult"),
        ("lock-few", "lock-contention", "appendJournal"),
        ("lock-readers", "lock-contention", "lookUpRoute"),
        ("lock-stuck", "lock-contention", "appendJournal"),
    ]);
    trial.one_by_one(&[
        ("overload-mild", "overload", "renderTile"),
        ("overload-slow", "overload", "renderTile"),
        ("overload-calls", "overload", "overloadCalls"),
        ("overload-garbage", "overload", "overloadGarbage"),
        ("overload-hidden", "overload", "overloadHidden"),
        ("hog-server", "long-running", "compress"),
        ("hog-exact", "long-running", "compress"),
        ("hog-bursts", "long-running", "reindex"),
        ("hog-sockets", "long-running", "compress"),
        ("stw-dumps", "stop-the-world", "dumpStacks"),
        ("churn-slow", "wakeup-churn", ""),
        ("locked-pair", "locked-threads", "serveGraphics"),
    ]);
}

fn clears_the_healthy(go: &str) {
    let program = need!(programs::go_of(go, "variants"));
    let (trial, healthy) = (Trial::of(&program), |name| (name, "", ""));
    let light = [
        "ok-idle",
        "ok-filling",
        "ok-mutex",
        "ok-locked",
        "ok-blocking",
        "ok-long-wait",
    ];
    trial.side_by_side(&light.map(healthy));
    let alone = [
        "ok-cache",
        "ok-pipeline",
        "ok-pingpong",
        "ok-bursts",
        "ok-batch-wide",
        "ok-http-busy",
        "ok-http-serial",
        "ok-timeouts",
        "ok-collector",
        "ok-deep-queue",
        "ok-small-jobs",
    ];
    trial.one_by_one(&alone.map(healthy));
}

#[test]
fn stops_and_lock_waits_are_found_in_a_go_that_counts_neither() {
    let program = need!(Toolchain::version("1.18")).build("variants", &["-ldflags=-s -w"]);
    Trial::of(&program).one_by_one(&[
        ("stw-stats", "stop-the-world", "exportStats"),
        ("lock-stuck", "lock-contention", "appendJournal"),
    ]);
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
        let report = Trial {
            seconds: 1,
            ..Trial::of(&program)
        }
        .explain(&pool);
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
