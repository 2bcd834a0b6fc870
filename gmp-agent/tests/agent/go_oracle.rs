//! A running `subjects/go/oracle`, and the agent's view of it.

use crate::go_builds::Build;
use gmp_abi::{GStatus, PStatus};
use gmp_agent::collect::Subject;
use gmp_agent::host::executable::Resolver;
use gmp_model::facts::State;
use gmp_model::ids::Pid;
use serde_json::Value;
use std::process::Command;
use testkit::Child;
use testkit::need::Missing;

/// A stripped build, running with two Ps.
pub struct Oracle {
    pub child: Child,
    pub subject: Subject,
}

impl Oracle {
    pub fn start(build: &Build) -> Result<Self, Missing> {
        Self::start_with(build, |_| {})
    }

    pub fn start_with(build: &Build, adjust: impl FnOnce(&mut Command)) -> Result<Self, Missing> {
        let mut command = Command::new(build.stripped()?);
        adjust(command.env("GOMAXPROCS", "2"));
        let child = Child::ready(&mut command);
        let subject = Subject::open(Pid(child.pid() as i32), &Resolver::default()).unwrap();
        Ok(Self { child, subject })
    }

    /// Runs one of its commands.
    pub fn ask(&mut self, command: &str) -> Value {
        self.child.ask(command)
    }

    /// Waits until nothing runs or is about to.
    pub fn wait_until_parked(&self) {
        testkit::eventually("all goroutines are parked", || {
            let dump = self.subject.goroutines().unwrap();
            let active =
                [GStatus::Running, GStatus::Runnable].map(|s| dump.count(|g| g.status == s));
            let is_idle = self.state().ps.iter().all(|p| p.status == PStatus::Idle);
            (active == [0, 0] && is_idle).then_some(())
        });
    }

    pub fn state(&self) -> State {
        self.subject.state().unwrap()
    }
}

/// Waits until `read` gives two equal values, and shows the last two if it never does.
#[track_caller]
pub fn agree<T: PartialEq + std::fmt::Debug>(what: &str, mut read: impl FnMut() -> (T, T)) -> T {
    let mut attempts = 0;
    testkit::eventually(what, || {
        let (ours, theirs) = read();
        attempts += 1;
        if attempts == 400 {
            assert_eq!(ours, theirs, "{what}");
        }
        (ours == theirs).then_some(ours)
    })
}
