//! A PID namespace of a test's own, in which an agent may watch every process.

use crate::need::{self, Missing};
use crate::{Child, eventually};
use rustix::process::{Pid, Signal};
use std::ffi::OsStr;
use std::process::Command;

/// A PID namespace and a mount namespace with its `/proc`. Dropping it kills all that is inside.
pub struct Namespace {
    unshare: Child,
}

/// A process in a [`Namespace`].
pub struct Resident {
    /// The `nsenter` that started it, whose input and output it has.
    pub child: Child,
    /// Its id outside.
    pub outer_pid: u32,
    /// Its id inside.
    pub pid: u32,
}

impl Namespace {
    /// Makes one, whose first process does nothing.
    pub fn new() -> Result<Self, Missing> {
        need::root()?;
        let mut unshare = Command::new(need::program("unshare", "util-linux")?);
        unshare.args([
            "--pid",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            "echo ready; read _",
        ]);
        let unshare = Child::ready(&mut unshare);
        Ok(Self { unshare })
    }

    /// `program`, to be run inside.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut nsenter = Command::new("nsenter");
        let first = self.unshare.forked().to_string();
        nsenter
            .args(["--pid", "--mount", "--target", &first])
            .arg(program);
        nsenter
    }

    /// Runs a shell script inside, and returns what it printed.
    pub fn run(&self, script: &str) -> String {
        crate::output(self.command("sh").args(["-ec", script]))
    }
}

impl From<Child> for Resident {
    /// The process that `child`, which runs a [`Namespace::command`], has started.
    fn from(child: Child) -> Self {
        let outer_pid = child.forked();
        let ids = crate::usage::status(outer_pid).nspid.unwrap_or_default();
        Self {
            child,
            outer_pid,
            pid: ids.last().expect("its status has its ids").cast_unsigned(),
        }
    }
}

impl Resident {
    /// Kills it, and waits until its id is free.
    pub fn kill(mut self) {
        let pid = Pid::from_raw(self.outer_pid.cast_signed()).expect("it is not 0");
        rustix::process::kill_process(pid, Signal::KILL).expect("it lives");
        self.child.wait();
    }
}

impl Child {
    /// The id of the one process that this child has started.
    pub fn forked(&self) -> u32 {
        let children = format!("/proc/{0}/task/{0}/children", self.pid());
        eventually("the child forks", || {
            std::fs::read_to_string(&children).ok()?.trim().parse().ok()
        })
    }
}
