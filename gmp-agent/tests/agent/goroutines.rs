//! The walk of a Go program's goroutines: in the command, in steps, and in the daemon.

use crate::go_builds::{Build, OLDEST};
use crate::go_oracle::{Oracle, agree};
use gmp_abi::GStatus;
use gmp_inspect::walk::Walk;
use gmp_model::facts::{Dump, StackState};
use std::collections::BTreeMap;
use std::process::Command;
use testkit::go::{MIDDLE, NEWEST, Toolchain};
use testkit::{Agent, Child, eventually, need};

const AGENT: &str = env!("CARGO_BIN_EXE_gmp-agent");

/// What the command prints.
pub fn goroutines(pid: u32, flags: &[&str]) -> String {
    testkit::output(
        Command::new(AGENT)
            .args(["goroutines", &pid.to_string()])
            .args(flags),
    )
}

#[test]
fn a_stack_that_moves_is_never_invented() {
    for go in [OLDEST, NEWEST] {
        let mut oracle = need!(Oracle::start(&Build::plain(go)));
        oracle.ask("restless 200");
        let mut deep_stacks = 0;
        while deep_stacks < 2000 {
            let dump = oracle.subject.goroutines().unwrap();
            assert_eq!(dump.total(), 202);
            for group in dump.groups.iter() {
                assert_ne!(group.stack.state, StackState::Partial, "{group:#?}");
                let names = group.stack.frames.iter().map(|frame| &*frame.function);
                let mut names: Vec<_> = names.filter(|name| name.starts_with("main.")).collect();
                deep_stacks += u64::from(names.len() > 10) * group.count;
                names.dedup();
                let is_true = matches!(
                    names[..],
                    [] | [_]
                        | ["main.goLeft" | "main.goRight", _]
                        | ["main.left", "main.goLeft", _]
                        | ["main.right", "main.goRight", _]
                );
                assert!(is_true || group.first_id.0 == 1, "{group:#?}");
            }
        }
    }
}

#[test]
fn goroutines_that_run_are_named_by_where_they_began() {
    for go in [OLDEST, NEWEST] {
        let mut oracle = need!(Oracle::start(&Build::plain(go)));
        oracle.ask("spin 5");
        agree("two run, and three have been preempted", || {
            let mut ours = BTreeMap::new();
            for group in oracle.subject.goroutines().unwrap().groups.iter() {
                let top = group
                    .stack
                    .frames
                    .first()
                    .map(|frame| frame.function.to_string());
                if group.stack.origin.function.as_deref() == Some("main.spinner") {
                    *ours
                        .entry((group.status, group.stack.state, top))
                        .or_default() += group.count;
                }
            }
            let preempted = (
                GStatus::Runnable,
                StackState::Complete,
                Some("main.spinner".into()),
            );
            let running = (GStatus::Running, StackState::Running, None);
            (ours, BTreeMap::from([(preempted, 3), (running, 2)]))
        });
        agree("the Ms' goroutines are named", || {
            let running = oracle.subject.running().unwrap().into_iter();
            let running = running
                .filter(|g| g.status == GStatus::Running)
                .map(|g| g.origin);
            let names = running.map(|g| {
                format!(
                    "{} by {}",
                    g.function.unwrap(),
                    g.created_by.unwrap().name()
                )
            });
            (
                names.collect(),
                vec!["main.spinner by main.spin".to_string(); 2],
            )
        });
    }
}

#[test]
fn a_goroutine_that_has_not_begun_is_at_the_start_of_its_function() {
    let mut oracle = need!(Oracle::start_with(&Build::plain(NEWEST), |command| {
        command.env("GODEBUG", "asyncpreemptoff=1");
    }));
    oracle.child.send("jam 300");
    let queued = eventually("the queues fill", || {
        let dump = oracle.subject.goroutines().unwrap();
        dump.groups.iter().find(|group| group.count > 200).cloned()
    });
    let stack: Vec<_> = queued
        .stack
        .frames
        .iter()
        .map(|frame| &*frame.function)
        .collect();
    assert_eq!(
        (queued.status, stack),
        (GStatus::Runnable, vec!["main.jam"])
    );
}

