//! A process whose scheduler's memory holds garbage gives an error, and never a panic or a hang.

use crate::go_builds::Build;
use crate::go_oracle::Oracle;
use gmp_inspect::address::Address;
use gmp_inspect::layout::{CodeFrom, Field, GList, Records, StackLayout};
use gmp_inspect::memory::Memory;
use gmp_model::facts::StackState;
use rustix::process::Signal;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;
use testkit::go::NEWEST;
use testkit::need::Missing;
use testkit::{eventually, need};

/// A stopped program, which never runs again, and the places of its records.
struct Victim {
    oracle: Oracle,
    memory: File,
    sched: Address,
    all_ps: Address,
    all_ms: Address,
    all_gs: Address,
    stack: StackLayout,
}

impl Victim {
    fn start() -> Result<Self, Missing> {
        let mut oracle = Oracle::start(&Build::plain(NEWEST))?;
        oracle.ask("park");
        oracle.wait_until_parked();
        oracle.child.signal(Signal::STOP);
        let process = procfs::process::Process::new(oracle.child.pid() as i32).unwrap();
        eventually("every thread has stopped", || {
            let mut threads = process.tasks().unwrap().flatten();
            threads
                .all(|thread| thread.stat().unwrap().state == 'T')
                .then_some(())
        });
        let (layout, bias) = (oracle.subject.layout(), oracle.subject.bias);
        let walk = layout.walk.clone().unwrap();
        let (
            Records::One(sched),
            Records::Pointers(ps),
            GList::Pointers(gs),
            CodeFrom::Stack(stack),
        ) = (
            layout.schedulers.records,
            layout.ps.records,
            walk.list,
            walk.code,
        )
        else {
            panic!("that is not Go's layout");
        };
        let memory = format!("/proc/{}/mem", oracle.child.pid());
        Ok(Self {
            memory: File::options().write(true).open(memory).unwrap(),
            sched: bias.apply(sched),
            all_ps: bias.apply(ps),
            all_ms: bias.apply(layout.ms.head),
            all_gs: bias.apply(gs),
            stack,
            oracle,
        })
    }

    fn follow(&self, pointer: Address) -> Address {
        Address(self.oracle.subject.process.memory().word(pointer).unwrap())
    }

    /// The record to which element `index` of a slice points.
    fn element(&self, slice: Address, index: u64) -> Address {
        self.follow(self.follow(slice) + index * 8)
    }

    /// Runs `check` while each address holds its word.
    fn with<T>(&self, words: &[(Address, u64)], check: impl FnOnce() -> T) -> T {
        let write = |at: Address, word: u64| self.memory.write_all_at(&word.to_le_bytes(), at.0);
        let before: Vec<_> = words
            .iter()
            .map(|&(at, _)| (at, self.follow(at).0))
            .collect();
        words
            .iter()
            .for_each(|&(at, word)| write(at, word).unwrap());
        let outcome = check();
        before
            .iter()
            .for_each(|&(at, word)| write(at, word).unwrap());
        outcome
    }
}

fn at(record: Address, field: Field) -> Address {
    record + field.offset.into()
}

#[test]
fn a_scheduler_that_makes_no_sense_is_refused() {
    let victim = need!(Victim::start());
    let subject = &victim.oracle.subject;
    let layout = subject.layout();
    let (p, m) = (
        victim.element(victim.all_ps, 1),
        victim.follow(victim.all_ms),
    );
    let snapshot = || {
        let mut agent = Command::new(env!("CARGO_BIN_EXE_gmp-agent"));
        agent
            .args(["snapshot", &subject.pid().to_string()])
            .output()
            .unwrap()
    };
    for (what, address, word) in [
        ("the number of Ps", victim.all_ps + 8, 0x7fff_ffff),
        ("the array of Ps", victim.all_ps, 0xdead_0000),
        ("a P's id", at(p, layout.ps.id.unwrap()), 7),
        ("a P's status", at(p, layout.ps.status), 99),
        ("a P's ring", at(p, layout.ps.tail), 1 << 20),
        ("a P's M", at(p, layout.ps.m), p.0),
        ("an M's P", at(m, layout.ms.p), m.0),
        ("a loop of Ms", at(m, layout.ms.next), m.0),
        ("the first M", victim.all_ms, 0xdead_0000),
        (
            "the global queue",
            at(victim.sched, layout.schedulers.global_runqueue),
            1 << 31,
        ),
    ] {
        assert!(snapshot().status.success());
        let output = victim.with(&[(address, word)], snapshot);
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(1), 0),
            "{what}"
        );
    }
}

#[test]
fn goroutines_that_make_no_sense_are_refused() {
    let victim = need!(Victim::start());
    let subject = &victim.oracle.subject;
    let g = victim.element(victim.all_gs, 20);
    for (what, address, word) in [
        ("their number", victim.all_gs + 8, u64::MAX),
        ("their array", victim.all_gs, 0xdead_0000),
        ("a pointer", victim.follow(victim.all_gs), 0xdead_0000),
        ("a status", at(g, subject.layout().gs.status), 99),
    ] {
        subject.goroutines().unwrap();
        let outcome = victim.with(&[(address, word)], || subject.goroutines());
        assert!(outcome.is_err(), "{what}");
    }
}

#[test]
fn a_broken_stack_is_marked() {
    let victim = need!(Victim::start());
    let subject = &victim.oracle.subject;
    let (g, total) = (
        victim.element(victim.all_gs, 20),
        subject.goroutines().unwrap().total(),
    );
    let [stack_pointer, counter] = victim.stack.saved.map(|field| at(g, field));
    for damage in [
        (stack_pointer, 0xdead_0000),
        (counter, 5),
        (at(g, victim.stack.top), 0),
    ] {
        let dump = victim.with(&[damage], || subject.goroutines().unwrap());
        let marked = dump
            .groups
            .iter()
            .filter(|group| group.stack.state == StackState::Partial);
        let marked: Vec<_> = marked
            .map(|group| (group.count, group.stack.frames.len()))
            .collect();
        assert_eq!((dump.total(), marked), (total, vec![(1, 0)]));
    }
}

#[test]
fn no_garbage_panics() {
    let victim = need!(Victim::start());
    let subject = &victim.oracle.subject;
    let (m, g) = (
        victim.follow(victim.all_ms),
        victim.element(victim.all_gs, 20),
    );
    let (p, stack) = (
        victim.element(victim.all_ps, 0),
        victim.follow(at(g, victim.stack.saved[0])),
    );
    let places = [
        (victim.sched, 8),
        (victim.all_ps, 2),
        (victim.all_gs, 2),
        (p, 10),
        (m, 60),
        (g, 40),
        (stack, 24),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..300 {
        let (start, words) = random.choice(places).unwrap();
        let damage = std::iter::repeat_with(|| {
            let word = match random.u8(..3) {
                0 => random.u64(..) >> random.u32(..64),
                1 => u64::MAX << random.u32(..64),
                _ => random.choice(places).unwrap().0.0 + random.u64(..64),
            };
            (start + 8 * random.u64(..words), word)
        });
        let damage: Vec<_> = damage.take(4).collect();
        refused += victim.with(&damage, || {
            let failed = [
                subject.state().is_err(),
                subject.goroutines().is_err(),
                subject.running().is_err(),
            ];
            u32::from(failed.contains(&true))
        });
    }
    assert!(refused > 30, "most of the damage missed");
}
