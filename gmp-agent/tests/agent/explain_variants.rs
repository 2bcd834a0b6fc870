//! `explain` on slower and subtler incidents, on healthy programs that resemble them, and on old Go.

use crate::explain_cases::Trial;
use crate::programs;
use testkit::go::Toolchain;
use testkit::need;

#[test]
fn subtle_incidents_are_named_with_their_code() {
    let program = need!(programs::go("variants"));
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
        ("hog-exact", "long-running", "compress"),
        ("hog-bursts", "long-running", "reindex"),
        ("hog-sockets", "long-running", "compress"),
        ("stw-dumps", "stop-the-world", "dumpStacks"),
        ("churn-slow", "wakeup-churn", ""),
        ("locked-pair", "locked-threads", "serveGraphics"),
    ]);
}

#[test]
fn healthy_programs_that_resemble_incidents_have_no_finding() {
    let program = need!(programs::go("variants"));
    let (trial, healthy) = (Trial::of(&program), |name| (name, "", ""));
    let light = [
        "ok-idle",
        "ok-filling",
        "ok-mutex",
        "ok-locked",
        "ok-blocking",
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
