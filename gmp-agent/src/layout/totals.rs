//! The numbers that a runtime keeps for itself, each described as a sum of fields.

use super::Field;
use crate::ids::LinkAddress;
use gmp_abi::{GStatus, Source};

/// A number that a runtime keeps. All but `Goroutines` only grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Total {
    /// Live goroutines, as the runtime itself counts them.
    Goroutines,
    /// Goroutines ever started.
    GoroutinesCreated,
    /// Nanoseconds that goroutines have waited for locks.
    MutexWaitNanos,
    /// Nanoseconds for which the world has been stopped.
    StopTheWorldNanos,
    /// Goroutines made to give way.
    Preemptions,
    /// Calls from Go to C.
    CgoCalls,
    /// Changes of a G's status, from one to another.
    Transitions(GStatus, GStatus),
    /// Goroutines put on a P, by where they came from.
    Schedules(Source),
    /// Searches of the other Ps that took something.
    Steals,
    /// Searches of the other Ps that took nothing.
    FailedSteals,
    /// Ps that left an M whose goroutine went on.
    Handoffs,
}

/// `factor` times `field`, summed over the records of `scope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// Which records.
    pub scope: Scope,
    /// Which field of each.
    pub field: Field,
    /// What to multiply it by.
    pub factor: i64,
}

/// The records over which a [`Term`] is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The one that starts here.
    At(LinkAddress),
    /// Each scheduler.
    Schedulers,
    /// Each P.
    Ps,
    /// Each M.
    Ms,
}

/// A histogram of times that the runtime keeps: 8-byte counts, side by side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistogramLayout {
    /// The first count.
    pub counts: LinkAddress,
    /// In nanoseconds. Count `i` is of times from `edges[i]` up to `edges[i + 1]`.
    pub edges: Vec<u64>,
}
