//! The numbers that the history keeps of each second, and how each comes from two readings.

use crate::facts::{FutexKind, Histogram, Window};
use gmp_abi::MState;
use serde::Serialize;

gmp_abi::codes! {
    /// A number that describes one second of a process.
    Figure {
        /// Live goroutines.
        Goroutines = "goroutines",
        /// The number of Ps.
        Maxprocs = "maxprocs",
        /// The mean number of Ps that an M held.
        BusyPs = "busy_ps",
        /// The mean length of the Ps' queues, added up.
        LocalQueues = "local_runqueues",
        /// The mean length of the global queue.
        GlobalQueue = "global_runqueue",
        /// The median time from runnable to running.
        LatencyP50 = "latency_p50",
        /// Its 99th percentile.
        LatencyP99 = "latency_p99",
        /// The 99th percentile of how overdue the earliest timer was.
        TimerLatenessP99 = "timer_lateness_p99",
        /// Ms that hold a P.
        ThreadsRunning = "threads_running",
        /// Ms that look for work.
        ThreadsSpinning = "threads_spinning",
        /// Ms in a blocking call.
        ThreadsSyscall = "threads_syscall",
        /// Ms that run without a P.
        ThreadsDetached = "threads_detached",
        /// Ms that do anything else.
        ThreadsOther = "threads_other",
        /// Ms with no work.
        ThreadsIdle = "threads_idle",
        /// The 99th percentile of the futex waits of Ms with no work.
        FutexIdleP99 = "futex_idle_p99",
        /// That of Ms which wait for their own goroutine.
        FutexLockedP99 = "futex_locked_p99",
        /// That of the futex waits on locks and the like.
        FutexOtherP99 = "futex_other_p99",
        /// CPU time used, in cores.
        Cpu = "cpu",
        /// The mean number of threads in the kernel's run queues.
        CpuWait = "cpu_wait",
        /// The share of the quota's periods in which it ran out.
        Throttled = "throttled",
        /// The mean number of goroutines that wait for locks.
        MutexWait = "mutex_wait",
        /// The share of the time for which the world was stopped.
        WorldStopped = "world_stopped",
    }
}

gmp_abi::serde_by_name!(Figure);

/// What a figure measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// A whole number.
    Count,
    /// A mean of whole numbers.
    Mean,
    /// Seconds. 0 where there was nothing to time.
    Seconds,
    /// From 0 to 1.
    Share,
}

impl Unit {
    /// How many steps of the history's resolution make one.
    pub(super) fn steps(self) -> f64 {
        match self {
            Self::Count => 1.0,
            Self::Mean => 100.0,
            Self::Seconds => 1e7,
            Self::Share => 1000.0,
        }
    }
}

impl Figure {
    /// The threads, by state.
    pub const THREADS: [Self; 6] = [
        Self::ThreadsRunning,
        Self::ThreadsSpinning,
        Self::ThreadsSyscall,
        Self::ThreadsDetached,
        Self::ThreadsOther,
        Self::ThreadsIdle,
    ];

    /// What it measures.
    pub fn unit(self) -> Unit {
        use Figure::*;
        match self {
            Goroutines | Maxprocs | ThreadsRunning | ThreadsSpinning | ThreadsSyscall
            | ThreadsDetached | ThreadsOther | ThreadsIdle => Unit::Count,
            BusyPs | LocalQueues | GlobalQueue | Cpu | CpuWait | MutexWait => Unit::Mean,
            LatencyP50 | LatencyP99 | TimerLatenessP99 | FutexIdleP99 | FutexLockedP99
            | FutexOtherP99 => Unit::Seconds,
            Throttled | WorldStopped => Unit::Share,
        }
    }

    /// Its value in `window`, if that can be known.
    pub(super) fn measure(self, window: Window) -> Option<f64> {
        let now = &window.to.observed;
        let threads = |state: MState| Some(window.to.threads(state));
        let futex = |kind| Some(quantile(&window.futex_waits(kind)?, 0.99));
        let latency = |q| {
            let is_new = window.to.sums.probes.is_some() || window.observed_seconds() > 0.0;
            let waits = window.histogram(|reading| reading.latency().filter(|_| is_new))?;
            Some(quantile(&waits, q))
        };
        match self {
            Self::Goroutines => now.goroutines.map(|count| count as f64),
            Self::Maxprocs => Some(now.maxprocs.into()),
            Self::BusyPs => Some(super::cell::means(window)?.map(|p| p.busy).sum()),
            Self::LocalQueues => Some(super::cell::means(window)?.map(|p| p.queue).sum()),
            Self::GlobalQueue => window.mean(|sums| Some(sums.global_runqueue_seconds)),
            Self::LatencyP50 => latency(0.5),
            Self::LatencyP99 => latency(0.99),
            Self::TimerLatenessP99 => {
                let lateness = window.histogram(|reading| reading.sums.timer_lateness.as_ref())?;
                // The lowest bucket is of the samples in which no timer was due.
                Some(quantile(&lateness, 0.99)).map(|p99| if p99 < 1.1e-6 { 0.0 } else { p99 })
            }
            Self::ThreadsRunning => threads(MState::Running),
            Self::ThreadsSpinning => threads(MState::Spinning),
            Self::ThreadsSyscall => threads(MState::Syscall),
            Self::ThreadsDetached => threads(MState::Detached),
            Self::ThreadsOther => threads(MState::Other),
            Self::ThreadsIdle => threads(MState::Idle),
            Self::FutexIdleP99 => futex(FutexKind::Idle),
            Self::FutexLockedP99 => futex(FutexKind::Locked),
            Self::FutexOtherP99 => futex(FutexKind::Other),
            Self::Cpu => window.cpu(),
            Self::CpuWait => window.cpu_wait(),
            Self::Throttled => window.throttled_share(),
            Self::MutexWait => window.lock_wait(),
            Self::WorldStopped => window.stopped_share(window.mean(|sums| sums.stopped_seconds)),
        }
    }
}

fn quantile(times: &Histogram, q: f64) -> f64 {
    times.quantile(q).unwrap_or(0.0)
}
