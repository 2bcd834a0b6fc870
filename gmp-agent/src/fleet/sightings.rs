//! Counts starts without the kernel's reports, from the processes that discovery comes upon.

use super::Shared;
use super::starts::Identity;
use crate::host::executable::FileId;
use crate::host::process;
use gmp_model::ids::Pid;
use parking_lot::Mutex;
use procfs::process::{Stat, StatFlags};
use std::collections::HashMap;
use std::fs::Metadata;
use std::time::Instant;

/// What each process ran when it was last seen.
pub(super) struct Sightings {
    since: Instant,
    /// With the time at which the process started.
    seen: Mutex<HashMap<Pid, (u64, FileId)>>,
}

impl Default for Sightings {
    fn default() -> Self {
        Self {
            since: Instant::now(),
            seen: Mutex::default(),
        }
    }
}

impl Sightings {
    /// Counts a start if the process is new, or runs another executable than it did.
    pub(super) fn note(&self, shared: &Shared, stat: &Stat, file: &Metadata) {
        let (pid, now) = (Pid(stat.pid), (stat.starttime, FileId::from(file)));
        let is_new = match self.seen.lock().insert(pid, now) {
            // A change of the file's mode or links is no exec.
            Some((started, was)) => started != now.0 || !was.is_same_file(now.1),
            None => process::age(stat) < self.since.elapsed(),
        };
        // Between a fork and its exec, a child runs its parent's executable.
        if is_new
            && stat.flags & StatFlags::PF_FORKNOEXEC.bits() == 0
            && let Some(Identity::Scheduler(started)) = Identity::of(pid, file.len())
        {
            shared.count_starts(&started, 1);
        }
    }

    /// Forgets all but `pids`, which ascend.
    pub(super) fn keep(&self, pids: &[Pid]) {
        (self.seen.lock()).retain(|pid, _| pids.binary_search(pid).is_ok());
    }
}
