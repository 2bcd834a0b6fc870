//! The status block: one to a process, shared by every runtime in it.

use crate::{Counters, LocationLayout, MAX_PS, MAX_SCHEDULERS};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The root of all that the process publishes. It is all zero until a runtime starts.
///
/// A runtime claims the lowest free records and gives them back when it ends. A P's index in
/// `ps` is its id in every probe and report.
#[repr(C)]
pub struct StatusBlock {
    /// How many of `schedulers` have ever been claimed.
    pub scheduler_count: AtomicU32,
    /// How many of `ps` have ever been claimed.
    pub p_count: AtomicU32,
    /// The address of the newest [`crate::MRecord`], or 0.
    pub all_ms: AtomicU64,
    /// The address of the newest [`crate::SlabRecord`], or 0.
    pub all_slabs: AtomicU64,
    /// How to read the sites in a [`crate::GRecord`].
    pub location: LocationLayout,
    /// The events of threads that are no M.
    pub foreign: Counters,
    /// The futex words on which each runtime's threads other than Ms sleep: sysmon and the like.
    pub housekeeping: [[AtomicU32; 4]; MAX_SCHEDULERS],
    /// One record to a runtime.
    pub schedulers: [SchedulerRecord; MAX_SCHEDULERS],
    /// One record to a P.
    pub ps: [PRecord; MAX_PS],
}

/// The global state of one runtime. Its gauges are 0 while no runtime has it.
#[repr(C, align(128))]
pub struct SchedulerRecord {
    /// The length of the global run queue.
    pub global_runqueue: AtomicU32,
    /// Ms that hold a P and look for work.
    pub spinning: AtomicU32,
    /// Ps on the idle list.
    pub idle_ps: AtomicU32,
    /// 1 while a runtime has this record.
    pub claimed: AtomicU32,
    /// Nanoseconds for which the world has been stopped.
    pub stop_the_world_ns: AtomicU64,
}

/// The published part of a P, on cache lines of its own.
#[repr(C, align(128))]
pub struct PRecord {
    /// A [`crate::PStatus`].
    pub status: AtomicU32,
    /// The ring holds `tail - head` goroutines, with wrapping.
    pub head: AtomicU32,
    /// See `head`.
    pub tail: AtomicU32,
    /// The index of this P's runtime in [`StatusBlock::schedulers`].
    pub scheduler: AtomicU32,
    /// Not 0 when a goroutine waits to run next.
    pub runnext: AtomicU64,
    /// The address of the [`crate::MRecord`] that holds this P, or 0.
    pub m: AtomicU64,
    /// When the earliest timer is due, in nanoseconds of `CLOCK_MONOTONIC`, or 0 for none.
    pub next_timer: AtomicU64,
    /// Goroutines that other Ps have stolen from this one.
    pub stolen: AtomicU64,
}

impl StatusBlock {
    /// The block of a process in which no runtime has started.
    pub const fn zeroed() -> Self {
        // SAFETY: every field is made of atomic integers, for which zero is a value.
        unsafe { core::mem::zeroed() }
    }
}