#[test]
fn a_wait_has_a_length_once_the_collector_has_seen_it() {
    let mut oracle = need!(Oracle::start(&Build::plain(NEWEST)));
    oracle.ask("crowd 4");
    let waited = |oracle: &Oracle| {
        let dump = oracle.subject.goroutines().unwrap();
        dump.groups.iter().filter_map(|group| group.waited).max()
    };
    assert_eq!(waited(&oracle), None);
    let before = std::time::Instant::now();
    oracle.ask("collect");
    let after = std::time::Instant::now();
    oracle.ask("collect");
    let least = after.elapsed();
    let waited = waited(&oracle).unwrap();
    assert!((least..before.elapsed()).contains(&waited));
}

#[test]
fn a_walk_in_steps_finds_what_a_whole_one_does() {
    let mut oracle = need!(Oracle::start(&Build::plain(NEWEST)));
    oracle.ask("park");
    oracle.ask("crowd 5000");
    oracle.wait_until_parked();
    let (whole, mut walk) = (oracle.subject.goroutines().unwrap(), Walk::default());
    for _ in 0..2 {
        let steps =
            std::iter::repeat_with(|| oracle.subject.read(|view| walk.advance(view)).unwrap());
        let (steps, dump) = steps
            .enumerate()
            .find_map(|(i, dump)| Some((i, dump?)))
            .unwrap();
        assert!(steps >= 4);
        let plain = |dump: &Dump| {
            Vec::from_iter(dump.groups.iter().map(|it| {
                (
                    it.count,
                    it.first_id,
                    it.reason,
                    it.wait.as_ref().map(|wait| wait.address),
                    it.stack.clone(),
                )
            }))
        };
        assert_eq!(plain(&dump), plain(&whole));
    }
    assert_eq!(whole.count(|group| group.locked), 1);
    // The lock's own frames are passed over.
    let on_locks = (whole.groups.iter()).filter(|g| g.reason == Some(gmp_abi::WaitReason::Mutex));
    let sites =
        std::collections::BTreeSet::from_iter(on_locks.map(|group| group.stack.site().unwrap()));
    assert_eq!(sites.len(), 2);
    assert!(sites.iter().all(|at| at.function.starts_with("main.park.")));
}

fn known() -> Result<Child, need::Missing> {
    let program = Toolchain::version(NEWEST)?.build("incidents", &["-ldflags=-s -w"]);
    Ok(Child::ready(Command::new(program).args(["known", "600"])))
}

#[test]
fn it_takes_a_name_and_filters_and_says_who_holds_a_lock() {
    let dir = tempfile::tempdir().unwrap();
    let name = format!("case{}", std::process::id());
    let program = dir.path().join(&name);
    testkit::output(
        Command::new("cp")
            .arg(need!(crate::programs::go("cases")))
            .arg(&program),
    );
    let start = || Child::ready(Command::new(&program).arg("lock-order"));
    let _first = start();
    let agent = |arguments: &str| {
        let mut agent = Command::new(AGENT);
        agent.args(arguments.replace("NAME", &name).split(' '));
        agent
    };
    let text = testkit::output(&mut agent(
        "goroutines NAME --state mutex --match attachMember",
    ));
    let has_holder = |line: &str| line.contains("reviewMember") && line.contains("(proven: ");
    assert!(
        text.contains("; 1 shown") && text.contains("deadlock") && text.lines().any(has_holder),
        "{text}"
    );
    assert_eq!(
        testkit::output(&mut agent("goroutines NAME --short --limit 2"))
            .lines()
            .count(),
        3
    );
    assert_eq!(
        agent("explain NAME --seconds 1 --check")
            .output()
            .unwrap()
            .status
            .code(),
        Some(3)
    );

    let second = start();
    let (status, message) = crate::programs::failure(&mut agent("snapshot NAME"));
    assert!(
        status == 2 && message.contains(&format!("{}  {name}", second.pid())),
        "{message}"
    );
}

#[test]
fn pprof_labels_are_read_on_each_side_of_their_change_of_form() {
    for go in [OLDEST, MIDDLE, NEWEST] {
        let mut oracle = need!(Oracle::start(&Build::plain(go)));
        oracle.ask("label");
        let text = goroutines(oracle.child.pid(), &["--match", "tenant="]);
        assert!(
            text.contains("labels: route=/cart")
                && text.contains("tenant=acme")
                && text.contains("; 1 shown"),
            "{go}: {text}"
        );
    }
}

