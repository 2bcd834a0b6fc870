//! How often the kernel gives a CPU to some chosen threads.

use super::Process;
use std::collections::HashMap;

/// No more threads than this are read, so beyond it the total is too low.
const MOST: usize = 64;

/// Adds up the time slices of threads for as long as each is among the chosen.
#[derive(Default)]
pub struct TimesliceMeter {
    threads: HashMap<u32, u64>,
    total: u64,
}

impl TimesliceMeter {
    /// The total since the first call, unless the ids are those of another PID namespace.
    pub fn read(&mut self, process: &Process, tids: &[u32]) -> Option<u64> {
        let timeslices = |&tid: &u32| {
            let task = process.dir.task_from_tid(tid.cast_signed()).ok()?;
            Some((tid, task.schedstat().ok()?.pcount))
        };
        let now: HashMap<_, _> = tids.iter().take(MOST).filter_map(timeslices).collect();
        let gain = |(tid, &count): (_, &u64)| count.checked_sub(*self.threads.get(tid)?);
        self.total += now.iter().filter_map(gain).sum::<u64>();
        self.threads = now;
        (tids.is_empty() || !self.threads.is_empty()).then_some(self.total)
    }
}
