//! A process's totals at one moment. Each counts from when the agent first saw the process.

use super::{CpuTime, Cpus, FutexKind, Histogram, KernelWait, Quota, Suspension, Total};
use crate::ids::Time;
use gmp_abi::MState;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A process now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// As of the last sample.
    pub sums: Sums,
    /// As of the last observation, which is made once a second.
    pub observed: Arc<Observation>,
    /// When that was made, or last found to hold still.
    pub observed_at: Time,
}

impl Reading {
    /// The time from runnable to running, from the probes or from the runtime's own histogram.
    pub fn latency(&self) -> Option<&Histogram> {
        let probed = self.sums.probes.as_ref().map(|probes| &probes.latency);
        probed.or(self.observed.latency.as_ref())
    }

    /// Goroutines in the run queues.
    pub fn runnable(&self) -> f64 {
        (self.sums.global_runqueue + self.sums.ps.iter().map(|p| p.runqueue).sum::<u64>()) as f64
    }

    /// The Ms in this state.
    pub fn threads(&self, state: MState) -> f64 {
        self.observed.threads[state as usize].into()
    }

    /// The Ms.
    pub fn all_threads(&self) -> f64 {
        self.observed.threads.iter().sum::<u32>().into()
    }

    /// Goroutines that neither wait for a P nor hold a thread in a call.
    pub fn parked(&self) -> Option<f64> {
        let active = self.runnable() + self.threads(MState::Syscall);
        Some((self.observed.goroutines? as f64 - active).max(0.0))
    }
}

impl Sums {
    /// Time for which Ms held the Ps, added up.
    pub fn busy_seconds(&self) -> f64 {
        self.ps.iter().map(|p| p.busy_seconds).sum()
    }
}

/// What the sampler, the probes and the futex program have summed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sums {
    /// The time that the samples stand for.
    pub seconds: f64,
    /// Each P.
    pub ps: Vec<PSums>,
    /// The length of the global queue.
    pub global_runqueue: u64,
    /// That length, over time.
    pub global_runqueue_seconds: f64,
    /// Spinning Ms, over time.
    pub spinning_seconds: f64,
    /// Time in which some goroutine was runnable and not running.
    pub pressure_seconds: f64,
    /// Stops of the world, where they are sampled because the runtime does not count them all.
    pub stopped_seconds: Option<f64>,
    /// Time for which a signal, a debugger or a freezer held the process.
    pub suspended_seconds: f64,
    /// Ps in a time slice that the runtime's monitor already knew to be long, over time.
    pub long_slice_seconds: Option<f64>,
    /// Milliseconds, by the runnable goroutines to a P, those in the global queue included.
    pub depth: Histogram,
    /// Milliseconds, by how overdue the earliest timer was.
    pub timer_lateness: Option<Histogram>,
    /// From the USDT probes.
    pub probes: Option<ProbeSums>,
    /// Finished futex waits, by [`FutexKind`].
    pub futex_waits: Option<[Histogram; FutexKind::ALL.len()]>,
}

/// One P.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PSums {
    /// Its id.
    pub id: u32,
    /// The length of its queue, `runnext` included.
    pub runqueue: u64,
    /// That length, over time.
    pub runqueue_seconds: f64,
    /// Time for which an M held it.
    pub busy_seconds: f64,
}

/// The distributions that only probes give.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProbeSums {
    /// From runnable to running.
    pub latency: Histogram,
    /// How long a goroutine ran at a stretch.
    pub run: Histogram,
    /// Goroutines taken in a steal.
    pub steal_size: Histogram,
}

/// What the runtime and the kernel keep for themselves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    /// The number of Ps.
    pub maxprocs: u32,
    /// Live goroutines.
    pub goroutines: Option<u64>,
    /// The runtime's counters.
    #[serde(with = "super::pairs")]
    pub totals: BTreeMap<Total, u64>,
    /// Goroutines stolen from each P, by its id.
    pub stolen: Vec<(u32, u64)>,
    /// Ms, by [`MState`].
    pub threads: [u32; MState::ALL.len()],
    /// Ms to which a goroutine is locked.
    pub locked_threads: u32,
    /// Times that the kernel gave one of those a CPU. Known only where futex waits are not.
    pub locked_timeslices: Option<u64>,
    /// The runtime's own histogram of the time from runnable to running, which has one wait in eight.
    pub latency: Option<Histogram>,
    /// Threads in a futex wait, by [`FutexKind`].
    pub futex_waiters: Option<[u64; FutexKind::ALL.len()]>,
    /// What holds the process, if it was suspended at the last sample.
    pub suspension: Option<Suspension>,
    /// CPU time.
    pub cpu: CpuTime,
    /// Waiting for a CPU.
    pub kernel_wait: Option<KernelWait>,
    /// The CPUs that it may use.
    pub cpus: Option<Cpus>,
    /// The cgroup's CPU quota.
    pub quota: Option<Quota>,
    /// Its open descriptors, and the most that it may have.
    pub descriptors: Option<[u64; 2]>,
}
