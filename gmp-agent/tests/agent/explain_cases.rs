//! Runs `explain` on scenarios, and holds it to their true causes.

use crate::programs::{AGENT, report};
use serde_json::Value;
use std::path::Path;
use std::process::Command;
use testkit::{Child, need};

/// A scenario, its one cause, and the code that the evidence must name. Both are empty if it is healthy.
pub type Case = (&'static str, &'static str, &'static str);

/// Whatever else the machine does is a real neighbour, so a window that it spoils is taken again.
const ATTEMPTS: usize = 3;

/// A scenario on two Ps, ahead of the machine's other work where that is allowed.
pub fn start(program: &Path, name: &str) -> Child {
    let priority = if need::root().is_ok() { "-15" } else { "0" };
    let mut command = Command::new("setsid");
    command
        .args(["nice", "-n", priority])
        .arg(program)
        .arg(name);
    let child = Child::ready(command.envs([("GOMAXPROCS", "2"), ("GMP_MAXPROCS", "2")]));
    // Where the kernel shares the CPUs between sessions first, it is the session's priority that counts.
    std::fs::write(format!("/proc/{}/autogroup", child.pid()), priority).ok();
    child
}

pub fn causes(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap();
    Vec::from_iter(
        findings
            .iter()
            .map(|found| found["cause"].as_str().unwrap()),
    )
}

/// Makes a module with a test of `check` for an old, a middle and the newest version of Go.
macro_rules! on_three_gos {
    ($name:ident, $check:expr) => {
        mod $name {
            use super::*;

            #[test]
            fn old() {
                $check(testkit::go::OLD);
            }

            #[test]
            fn middle() {
                $check(testkit::go::MIDDLE);
            }

            #[test]
            fn newest() {
                $check(testkit::go::NEWEST);
            }
        }
    };
}
pub(crate) use on_three_gos;

/// A program with scenarios, and how to explain them.
pub struct Trial<'a> {
    pub program: &'a Path,
    pub agent: fn() -> Command,
    pub seconds: u32,
}

impl<'a> Trial<'a> {
    pub fn of(program: &'a Path) -> Self {
        Self {
            program,
            agent: || Command::new(AGENT),
            seconds: 2,
        }
    }

    pub fn explain(&self, subject: &Child) -> Value {
        let (pid, seconds) = (subject.pid().to_string(), self.seconds.to_string());
        report((self.agent)().args(["explain", &pid, "--seconds", &seconds]))
    }

    /// For scenarios that need the CPUs to themselves.
    pub fn one_by_one(&self, cases: &[Case]) {
        cases.iter().for_each(|&case| self.check(case));
    }

    /// For scenarios that need little CPU. The window is longer, since the agents start together.
    pub fn side_by_side(&self, cases: &[Case]) {
        let longer = &Self {
            seconds: 5,
            ..*self
        };
        std::thread::scope(|scope| {
            for &case in cases {
                scope.spawn(move || longer.check(case));
            }
        });
    }

    fn check(&self, (name, cause, code): Case) {
        let attempt = |_| self.explain(&start(self.program, name));
        let is_undisturbed = |report: &Value| !causes(report).contains(&"cpu-starved");
        let report = (0..ATTEMPTS).map(attempt).find(is_undisturbed);
        let report = report.unwrap_or_else(|| panic!("{name} was starved of CPU every time"));
        assert_eq!(causes(&report).join(" "), cause, "{name}: {report}");
        for finding in report["findings"].as_array().unwrap() {
            let evidence = finding["evidence"].as_str().unwrap();
            assert!(
                evidence.contains(code),
                "{name} names no {code}: {evidence}"
            );
        }
    }
}
