//! The goroutines of a program on gmp-runtime have the names and lines of its source.

use crate::go_oracle::agree;
use gmp_agent::collect::Subject;
use gmp_agent::host::executable::Resolver;
use gmp_model::ids::Pid;
use std::process::Command;
use testkit::{Agent, Child};

fn incident(name: &str) -> (Child, Subject) {
    let child = Child::ready(Command::new(testkit::rust::example("incident")).args([name, "600"]));
    let subject = Subject::open(Pid(child.pid() as i32), &Resolver::default()).unwrap();
    (child, subject)
}

/// The text of the line that a frame names.
fn source(frame: &gmp_model::facts::Frame) -> String {
    let text = std::fs::read_to_string(testkit::root().join(&*frame.file)).unwrap();
    text.lines().nth(frame.line as usize - 1).unwrap().into()
}

#[test]
fn each_group_has_its_body_its_spawn_site_and_its_wait_site() {
    let (_known, subject) = incident("known");
    let expected = [
        (1000, "chan receive", "wait_recv", Some(".recv()")),
        (200, "select", "wait_select", Some("select!")),
        (30, "sleep", "wait_sleep", Some("sleep(")),
        (7, "mutex", "wait_mutex", Some(".lock()")),
        (5, "syscall", "wait_syscall", None),
    ];
    let mut dump = subject.goroutines().unwrap();
    agree("every goroutine has reached its wait", || {
        dump = subject.goroutines().unwrap();
        let counts = dump.groups.iter().map(|group| group.count);
        (counts.collect(), vec![1000, 200, 30, 7, 5, 1])
    });
    for (group, (count, doing, body, wait)) in dump.groups.iter().zip(expected) {
        let found = group.reason_name.as_deref().unwrap_or(group.status.name());
        assert_eq!((group.count, found), (count, doing));
        let function = group.stack.origin.function.as_deref().unwrap();
        assert_eq!(function, format!("incident::known::{body}"));
        let spawn = source(group.stack.origin.created_by.as_ref().unwrap());
        assert!(spawn.contains(&format!("go({body}(")), "{spawn}");
        let waits: Vec<_> = group.stack.frames.iter().map(source).collect();
        assert_eq!(waits.len(), usize::from(wait.is_some()));
        assert!(
            waits
                .iter()
                .zip(wait)
                .all(|(line, call)| line.contains(call)),
            "{waits:?}"
        );
    }
    let on_ms = subject.running().unwrap().into_iter();
    let on_ms = on_ms.filter(|g| {
        g.origin
            .function
            .as_ref()
            .unwrap()
            .ends_with("wait_syscall")
    });
    assert_eq!(on_ms.count(), 5);
}

#[test]
fn the_daemon_serves_the_known_waits() {
    let (known, _) = incident("known");
    let agent = Agent::serve(env!("CARGO_BIN_EXE_gmp-agent"), &[known.pid()]);
    agree("the waits are counted", || {
        let scrape = agent.process(known.pid());
        let count = |reason| {
            scrape
                .with("reason", reason)
                .0
                .pop()
                .map(|sample| sample.value)
        };
        let ours = ["chan receive", "select", "mutex", "chan send", "gc"].map(count);
        (
            ours,
            [Some(1000.0), Some(200.0), Some(7.0), Some(0.0), None],
        )
    });
}

#[test]
fn goroutines_that_are_locked_to_threads_are_counted() {
    let (_locked, subject) = incident("locked");
    assert_eq!(subject.goroutines().unwrap().count(|g| g.locked), 16);
}
