//! The process's totals, for the program itself.

use super::BLOCK;
use crate::sched::SharedM;
use gmp_abi::GStatus;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Exact totals over every runtime that this process has had. None ever falls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Goroutines started.
    pub spawns: u64,
    /// Changes of a goroutine's status: the firings of `gmp:casgstatus`.
    pub transitions: u64,
    /// Goroutines put on a P: the firings of `gmp:schedule`.
    pub schedules: u64,
    /// Searches of the other Ps that took something: the firings of `gmp:steal`.
    pub steals: u64,
    /// Searches of the other Ps that took nothing.
    pub failed_steals: u64,
    /// Ps given up or taken while their goroutine kept its thread: the firings of `gmp:handoff`.
    pub handoffs: u64,
    /// Goroutines made to yield because their slice was spent.
    pub preemptions: u64,
    /// Nanoseconds that goroutines have waited for a `Mutex` or an `RwLock`.
    pub mutex_wait_ns: u64,
}

/// Reads the process's totals. It works on any thread, and after a runtime has ended.
pub fn stats() -> Stats {
    let sum = |words: &[AtomicU64]| words.iter().map(|word| word.load(Relaxed)).sum::<u64>();
    let mut stats = Stats::default();
    for counters in SharedM::all()
        .map(|m| &m.record.counters)
        .chain([&BLOCK.foreign])
    {
        stats.spawns += sum(&counters.transitions[GStatus::Dead as usize]);
        stats.transitions += sum(counters.transitions.as_flattened());
        stats.schedules += sum(&counters.schedules);
        stats.steals += counters.steals.load(Relaxed);
        stats.failed_steals += counters.failed_steals.load(Relaxed);
        stats.handoffs += counters.handoffs.load(Relaxed);
        stats.preemptions += counters.preemptions.load(Relaxed);
        stats.mutex_wait_ns += counters.mutex_wait_ns.load(Relaxed);
    }
    stats
}
