//! Queues and threads equal what `GODEBUG=schedtrace` prints, in a program that is held still.

use crate::go_builds::{self, Build, OLDEST};
use crate::go_oracle::{Oracle, agree};
use gmp_abi::{MState, PStatus};
use gmp_model::facts::State;
use std::collections::{BTreeMap, HashMap};
use tempfile::NamedTempFile;
use testkit::go::NEWEST;
use testkit::{eventually, need};

/// What both sides know.
#[derive(Debug, Default, PartialEq)]
struct Scheduler {
    global_runqueue: u64,
    spinning: u64,
    idle_ps: u64,
    threads: u64,
    /// Each P's ring and M.
    ps: BTreeMap<u64, (u64, Option<u64>)>,
    /// Each M's P, G and locked G.
    ms: BTreeMap<u64, [Option<u64>; 3]>,
}

impl From<State> for Scheduler {
    fn from(state: State) -> Self {
        let ring = |p: &gmp_model::facts::P| u64::from(p.runqueue - u32::from(p.runnext));
        let of_m = |m: &gmp_model::facts::M| {
            [
                m.p.map(u64::from),
                m.g.map(|g| g.0),
                m.locked_g.map(|g| g.0),
            ]
        };
        Self {
            global_runqueue: state.global_runqueue.into(),
            spinning: state.spinning.into(),
            idle_ps: state
                .ps
                .iter()
                .filter(|p| p.status == PStatus::Idle)
                .count() as u64,
            threads: state.ms.len() as u64,
            ps: state
                .ps
                .iter()
                .map(|p| (p.id.into(), (ring(p), p.m)))
                .collect(),
            ms: state.ms.iter().map(|m| (m.id, of_m(m))).collect(),
        }
    }
}

/// The last whole report in the log, and the number of Ms on the idle list.
fn printed(log: &NamedTempFile) -> (Scheduler, usize) {
    let text = std::fs::read_to_string(log).unwrap();
    let (mut scheduler, mut idle_ms) = (Scheduler::default(), 0);
    let report = text.rsplit("SCHED").nth(1).unwrap_or_default();
    for line in report.lines().take_while(|line| !line.starts_with("  G")) {
        let (name, values) = line.trim().split_once(": ").unwrap();
        let values: HashMap<_, _> = values
            .split(' ')
            .filter_map(|v| v.split_once('='))
            .collect();
        // What is absent is -1 up to Go 1.19, and nil since.
        let get = |key| values[key].parse::<u64>().ok();
        if let Some(id) = name.strip_prefix('P') {
            let p = (get("runqsize").unwrap(), get("m"));
            scheduler.ps.insert(id.parse().unwrap(), p);
        } else if let Some(id) = name.strip_prefix('M') {
            scheduler
                .ms
                .insert(id.parse().unwrap(), ["p", "curg", "lockedg"].map(get));
        } else {
            scheduler.global_runqueue = get("runqueue").unwrap();
            scheduler.spinning = get("spinningthreads").unwrap();
            scheduler.idle_ps = get("idleprocs").unwrap();
            scheduler.threads = get("threads").unwrap();
            idle_ms = get("idlethreads").unwrap() as usize;
        }
    }
    (scheduler, idle_ms)
}

fn compare(build: &Build) {
    let log = NamedTempFile::new().unwrap();
    let mut oracle = need!(Oracle::start_with(build, |command| {
        command.env("GODEBUG", "schedtrace=30,scheddetail=1,asyncpreemptoff=1");
        command.stderr(log.reopen().unwrap());
    }));
    oracle.ask("exercise");
    oracle.ask("park");
    agree("all is at rest", || {
        (oracle.state().into(), printed(&log).0)
    });

    // One M with no work waits in the network poller, off the idle list. The main goroutine, two
    // readers and the receiver of signals are in system calls.
    agree("the Ms are told apart", || {
        let ms = oracle.state().ms;
        let count = |state| ms.iter().filter(|m| m.state == state).count();
        let ours = [MState::Idle, MState::Syscall, MState::Running].map(count);
        (ours, [printed(&log).1 + 1, 4, 0])
    });

    // A collection would wait for ever for the first loop, and keep the other P from its work.
    oracle.ask("hoard");
    oracle.child.send("jam 300");
    // A P that comes late may take half of another's ring after that has overflowed.
    eventually("every queue is long", || {
        let state = oracle.state();
        (state.global_runqueue > 100 && state.ps.iter().all(|p| p.runqueue > 50)).then_some(())
    });
    agree("all is jammed", || (oracle.state().into(), printed(&log).0));
}

#[test]
fn queues_and_threads_equal_schedtraces_in_every_version() {
    go_builds::for_each(go_builds::versions(), compare);
}

#[test]
fn queues_and_threads_equal_schedtraces_in_every_build_mode() {
    go_builds::for_each(go_builds::modes(), compare);
}

/// The P is kept for some milliseconds after the main goroutine has gone back to reading.
#[test]
fn a_p_that_is_kept_through_a_system_call_says_so() {
    for go in [OLDEST, NEWEST] {
        let mut oracle = need!(Oracle::start(&Build::plain(go)));
        eventually("a P is in a system call", || {
            oracle.ask("crowd 0");
            let mut readings = std::iter::repeat_with(|| oracle.state()).take(50);
            readings.find(|state| state.ps.iter().any(|p| p.status == PStatus::Syscall))
        });
    }
}

/// The list of Ms takes longer to read than a new one takes to get a P.
#[test]
fn a_process_is_read_while_it_starts_thousands_of_threads() {
    let mut oracle = need!(Oracle::start(&Build::plain(NEWEST)));
    oracle.ask("sprawl 3000 0");
    let mut readings = std::iter::repeat_with(|| oracle.subject.state().unwrap()).take(100_000);
    assert!(readings.any(|state| state.ms.len() > 3000));
}
