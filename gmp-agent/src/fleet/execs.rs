//! Counts starts from the kernel's reports of execs, however short the processes' lives.
//!
//! A report names its origin by digests. The first process of an origin that is caught alive gives
//! the names, for the starts before it and after it. An executable that has no scheduler is not
//! reported again.

use super::starts::{Identity, Started};
use super::{Shared, Worker};
use crate::host::cpu_budget::CpuBudget;
use crate::host::kernel;
use crate::host::kernel::ExecReports;
use gmp_ebpf::exec::{Exec, Origin};
use gmp_model::ids::Pid;
use indexmap::IndexMap;
use parking_lot::Mutex;
use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Past this, the duty reads the reports in batches.
const BUDGET: CpuBudget = CpuBudget(2000);

/// It may save up its share for this long.
const SAVED_FOR: Duration = Duration::from_secs(100);

/// The longest wait for a report, and the longest pause between batches.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The most live processes that are looked at for one batch.
const MAX_LOOKS: usize = 16;

/// Past this many origins, all are forgotten and found again.
const MAX_ORIGINS: usize = 4096;

/// The kernel's reports, and what is known of their origins. No lock is held during a job.
pub(super) struct Execs {
    reports: Mutex<ExecReports>,
    origins: Mutex<HashMap<Origin, Known>>,
    /// Until when the CPU time so far has used up the share.
    spent_until: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Known {
    started: Option<Started>,
    uncounted: u64,
}

impl Execs {
    pub(super) fn load() -> Result<Self, kernel::Error> {
        Ok(Self {
            reports: Mutex::new(ExecReports::load()?),
            origins: Mutex::default(),
            spent_until: Mutex::default(),
        })
    }

    /// Waits for reports, and counts them.
    pub(super) fn round(&self, shared: &Shared, worker: &Worker) -> Duration {
        let start = Instant::now();
        let ((), paid_after) = BUDGET.spend(|| self.count(shared, worker));
        start.elapsed() + self.pause(paid_after)
    }

    fn count(&self, shared: &Shared, worker: &Worker) {
        let batch = self.reports.lock().take(LONGEST_PAUSE);
        let latest = self.note(batch);
        let looks = Cell::new(0);
        let job = |exec: &Exec| {
            let has_looked = looks.get() < MAX_LOOKS && self.look(exec);
            looks.set(looks.get() + usize::from(has_looked));
            if let Some(known) = self.origins.lock().get_mut(&exec.origin)
                && let Some(started) = &known.started
            {
                shared.count_starts(started, std::mem::take(&mut known.uncounted));
            }
        };
        worker.for_each(latest.into_iter(), job, |exec, _| self.ignore(exec.origin));
    }

    /// Returns the latest exec of each origin, the newest first.
    fn note(&self, batch: Vec<Exec>) -> Vec<Exec> {
        let (mut origins, mut latest) = (self.origins.lock(), IndexMap::new());
        if origins.len() > MAX_ORIGINS {
            origins.clear();
        }
        for exec in batch.into_iter().rev() {
            origins.entry(exec.origin).or_default().uncounted += 1;
            latest.entry(exec.origin).or_insert(exec);
        }
        latest.into_values().collect()
    }

    /// Finds the names of an origin, if they are needed. Returns whether the process was read.
    fn look(&self, &Exec { origin, size, pid }: &Exec) -> bool {
        // Where units have cgroups of version 1 alone, they are all at the root of the unified tree.
        let is_named = |known: &Known| known.started.is_some() && origin.cgroup != 0;
        if self.origins.lock().get(&origin).is_some_and(is_named) {
            return false;
        }
        match Identity::of(Pid(pid as i32), size) {
            Some(Identity::Scheduler(started)) => {
                self.origins.lock().entry(origin).or_default().started = Some(started);
            }
            Some(Identity::Foreign) => self.ignore(origin),
            None => return false,
        }
        true
    }

    /// A replaced thread may come here late, and the thread on duty holds the reports as it waits.
    fn ignore(&self, origin: Origin) {
        self.origins.lock().remove(&origin);
        if let Some(mut reports) = self.reports.try_lock() {
            reports.ignore(origin.executable);
        }
    }

    fn pause(&self, paid_after: Duration) -> Duration {
        // Shifted by `SAVED_FOR`, since an `Instant` cannot be from before the boot.
        let (mut spent_until, now) = (self.spent_until.lock(), Instant::now());
        let until = spent_until.map_or(now, |until| until.max(now)) + paid_after;
        let until = spent_until.insert(until.min(now + SAVED_FOR + LONGEST_PAUSE));
        *until - (now + SAVED_FOR)
    }
}
