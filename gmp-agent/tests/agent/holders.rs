//! No holder that is called proven is ever wrong, on random programs that know their true holders.

use crate::programs::{AGENT, report};
use fastrand::Rng;
use serde_json::Value;
use std::fmt::Write;
use std::process::Command;
use testkit::go::{MIDDLE, NEWEST, OLD, Toolchain};
use testkit::{Child, need};

const SUBJECTS: usize = 120;
const RUNS: u64 = 6;

/// What the code so far has done with one lock.
#[derive(Clone, Copy, PartialEq)]
enum Lock {
    Free,
    Held,
    ReadHeld,
    /// It depends on a flag, so the code within leaves it alone.
    Unknown,
}

/// Writes Go that locks and unlocks in every way, and always in pairs.
struct Generator {
    random: Rng,
    /// Whether to take the ways that hide a lock from the analysis.
    is_devious: bool,
    functions: String,
    count: usize,
}

impl Generator {
    fn function(&mut self, body: &str) -> String {
        self.count += 1;
        let (name, pragma) = (
            format!("f{}", self.count),
            ["", "//go:noinline\n"][self.random.usize(..2)],
        );
        writeln!(self.functions, "{pragma}func {name}(s *state) {{\n{body}}}").unwrap();
        format!("{name}(s)\n")
    }

    /// A statement that calls `verb` of a lock.
    fn operate(&mut self, lock: usize, is_shared: bool, verb: &str) -> String {
        let field = ["m[0]", "m[1]", "c"][lock];
        let method = format!("{}{verb}", if is_shared { "R" } else { "" });
        let direct = format!("s.{field}.{method}()\n");
        match self.random.usize(..if self.is_devious { 12 } else { 6 }) {
            5 => self.function(&direct),
            6 => format!("s.self.{field}.{method}()\n"),
            7 if is_shared => format!("s.c.RLocker().{verb}()\n"),
            7 => format!("viaLocker(&s.{field}).{verb}()\n"),
            8 => format!("call(s.{field}.{method})\n"),
            9 => format!("elsewhere(func() {{ {direct} }})\n"),
            10 => {
                let inner = self.function(&format!("s.step()\n{direct}s.step()\n"));
                self.function(&inner)
            }
            11 => self.function(&format!("defer {direct}s.step()\n")),
            _ => direct,
        }
    }

    fn block(&mut self, locks: [Lock; 3], depth: u32) -> String {
        let statements = (0..self.random.usize(1..3)).map(|_| self.statement(locks, depth));
        statements.collect()
    }

    fn statement(&mut self, locks: [Lock; 3], depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return "s.step()\n".into();
        };
        let (lock, flag) = (
            self.random.usize(..3),
            format!("s.flags[{}]", self.random.usize(..4)),
        );
        let is_shared = lock == 2
            && (locks[2] == Lock::ReadHeld || locks[2] == Lock::Free && self.random.bool());
        let held = if is_shared {
            Lock::ReadHeld
        } else {
            Lock::Held
        };
        let with = |state| std::array::from_fn(|at| if at == lock { state } else { locks[at] });
        let [take, give] = ["Lock", "Unlock"].map(|verb| self.operate(lock, is_shared, verb));
        match (locks[lock], self.random.usize(..8)) {
            (Lock::Free, 0..=1) => format!("{take}{}{give}", self.block(with(held), depth)),
            (Lock::Free, 2) if lock == 1 => {
                let body = self.block(with(held), depth);
                self.function(&format!(
                    "n := s.one\ns.m[n].Lock()\n{body}s.m[n].Unlock()\n"
                ))
            }
            (Lock::Free, 2..=3) => {
                let defer = match give.starts_with("s.") && self.random.bool() {
                    true => format!("defer {give}"),
                    false => format!("defer func() {{ {give} }}()\n"),
                };
                let body = format!("{take}{defer}{}", self.block(with(held), depth));
                self.function(&body)
            }
            (Lock::Free, 4) => format!(
                "if {flag} {{ {take} }}\n{}if {flag} {{ {give} }}\n",
                self.block(with(Lock::Unknown), depth)
            ),
            (Lock::Held | Lock::ReadHeld, 0..=2) => {
                format!("{give}{}{take}", self.block(with(Lock::Free), depth))
            }
            (Lock::Held | Lock::ReadHeld, 3) => format!(
                "if {flag} {{ {give} }}\n{}if {flag} {{ {take} }}\n",
                self.block(with(Lock::Unknown), depth)
            ),
            (_, 5) => format!(
                "if {flag} {{\n{}}} else {{\n{}}}\n",
                self.block(locks, depth),
                self.block(locks, depth)
            ),
            (_, 6) => format!(
                "for i := 0; i < 2; i++ {{\n{}}}\n",
                self.block(locks, depth)
            ),
            _ => {
                let body = self.block(locks, depth);
                self.function(&body)
            }
        }
    }

    /// The even subjects are plain, and the odd ones devious.
    fn program(seed: u64) -> String {
        let mut it = Self {
            random: Rng::with_seed(seed),
            is_devious: false,
            functions: "package main\n".into(),
            count: 0,
        };
        for n in 0..SUBJECTS {
            it.is_devious = n % 2 == 1;
            let body = it.block([Lock::Free; 3], 3);
            writeln!(it.functions, "func subject{n}(s *state) {{\n{body}}}").unwrap();
            for lock in 0..3 {
                writeln!(
                    it.functions,
                    "func subject{n}_{lock}(l lock) {{ l.Lock() }}"
                )
                .unwrap();
            }
            let waiters = format!("[3]func(lock){{subject{n}_0, subject{n}_1, subject{n}_2}}");
            writeln!(it.functions, "func init() {{ subjects = append(subjects, subject{{\"subject{n}\", subject{n}, {waiters}}}) }}").unwrap();
        }
        it.functions
    }
}