#[test]
fn the_text_and_the_profile_have_the_known_groups() {
    let known = need!(known());
    let profile = tempfile::NamedTempFile::new().unwrap();
    let text = eventually("the main goroutine has reached its wait", || {
        let text = goroutines(known.pid(), &["--pprof", profile.path().to_str().unwrap()]);
        text.contains("[sync.WaitGroup.Wait]").then_some(text)
    });
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines[0], "1243 goroutines in 6 groups");
    assert!(
        lines[2].starts_with("1000 goroutines [chan receive], first id "),
        "{text}"
    );
    assert_eq!(
        [lines[3], lines[4], lines[6]],
        [
            "  waits to receive from an unbuffered channel",
            "  main.waitRecv",
            "  created by main.known.func1"
        ]
    );

    // Debian's toolchain has pprof built. A newer one would compile it first.

    let pprof = |report: &str| {
        let mut go = Toolchain::debian()?.command();
        Ok::<_, need::Missing>(testkit::output(
            go.args(["tool", "pprof", report]).arg(profile.path()),
        ))
    };
    let top = need!(pprof("-top"));
    assert!(
        top.contains("Type: goroutine") && top.contains("of 1243 total"),
        "{top}"
    );
    for (function, count) in [
        ("main.waitRecv", "1000"),
        ("main.waitSelect", "200"),
        ("main.waitSleep", "30"),
    ] {
        let row = top.lines().find(|row| row.ends_with(function)).unwrap();
        assert_eq!(row.split_whitespace().nth(3), Some(count), "{top}");
    }
    assert!(need!(pprof("-tags")).contains("chan receive"));
}

#[test]
fn a_profile_that_cannot_be_written_leaves_the_old_one_and_a_pipe_takes_one() {
    let (known, old) = (need!(known()), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&old, "precious").unwrap();
    let write = |setup: &str, to: &std::path::Path| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"{setup}; exec "$@""#), "sh", AGENT]);
        shell.args(["goroutines", &known.pid().to_string(), "--pprof"]);
        shell.arg(to).output().unwrap()
    };
    let no_room = write("trap '' XFSZ; ulimit -f 0", old.path());
    assert_eq!(no_room.status.code(), Some(1));
    assert_eq!(std::fs::read(&old).unwrap(), b"precious");
    let piped = write("exec 3>&1 >/dev/null", "/dev/fd/3".as_ref());
    assert!(piped.stdout.starts_with(b"\x1f\x8b"), "{piped:?}");
}

#[test]
fn the_daemon_serves_the_known_waits() {
    let known = need!(known());
    let agent = Agent::serve(AGENT, &[known.pid()]);
    agree("the waits are counted", || {
        let scrape = agent.process(known.pid());
        let waits = scrape
            .all("gmp_goroutines_waiting")
            .filter(|sample| sample.value > 0.0);
        let waits = waits.map(|sample| (sample.labels["reason"].clone(), sample.value as u64));
        let expected = [
            ("chan receive", 1000),
            ("select", 200),
            ("sleep", 30),
            ("mutex", 7),
            ("sync", 1),
        ];
        (
            BTreeMap::from_iter(waits),
            expected
                .map(|(reason, count)| (reason.into(), count))
                .into(),
        )
    });
}

#[test]
fn the_daemons_dump_follows_a_process_that_grows() {
    let mut oracle = need!(Oracle::start(&Build::plain(OLDEST)));
    let pid = oracle.child.pid();
    let agent = Agent::serve(AGENT, &[pid]);
    let waiting = |count: f64| {
        agent.until(pid, "the dump has them", |scrape| {
            scrape.has("gmp_goroutines_waiting") && scrape.sum("gmp_goroutines_waiting") == count
        })
    };
    waiting(0.0);
    oracle.ask("crowd 100");
    assert_eq!(
        waiting(100.0)
            .with("reason", "select")
            .sum("gmp_goroutines_waiting"),
        25.0
    );
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let mut file = std::fs::read(need!(Build::plain(NEWEST).stripped())).unwrap();
    let at = memchr::memmem::find(&file, b"main.either\0").unwrap();
    file[at + 5..][..6].copy_from_slice(b"\x1b[2J\xc2\x9b");
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("oracle");
    std::fs::write(&program, file).unwrap();
    std::fs::set_permissions(
        &program,
        std::os::unix::fs::PermissionsExt::from_mode(0o700),
    )
    .unwrap();
    let mut child = Child::ready(&mut Command::new(program));
    child.send("crowd 4");
    for flags in [&[][..], &["--json"]] {
        let text = eventually("it is listed", || {
            Some(goroutines(child.pid(), flags)).filter(|text| text.contains("main.\u{fffd}"))
        });
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
    }
}
