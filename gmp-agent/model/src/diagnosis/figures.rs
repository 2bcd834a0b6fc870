//! What a window of readings comes to: all that the rules may look at.

use super::waits::SiteKey;
use super::{Trend, WaitTime};
use crate::facts::Suspension;
use crate::words::{count, number, time};
use serde::{Deserialize, Serialize};

/// One process over one window. Rates are per second, levels are means, and times are in seconds.
/// `None` means that it cannot be known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    /// The window's length.
    pub seconds: f64,

    /// Ps.
    pub ps: f64,
    /// Ps that an M held.
    pub busy_ps: f64,
    /// Goroutines in the run queues, for each P.
    pub depth: f64,
    /// The share of the time in which that was over 2.
    pub queued_share: f64,
    /// Goroutines in the run queues.
    pub runnable: Option<Trend>,
    /// Goroutines put on a P.
    pub schedules: Option<f64>,
    /// The time from runnable to running, at the median.
    pub latency_p50: Option<f64>,
    /// The same at the 99th percentile.
    pub latency_p99: Option<f64>,
    /// The share of the queues that waits of up to 17 ms cannot account for.
    pub long_wait_share: Option<f64>,
    /// The share of the time in which a timer was more than 4 ms overdue.
    pub late_share: Option<f64>,
    /// How overdue the earliest timer was, at the 99th percentile.
    pub lateness_p99: Option<f64>,
    /// Goroutines made to give way. In Go that includes those that the collector interrupts.
    pub preemptions: Option<f64>,
    /// Ps in a time slice that the runtime's monitor already knew to be long.
    pub long_slices: Option<f64>,
    /// The share of the time for which the world was stopped.
    pub stopped_share: Option<f64>,

    /// Goroutines started.
    pub created: Option<f64>,
    /// Parked goroutines.
    pub parked: Option<Trend>,
    /// Their least number in each of the last minutes, while that is higher than it has ever been.
    pub parked_floor: Option<Trend>,
    /// Those at the one site that gained most.
    pub parked_at_site: Option<Trend>,
    /// Which site that is.
    #[serde(skip)]
    pub(crate) site: Option<SiteKey>,
    /// Those that seem to be clients, or to wait for a backend: their gain over the window.
    #[serde(default)]
    pub clients_gained: f64,
    /// Those at the site that gained most, of the sites where growth need not be a leak.
    pub growth: Option<Trend>,
    #[serde(skip)]
    pub(crate) growth_site: Option<SiteKey>,
    /// Those that have long been sending on channels of their own, which nobody else can reach.
    pub stuck_senders: Option<Stuck>,
    /// Those whose waits cannot end. `None` if nothing is known of what they wait on.
    pub deadlocked: Option<Stuck>,
    /// All of those send on a channel that has lost its receiver.
    #[serde(default)]
    pub deadlock_is_of_senders: bool,
    /// Those that wait for one lock, and have not moved.
    pub stuck_on_lock: Option<Stuck>,
    /// The longest standing queue for a channel, a semaphore or a pool.
    pub queue: Option<Queue>,
    /// The most descriptors that it had open.
    pub descriptors: Option<f64>,
    /// The most that it may.
    pub descriptor_limit: Option<f64>,
    /// Connections that stood waiting for it to accept them.
    pub unaccepted: Option<f64>,
    /// The length of the waits for locks that ended, which is the mean number of waiters.
    pub lock_wait: Option<f64>,
    /// The same in the median step of the window.
    pub typical_lock_wait: Option<f64>,
    /// Goroutines seen waiting for a lock, at the median.
    pub on_locks: Option<f64>,
    /// Goroutines seen waiting on a socket, at the median.
    pub on_sockets: Option<f64>,

    /// Ms.
    pub threads: Option<Trend>,
    /// The most that were seen in a blocking call at once.
    pub syscall_threads: f64,
    /// Those that ran a goroutine without a P.
    pub detached_threads: f64,
    /// Those that looked for work.
    pub spinning_threads: f64,
    /// Those to which a goroutine was locked, at the end.
    pub locked_threads: f64,
    /// Times that an M with no work was woken.
    pub idle_wakeups: Option<f64>,
    /// Times that an M was woken to run its locked goroutine.
    pub locked_wakeups: Option<f64>,

    /// The share of the time for which a signal, a debugger or a freezer held the process.
    pub suspended_share: f64,
    /// Which of them last did.
    pub suspension: Option<Suspension>,
    /// Cores used.
    pub cpu: f64,
    /// Those of them used in the kernel.
    pub system_cpu: f64,
    /// Threads in the kernel's run queue.
    pub cpu_wait: Option<f64>,
    /// Times that the kernel gave a thread a CPU.
    pub timeslices: Option<f64>,
    /// The CPUs that it may use.
    pub cpus: Option<f64>,
    /// Those of them that were idle.
    pub idle_cpus: Option<f64>,
    /// Those of them that the hypervisor kept.
    pub stolen_cpus: Option<f64>,
    /// The quota that binds it, in cores, if it has one.
    pub quota: Option<f64>,
    /// That quota belongs to a cgroup above its own.
    pub quota_is_inherited: bool,
    /// The share of the quota's periods in which it ran out; 0 without a quota.
    pub throttled_share: Option<f64>,
    /// CPUs on which the cgroup stood throttled.
    pub throttled_cpus: Option<f64>,
    /// The part of that which is due to quotas that the agent cannot see.
    pub throttled_from_above: Option<f64>,
}

/// Goroutines that do not move.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stuck {
    /// How many.
    pub goroutines: f64,
    /// For how long they have been seen so.
    pub seconds: f64,
    /// Why they are stuck is proven.
    pub is_proven: bool,
}

/// A queue that never drains.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Queue {
    /// The goroutines in it: at least so many in three readings of four.
    pub goroutines: f64,
    /// How long each waits.
    pub wait: Option<WaitTime>,
    /// Those that it waits for are themselves waiting for a lock, or for ever.
    pub is_behind_lock: bool,
    #[serde(skip)]
    pub(super) address: u64,
}

impl Figures {
    /// The main ones, in a sentence.
    pub fn summary(&self) -> String {
        let latency = self
            .latency_p99
            .map(|p99| format!(", latency {} at p99", time(p99)));
        format!(
            "{} of {} busy, {} queued for each{}; {} used.",
            number(self.busy_ps),
            count(self.ps, "P"),
            number(self.depth),
            latency.unwrap_or_default(),
            count(self.cpu, "core"),
        )
    }

    /// Threads that ran or were ready to.
    pub(super) fn cpu_demand(&self) -> f64 {
        self.cpu + self.cpu_wait.unwrap_or(0.0)
    }

    /// The share of the Ps' time that went to runs which ended in a preemption, at most. A runtime
    /// takes up to 20 ms to notice a long run, and knows of it for at least the last 40% of that.
    pub(super) fn preempted_share(&self) -> f64 {
        let by_count = self.preemptions.unwrap_or(0.0) * 0.02;
        let by_samples = self.long_slices.map_or(f64::INFINITY, |seen| seen / 0.4);
        (by_count.min(by_samples) / self.ps).min(1.0)
    }

    /// Runs that were cut short for their length, which is at least 10 ms.
    pub(super) fn long_runs(&self) -> f64 {
        let at_most = self.preempted_share() * self.ps / 0.01;
        self.preemptions.unwrap_or(0.0).min(at_most)
    }
}
