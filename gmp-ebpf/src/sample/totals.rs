//! What the samples of one process add up to.

use super::BATCH;
use crate::counter::Counter;
use crate::histogram::{DEPTH, Histogram, TIME};

/// The totals of the whole scheduler. Sums over time are in nanoseconds, and wrap.
#[derive(Debug, Default)]
#[repr(C)]
pub struct SampleTotals {
    /// The number of P records at the last sample.
    pub p_count: Counter,
    /// The length of the global queue at the last sample.
    pub global_runqueue: Counter,
    /// Until when the last sample holds if no thread runs. 0 unless the scheduler was idle.
    pub idle_until: Counter,
    /// 1 if the process was suspended at the last sample.
    pub is_suspended: Counter,
    /// How long ago the Ps' earliest deadline had passed then. Its timer may have been stopped.
    pub overdue: Counter,
    /// The time that the samples stand for.
    pub nanos: Counter,
    /// The part of it in which the scheduler was not idle, or the process was suspended.
    pub active_nanos: Counter,
    /// The part in which the process was suspended.
    pub suspended_nanos: Counter,
    /// Ps in a time slice that was already known to be long, over time.
    pub long_slice_nanos: Counter,
    /// The global queue's length, over time.
    pub global_runqueue_nanos: Counter,
    /// Spinning Ms, over time.
    pub spinning_nanos: Counter,
    /// Time in which some goroutine was runnable.
    pub pressure_nanos: Counter,
    /// The share of the Ps that a stop of the world held, over time.
    pub stopped_nanos: Counter,
    /// Milliseconds, by the runnable goroutines to a P.
    pub depth: Histogram,
    /// Milliseconds, by how overdue the earliest timer was. The agent adds to this one.
    pub lateness: Histogram,
}

impl SampleTotals {
    /// Counts time in which the scheduler is known to have been idle.
    pub fn add_idle(&self, nanos: u64, millis: u64) {
        self.nanos.add(nanos);
        self.depth.record(&DEPTH, 0, millis);
        self.lateness.record(&TIME, 0, millis);
    }
}

/// What the samples of one P add up to.
#[derive(Debug, Default)]
#[repr(C)]
pub struct PTotals {
    /// The length of its queue at the last sample, plus one; or 0 if no runtime had this P.
    pub last: Counter,
    /// That length, over time.
    pub runqueue_nanos: Counter,
    /// Time for which an M held it.
    pub busy_nanos: Counter,
}

/// The totals of one batch of Ps.
pub type Page = [PTotals; BATCH];
