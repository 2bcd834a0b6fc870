//! The published part of an M, and the counters that each thread keeps.

use crate::{GStatus, Source};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// One M. A record outlives its thread, keeps its counters, and serves a later thread.
#[repr(C, align(128))]
pub struct MRecord {
    /// This record's own address, by which a reader tells `park` from any other futex word.
    pub this: AtomicU64,
    /// The address of the next older record, or 0.
    pub next: AtomicU64,
    /// The M's id.
    pub id: AtomicU64,
    /// The thread's id, in the process's own PID namespace.
    pub tid: AtomicU32,
    /// An [`crate::MState`].
    pub state: AtomicU32,
    /// The address of the [`crate::PRecord`] that this M holds, or 0.
    pub p: AtomicU64,
    /// The address of the [`crate::GRecord`] that this M runs, or 0.
    pub g: AtomicU64,
    /// The address of the [`crate::GRecord`] that is locked to this M, or 0.
    pub locked_g: AtomicU64,
    /// The futex word on which this M waits for work, or for its locked goroutine.
    pub park: AtomicU32,
    /// Written by this M's thread alone.
    pub counters: Counters,
}

/// Exact totals. The process's total is the sum over every M and [`crate::StatusBlock::foreign`].
#[repr(C)]
pub struct Counters {
    /// Calls of `casgstatus`, by the old and then the new status.
    pub transitions: [[AtomicU64; GStatus::ALL.len()]; GStatus::ALL.len()],
    /// Goroutines put on a P, by where they came from.
    pub schedules: [AtomicU64; Source::ALL.len()],
    /// Searches of the other Ps that took something. Each fires `steal` once.
    pub steals: AtomicU64,
    /// Searches of the other Ps that took nothing.
    pub failed_steals: AtomicU64,
    /// Ps given up or taken away while their goroutine kept its thread.
    pub handoffs: AtomicU64,
    /// Goroutines made to give way because their slice was spent.
    pub preemptions: AtomicU64,
    /// Nanoseconds that goroutines have waited for a `Mutex` or an `RwLock`.
    pub mutex_wait_ns: AtomicU64,
}
