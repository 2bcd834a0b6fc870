//! The examples, run as their users run them, and held against their Go twins.

use serde_json::Value;
use std::path::Path;
use std::process::Command;
use testkit::rust::example;
use testkit::{Child, go, need, output};

fn lines(program: &Path, args: &[&str]) -> Vec<String> {
    output(Command::new(program).args(args))
        .lines()
        .map(String::from)
        .collect()
}

fn last_json(program: &Path, args: &[&str]) -> Value {
    serde_json::from_str(lines(program, args).last().unwrap()).unwrap()
}

fn keys(line: &Value) -> Vec<&String> {
    let mut keys: Vec<_> = line.as_object().unwrap().keys().collect();
    keys.sort();
    keys
}

/// The running server, and its URL.
fn hyper_server() -> (Child, String) {
    let server = Child::spawn(Command::new(example("hyper_server")).arg("127.0.0.1:0"));
    let url = server.line();
    (server, url)
}

#[test]
fn hello_prints_its_message() {
    assert_eq!(lines(&example("hello"), &[]), [r#"Some("hello")"#]);
}

#[test]
fn the_hyper_server_answers_wrk_without_an_error() {
    let wrk = need!(need::program("wrk", "wrk"));
    let (_server, url) = hyper_server();
    for header in ["Connection: keep-alive", "Connection: close"] {
        let report = output(Command::new(&wrk).args([
            "-t1",
            "-c200",
            "-d1s",
            "--timeout",
            "30s",
            "-H",
            header,
            &url,
        ]));
        let total = report
            .lines()
            .find(|line| line.contains("requests in"))
            .unwrap();
        assert_ne!(total.split_whitespace().next(), Some("0"), "{report}");
        assert!(
            !report.contains("Socket errors") && !report.contains("Non-2xx"),
            "{report}"
        );
    }
}

#[test]
fn a_client_that_needs_tokio_works_through_the_adapter() {
    let (_server, url) = hyper_server();
    assert_eq!(
        lines(&example("tokio_adapter"), &[&format!("{url}/page")]),
        ["hello from /page"; 3]
    );
}

#[test]
fn every_go_workload_has_a_twin_that_checks_its_result() {
    let go = need!(go::Toolchain::version(go::NEWEST)).build("bench", &[]);
    let (bench, tokio) = (example("bench"), example("bench-tokio"));
    let variants = lines(&tokio, &["list"]);
    for name in lines(&go, &["list"]) {
        let beside_hogs = ["sleep-", "socket-", "chan-"]
            .iter()
            .any(|kind| name.starts_with(kind));
        let n = if name.starts_with("late") || beside_hogs {
            "2"
        } else {
            "1000"
        };
        let theirs = last_json(&go, &[&name, "2", n]);
        let mut twins = vec![
            last_json(&bench, &[&name, "1", n]),
            last_json(&bench, &[&name, "2", n, "--stackful"]),
        ];
        let on_tokio = variants
            .iter()
            .filter(|variant| variant.split('/').next() == Some(&name));
        twins.extend(on_tokio.map(|variant| last_json(&tokio, &[variant, "2", n])));
        assert!(
            twins.len() > 2 || name == "late-hogs" || beside_hogs,
            "{name} has no twin on tokio"
        );
        for ours in twins {
            assert_eq!(
                (keys(&ours), &ours["unit"], &ours["n"]),
                (keys(&theirs), &theirs["unit"], &theirs["n"])
            );
        }
    }
}

#[test]
fn every_go_incident_has_a_twin_that_reaches_its_condition() {
    let go = need!(go::Toolchain::version(go::NEWEST)).build("incidents", &[]);
    let incident = example("incident");
    let names = lines(&go, &["list"]);
    assert_eq!(lines(&incident, &["list"])[..names.len()], names);
    let theirs = last_json(&go, &["known", "1"]);
    let run = |name: &String| {
        let mut child = Child::ready(
            Command::new(&incident)
                .args([name, "1"])
                .env("GMP_MAXPROCS", "2"),
        );
        let ours: Value = serde_json::from_str(&child.line()).unwrap();
        assert!(child.wait().success());
        assert_eq!(keys(&ours), keys(&theirs));
        let figure = |key: &str| ours[key].as_f64().unwrap();
        let shows = match name.as_str() {
            "known" => ours["goroutines"] == theirs["goroutines"],
            "overload" => figure("goroutines_at_ready") >= 100.0,
            "threads" => figure("threads") > 600.0,
            "leak" => figure("goroutines") > figure("goroutines_at_ready"),
            "convoy" => figure("mutex_wait_s") > 0.0,
            "stw" => figure("stw_pauses") > 0.0,
            "locked" => figure("threads") > 16.0,
            _ => figure("ops") > 0.0,
        };
        assert!(shows, "{ours}");
    };
    for some in names.chunks(3) {
        std::thread::scope(|scope| some.iter().for_each(|name| drop(scope.spawn(|| run(name)))));
    }
}

#[test]
fn bad_arguments_exit_with_2() {
    let cases: [(_, &[&[&str]]); 2] = [
        (
            example("bench"),
            &[
                &[],
                &["spawn"],
                &["nothing", "1"],
                &["spawn", "0"],
                &["spawn", "1", "x"],
            ],
        ),
        (
            example("incident"),
            &[&[], &["nothing"], &["leak", "0"], &["leak", "1", "1"]],
        ),
    ];
    for (program, cases) in cases {
        for args in cases {
            assert_eq!(
                Command::new(&program)
                    .args(*args)
                    .output()
                    .unwrap()
                    .status
                    .code(),
                Some(2),
                "{args:?}"
            );
        }
    }
}
