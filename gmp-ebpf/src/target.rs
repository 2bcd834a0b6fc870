//! All that the maps hold for one watched process.
//!
//! The agent maps these arrays into its own memory, so it sets up a target and reads its totals
//! without a system call. The plans are written once, before the programs can find the target.

use crate::counter::Counter;
use crate::futex::{FutexKind, FutexPlan, Timed, WaitSampler};
use crate::histogram::Histogram;
use crate::sample::{Request, SamplePlan, SampleTotals};
use crate::task::Identity;

/// One watched process.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Target {
    /// Set at each context switch of the process. The agent clears it.
    pub has_run: Counter,
    /// Which of its futex waits are timed.
    pub wait_sampler: WaitSampler,
    /// No other target has had this number.
    pub serial: u64,
    /// The process and program that the plans describe.
    pub identity: Identity,
    /// Where its scheduler lies.
    pub sample_plan: SamplePlan,
    /// Where its futexes lie.
    pub futex_plan: FutexPlan,
    /// The step that the sampler is to take next.
    pub request: Request,
    /// From the sampler.
    pub sampled: SampleTotals,
    /// From the probes.
    pub probed: ProbeTotals,
    /// The futex waits that are being timed.
    pub timed: Timed,
    /// Finished futex waits in nanoseconds, by [`FutexKind`].
    pub futex_waits: [Histogram; FutexKind::ALL.len()],
}

/// What the sampled probes have reported, weighted.
#[derive(Debug, Default)]
#[repr(C)]
pub struct ProbeTotals {
    /// From runnable to running, in nanoseconds.
    pub latency: Histogram,
    /// The length of a run, in nanoseconds.
    pub run: Histogram,
    /// Goroutines taken in a steal.
    pub steal_size: Histogram,
}

gmp_abi::codes! {
    /// What ran a program on a watched process's time.
    Hit {
        /// `gmp:casgstatus_sampled`.
        Casgstatus = "casgstatus_sampled",
        /// `gmp:schedule_sampled`.
        Schedule = "schedule_sampled",
        /// `gmp:steal_sampled`.
        Steal = "steal_sampled",
        /// One of its threads left or reached a CPU.
        Switch = "sched_switch",
        /// A futex wait was timed.
        Futex = "futex_wait",
    }
}
