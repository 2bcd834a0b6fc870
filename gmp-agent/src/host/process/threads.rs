//! The time that a process's threads have waited for a CPU.

use super::Process;
use foldhash::HashMap;
use gmp_model::facts::KernelWait;
use rustix::fs::{Dir, Mode, OFlags};
use std::fs::File;
use std::time::{Duration, Instant};

/// A thread that is missing from this many listings running has ended.
const LISTINGS_MISSED: u8 = 3;

/// Adds up the kernel's figures for each thread, so that the total does not fall when one ends.
///
/// A listing of the threads can stop early, when the one that it has reached ends. So a thread that
/// is missing may come back, and one that is seen for the first time may be old.
#[derive(Default)]
pub struct KernelWaitMeter {
    /// Each with the number of listings since it was seen.
    threads: HashMap<u32, (KernelWait, u8)>,
    listed: Option<Instant>,
    total: KernelWait,
}

impl KernelWaitMeter {
    /// [`Self::follow`]s the figures in `/proc`.
    pub fn read(&mut self, process: &Process) -> Option<KernelWait> {
        let tasks = process.dir.open_relative("task").ok()?;
        let entries = Dir::read_from(&tasks).ok()?.flatten();
        let threads = entries.filter_map(|entry| {
            let tid: u32 = entry.file_name().to_str().ok()?.parse().ok()?;
            let age = move || {
                let task = process.dir.task_from_tid(tid.cast_signed()).ok()?;
                // The start is rounded down to a tick.
                Some(super::age(&task.stat().ok()?).saturating_sub(super::ticks(1)))
            };
            Some((tid, thread(&tasks, tid)?, age))
        });
        self.follow(threads)
    }

    /// The total since the first call, if the kernel keeps these figures. Each thread comes with
    /// its id and a way to find its age.
    pub fn follow(
        &mut self,
        threads: impl Iterator<Item = (u32, KernelWait, impl Fn() -> Option<Duration>)>,
    ) -> Option<KernelWait> {
        let listed = self.listed.replace(Instant::now());
        self.threads.retain(|_, (_, missed)| {
            *missed += 1;
            *missed <= LISTINGS_MISSED
        });
        for (tid, now, age) in threads {
            let known = self.threads.insert(tid, (now, 0)).map(|(then, _)| then);
            let is_new = || listed.is_some_and(|at| age().is_some_and(|age| age <= at.elapsed()));
            // A lower count means that the id has gone to a new thread.
            let then = match known.filter(|then| then.timeslices <= now.timeslices) {
                Some(then) => then,
                None if is_new() => KernelWait::default(),
                None => now,
            };
            self.total.time += now.time.saturating_sub(then.time);
            self.total.timeslices += now.timeslices - then.timeslices;
        }
        let is_kept = self.threads.values().any(|(wait, _)| wait.timeslices > 0);
        is_kept.then_some(self.total)
    }
}

/// This runs for every thread every second, in half the system calls that `procfs` makes.
fn thread(tasks: &File, tid: u32) -> Option<KernelWait> {
    let path = format!("{tid}/schedstat");
    let file = rustix::fs::openat(tasks, path, OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut text = [0; 64];
    let len = rustix::io::read(file, &mut text).ok()?;
    let stat: procfs::process::Schedstat = procfs::FromRead::from_read(&text[..len]).ok()?;
    Some(KernelWait {
        time: Duration::from_nanos(stat.run_delay),
        timeslices: stat.pcount,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The total of time slices after each listing of ids and counts. Ids from 100 are new threads.
    fn totals<const N: usize>(listings: [&[(u32, u64)]; N]) -> [u64; N] {
        let mut meter = KernelWaitMeter::default();
        listings.map(|listing| {
            let threads = listing.iter().map(|&(tid, timeslices)| {
                let time = Duration::ZERO;
                let age = move || Some(if tid < 100 { Duration::MAX } else { time });
                (tid, KernelWait { time, timeslices }, age)
            });
            meter.follow(threads).unwrap().timeslices
        })
    }

    #[test]
    fn a_thread_that_one_listing_missed_adds_only_what_it_gained() {
        let listings = [&[(1, 10), (2, 5000)][..], &[(1, 11)], &[(1, 12), (2, 5003)]];
        assert_eq!(totals(listings), [0, 1, 5]);
    }

    #[test]
    fn a_new_thread_adds_its_whole_life_and_an_old_one_seen_late_does_not() {
        let listings = [
            &[(1, 10)][..],
            &[(1, 10), (2, 5000), (100, 7)],
            &[(2, 5001)],
        ];
        assert_eq!(totals(listings), [0, 7, 8]);
    }
}