/// The generated function at the root of a group's stack, such as `subject7` or `subject7_2`.
fn name(group: &Value) -> Option<&str> {
    let mut frames = group["stack"].as_array()?.iter();
    let name = frames.find_map(|frame| {
        frame["function"]
            .as_str()
            .filter(|name| name.starts_with("main.subject") && !name[5..].contains('.'))
    });
    name?.strip_prefix("main.")
}

fn check(version: &str, seed: u64) {
    let (go, dir) = (
        need!(Toolchain::version(version)),
        tempfile::tempdir().unwrap(),
    );
    for file in ["go.mod", "main.go"] {
        std::fs::copy(
            testkit::root().join("subjects/go/holders").join(file),
            dir.path().join(file),
        )
        .unwrap();
    }
    std::fs::write(dir.path().join("subjects.go"), Generator::program(seed)).unwrap();
    testkit::output(
        go.command()
            .current_dir(&dir)
            .args(["build", "-ldflags=-s -w"]),
    );
    let (mut wrong, mut plain, mut named, mut proven) = (Vec::new(), 0, 0, 0);
    for run in 0..RUNS {
        let subject = Child::spawn(Command::new(dir.path().join("holders")).arg(run.to_string()));
        let (truth, _ready) = (subject.line(), subject.line());
        let dump = report(Command::new(AGENT).args(["goroutines", &subject.pid().to_string()]));
        let groups = dump["groups"].as_array().unwrap();
        for (group, waiter) in groups
            .iter()
            .filter_map(|group| Some((group, name(group)?)))
        {
            let Some((owner, _)) = waiter.split_once('_') else {
                continue;
            };
            let is_held = truth.split(' ').any(|held| held == waiter);
            let is_plain = is_held && owner.ends_with(['0', '2', '4', '6', '8']);
            plain += usize::from(is_plain);
            for holder in group["held_up_by"].as_array().unwrap() {
                let found = groups
                    .iter()
                    .find(|it| it["first_id"] == holder["first_id"]);
                let (is_right, is_proven) = (
                    is_held && found.and_then(name) == Some(owner),
                    holder["certainty"] == "proven",
                );
                named += usize::from(is_plain && is_right);
                proven += usize::from(is_plain && is_right && is_proven);
                if is_proven && !is_right {
                    wrong.push(format!("run {run}, {waiter}: {holder}"));
                }
            }
        }
    }
    println!("of {plain} plain holders, {named} were named and {proven} proven");
    let are_found = 10 * named >= 9 * plain && 3 * proven >= plain && plain > 100;
    assert!(
        wrong.is_empty() && are_found,
        "{:?}\n{}",
        dir.keep(),
        wrong.join("\n")
    );
}

#[test]
fn on_an_old_go() {
    check(OLD, 1);
}

#[test]
fn on_a_middle_go() {
    check(MIDDLE, 2);
}

#[test]
fn on_the_newest_go() {
    check(NEWEST, 3);
}
