//! A scheduler at one moment: its Ps, its Ms and its totals.

use crate::ids::GoroutineId;
use gmp_abi::{GStatus, MState, PStatus, Source};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A scheduler at about one moment. The process is not stopped, so the parts are microseconds apart.
#[derive(Clone, Debug)]
pub struct State {
    /// The length of the global run queue.
    pub global_runqueue: u32,
    /// Spinning Ms, as the scheduler counts them.
    pub spinning: u32,
    /// The Ps that a runtime has.
    pub ps: Vec<P>,
    /// The Ms whose threads have not ended, by id.
    pub ms: Vec<M>,
    /// The runtime's own numbers, since it started.
    pub totals: BTreeMap<Total, u64>,
    /// The counts of the runtime's own latency histogram, since it started.
    pub latency: Option<Vec<u64>>,
}

/// One P.
#[derive(Clone, Debug, Serialize)]
pub struct P {
    /// Its index.
    pub id: u32,
    /// What it does.
    pub status: PStatus,
    /// The id of the M that holds it.
    pub m: Option<u64>,
    /// The goroutines in its ring and its `runnext`.
    pub runqueue: u32,
    /// Whether one of them is in `runnext`.
    pub runnext: bool,
    /// Goroutines stolen from it.
    #[serde(skip)]
    pub stolen: Option<u64>,
}

/// One M.
#[derive(Clone, Debug, Serialize)]
pub struct M {
    /// Its id.
    pub id: u64,
    /// Its thread's id, in the process's own PID namespace.
    pub tid: u32,
    /// What it does.
    pub state: MState,
    /// The P that it holds.
    pub p: Option<u32>,
    /// The goroutine that it runs.
    pub g: Option<GoroutineId>,
    /// The word that names that goroutine's body.
    #[serde(skip)]
    pub g_start: Option<u64>,
    /// The goroutine that is locked to it.
    pub locked_g: Option<GoroutineId>,
    /// It is only kept for a thread that the runtime did not start, such as one of C's.
    #[serde(skip)]
    pub is_foreign: bool,
}

/// A number that a runtime keeps. All but `Goroutines` only grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
