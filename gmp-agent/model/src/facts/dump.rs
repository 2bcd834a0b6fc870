//! A goroutine dump: what a walk of a process's goroutines found.

use super::{Motion, Object, Origin, Stack, Wait};
use crate::ids::{GoroutineId, Time};
use gmp_abi::{GStatus, WaitReason};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// Every goroutine of a process but the runtime's own. A clone is cheap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dump {
    /// The largest first.
    pub groups: Arc<[Group]>,
    /// When the walk began. Nothing here is older.
    pub started: Time,
}

/// Goroutines that are alike in all that a walk sees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    /// How many.
    pub count: u64,
    /// Never [`GStatus::Dead`].
    pub status: GStatus,
    /// Why they wait, if they do.
    pub reason: Option<WaitReason>,
    /// The same in the runtime's own words, such as `sync.RWMutex.RLock`.
    pub reason_name: Option<Arc<str>>,
    /// Each is locked to a thread.
    pub locked: bool,
    /// Their code.
    pub stack: Stack,
    /// The longest of their waits, where the runtime has an estimate. Go's comes from its collector,
    /// and is too long by up to the time between two collections.
    pub waited: Option<Duration>,
    /// The lowest of their ids.
    pub first_id: GoroutineId,
    /// What they wait on, where that can be told.
    pub wait: Option<Wait>,
    /// Whether they move, where an earlier walk saw them and the runtime counts their runs.
    pub motion: Option<Motion>,
    /// Since when at least half of a sample of them have not run, likewise.
    pub still_since: Option<Time>,
    /// The pprof labels of some of them, each set as `key=value, key=value`. Only a dump on demand has them.
    #[serde(default)]
    pub labels: Vec<Arc<str>>,
}

/// A goroutine on an M.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    /// Its id.
    pub id: GoroutineId,
    /// [`GStatus::Running`] or [`GStatus::Syscall`].
    pub status: GStatus,
    /// Where it began.
    pub origin: Origin,
}

impl Dump {
    /// How many goroutines there are.
    pub fn total(&self) -> u64 {
        self.count(|_| true)
    }

    /// How many wait for this reason.
    pub fn waiting_for(&self, reason: WaitReason) -> u64 {
        self.count(|group| group.reason == Some(reason))
    }

    /// How many are in the groups that `counts` chooses.
    pub fn count(&self, counts: impl Fn(&Group) -> bool) -> u64 {
        let groups = self.groups.iter().filter(|group| counts(group));
        groups.map(|group| group.count).sum()
    }
}

impl Group {
    /// What they wait on.
    pub fn object(&self) -> Option<&Object> {
        self.wait.as_ref().map(|wait| &wait.object)
    }
}
