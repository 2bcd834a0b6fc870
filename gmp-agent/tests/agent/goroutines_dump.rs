//! The goroutines of a stripped program equal those in Go's own dump.

use crate::go_builds::{self, Build, OLDEST};
use crate::go_oracle::{Oracle, agree};
use crate::goroutines::goroutines;
use serde_json::Value;
use std::collections::BTreeMap;
use testkit::need;

/// How many goroutines have each description: a heading, then one line to a frame.
type Dump = BTreeMap<Vec<String>, u64>;

fn listed(pid: u32) -> Value {
    serde_json::from_str(&goroutines(pid, &["--json"])).unwrap()
}

/// Without the main goroutine, which runs while it writes Go's dump.
fn ours(pid: u32) -> Dump {
    let text = |value: &Value| value.as_str().map(String::from);
    let mut dump = Dump::new();
    for group in listed(pid)["groups"].as_array().unwrap() {
        if group["first_id"] == 1 {
            continue;
        }
        let state = text(&group["reason"]).or(text(&group["state"])).unwrap();
        let mut lines =
            vec![state + ["", ", locked to thread"][usize::from(group["locked"] == true)]];
        for frame in group["stack"].as_array().unwrap() {
            let [function, file] = ["function", "file"].map(|key| text(&frame[key]).unwrap());
            lines.push(format!("{function} {file}:{}", frame["line"]));
        }
        let [by, at] = ["created_by", "created_at"].map(|key| text(&group[key]).unwrap());
        lines.push(format!("created by {by} {at}"));
        if group["stack_state"] != "complete" {
            lines.push(group["stack_state"].to_string());
        }
        *dump.entry(lines).or_default() += group["count"].as_u64().unwrap();
    }
    dump
}

fn theirs(text: &str) -> Dump {
    let mut dump = Dump::new();
    for goroutine in text
        .split("\n\n")
        .filter(|text| !text.starts_with("goroutine 1 "))
    {
        let rows: Vec<_> = goroutine.lines().collect();
        let mut lines = vec![rows[0].split(['[', ']']).nth(1).unwrap().to_string()];
        for pair in rows[1..].chunks(2) {
            let function = match pair[0].starts_with("created by") {
                true => pair[0].split(" in goroutine").next().unwrap(),
                false => pair[0].rsplit_once('(').unwrap().0,
            };
            let position = pair[1].trim().split(" +0x").next().unwrap();
            lines.push(format!("{function} {position}"));
        }
        *dump.entry(lines).or_default() += 1;
    }
    dump
}

fn compare(build: &Build) {
    let mut oracle = need!(Oracle::start(build));
    oracle.ask("exercise");
    oracle.ask("park");
    oracle.wait_until_parked();
    let dump = agree("the dumps are equal", || {
        (
            ours(oracle.child.pid()),
            theirs(oracle.ask("dump").as_str().unwrap()),
        )
    });
    assert!(dump.len() > 20);
    let dump = oracle.subject.goroutines().unwrap();
    assert_eq!(dump.waiting_for(gmp_abi::WaitReason::Mutex), 3);
    let listed = listed(oracle.child.pid());
    assert_eq!(listed["total"], oracle.ask("account")["goroutines"]);
    // From Go 1.18 the table says what the wrapper of a `go` statement calls.
    let mut groups = listed["groups"].as_array().unwrap().iter();
    let is_named = groups.any(|group| group["function"] == "main.withArguments");
    assert_eq!(is_named, build.toolchain != OLDEST);
}

#[test]
fn stacks_equal_gos_dump_in_every_version() {
    go_builds::for_each(go_builds::versions(), compare);
}

#[test]
fn stacks_equal_gos_dump_in_every_build_mode() {
    go_builds::for_each(go_builds::modes(), compare);
}
