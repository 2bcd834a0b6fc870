//! What the kernel tells about a process's use of the CPUs, and what keeps it from them.

use crate::ids::{Pid, Time};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// CPU time, by mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuTime {
    /// In the program.
    pub user: Duration,
    /// In the kernel.
    pub system: Duration,
}

/// Waiting in the kernel's run queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelWait {
    /// How long, over all threads.
    pub time: Duration,
    /// How many times a thread got a CPU.
    pub timeslices: u64,
}

/// The CPUs that a process may use.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cpus {
    /// How many.
    pub count: u32,
    /// What they have not spent on any process since boot, and when that was read.
    pub unused: Option<(Unused, Time)>,
}

/// Seconds of CPU time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Unused {
    /// There was nothing to run.
    pub idle: f64,
    /// There was, and the hypervisor ran something else.
    pub stolen: f64,
}

/// The quota that binds a process: the one that last throttled it most, or else the tightest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    /// Its size, if the process's cgroup or any above it has one.
    pub cores: Option<f64>,
    /// The id of the cgroup that has it, which is its folder's inode number; else 0.
    pub cgroup: u64,
    /// That cgroup is above the process's own.
    pub is_inherited: bool,
    /// The periods in which that cgroup was runnable.
    pub periods: u64,
    /// The periods in which it ran out.
    pub throttled_periods: u64,
    /// How long any quota has throttled the process's cgroup, summed over the CPUs.
    pub throttled: Duration,
    /// The part of that which is due to quotas above the agent's cgroup namespace, if it is known.
    pub throttled_from_above: Option<Duration>,
}

/// What holds a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Suspension {
    /// `SIGSTOP`, or another signal of job control.
    Signal,
    /// The process with this id, which is 0 if it is outside the agent's PID namespace.
    Tracer(i32),
    /// The freezer of its cgroup, or of one above.
    Freezer,
}

/// Another process that had the CPUs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Neighbour {
    /// Its id.
    pub pid: Pid,
    /// Its unit, or else its program.
    pub name: String,
    /// The cores of them that it used.
    pub cores: f64,
}
