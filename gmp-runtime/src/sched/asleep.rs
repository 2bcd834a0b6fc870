//! Proving that no goroutine will ever run again.
//!
//! Any thread may hold a waker, so the process must have no thread but this runtime's. While the
//! idle lock is held, an M that sleeps can do nothing. If all of them sleep and no other thread
//! exists, nothing changes any more, and what is read afterwards is the whole truth.

use super::trace::describe_g;
use super::{Scheduler, SharedM};
use crate::atomic::Ordering::Relaxed;
use crate::clock::NEVER;
use gmp_abi::GStatus;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The runtime's threads that are not Ms: sysmon and the run thread.
const OTHER_THREADS: usize = 2;

impl Scheduler {
    /// Whether every goroutine waits, and nothing is left that could wake one. The run thread calls
    /// this.
    pub(crate) fn is_asleep_for_good(&self) -> bool {
        let idle = self.lock_idle();
        let awaits_its_goroutine =
            |m: &&&SharedM| m.record.locked_g.load(Relaxed) != 0 && m.goroutine().is_none();
        let locked = || idle.members.iter().filter(awaits_its_goroutine).count();
        idle.ps.len() == self.maxprocs()
            && idle.ms.len() + locked() == idle.threads
            && threads_of_process() == Some(idle.threads + OTHER_THREADS)
            && !self.poller.has_sockets()
            && self.ps().all(|p| p.timers.next() == NEVER)
            && self.live_gs().all(|g| g.state().is(GStatus::Waiting))
    }

    /// A line for each group of goroutines that are alike, the largest first.
    pub(crate) fn list_goroutines(&self) -> String {
        let mut groups = BTreeMap::<String, usize>::new();
        for g in self.live_gs() {
            *groups.entry(describe_g(g).to_string()).or_default() += 1;
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|&(_, count)| Reverse(count));
        let mut text = String::new();
        for (group, count) in groups {
            write!(text, "\n  {count} x {group}").expect("a string has room");
        }
        text
    }
}

/// The folder has a link for each thread, besides the two that any folder has.
fn threads_of_process() -> Option<usize> {
    (rustix::fs::stat(c"/proc/self/task").ok()?.st_nlink as usize).checked_sub(2)
}
