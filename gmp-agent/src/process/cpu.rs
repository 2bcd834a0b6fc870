//! The CPU time that a process has had, and the time that its threads have waited for a CPU.

use super::{Process, ticks};
use procfs::ProcResult;
use rustix::fs::{Dir, Mode, OFlags};
use std::collections::HashMap;
use std::fs::File;
use std::time::Duration;

/// CPU time, by mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    /// In the program.
    pub user: Duration,
    /// In the kernel.
    pub system: Duration,
}

/// Waiting in the kernel's run queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelWait {
    /// How long, over all threads.
    pub time: Duration,
    /// How many times a thread got a CPU.
    pub timeslices: u64,
}

impl Process {
    /// The CPU time since the process started.
    pub fn cpu_time(&self) -> ProcResult<CpuTime> {
        self.stat().map(|stat| CpuTime {
            user: ticks(stat.utime),
            system: ticks(stat.stime),
        })
    }

    /// Its CPU time in all. It costs far less than [`Self::cpu_time`].
    pub fn cpu_clock(&self) -> Option<Duration> {
        // The id that `clock_getcpuclockid` gives, without its system call to try it.
        let (clock, mut time) = (!self.pid.0 << 3 | 2, libc::timespec::default());
        // SAFETY: the call writes only to `time`.
        let result = unsafe { libc::clock_gettime(clock, &mut time) };
        (result == 0).then_some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// Adds up the kernel's figures for each thread, so that the total does not fall when one ends.
#[derive(Default)]
pub struct KernelWaitMeter {
    threads: Option<HashMap<u32, KernelWait>>,
    total: KernelWait,
}

impl KernelWaitMeter {
    /// [`Self::follow`]s the figures in `/proc`.
    pub fn read(&mut self, process: &Process) -> Option<KernelWait> {
        let tasks = process.dir.open_relative("task").ok()?;
        let entries = Dir::read_from(&tasks).ok()?.flatten();
        let threads = entries.filter_map(|entry| {
            let tid = entry.file_name().to_str().ok()?.parse().ok()?;
            Some((tid, thread(&tasks, tid)?))
        });
        self.follow(threads.collect())
    }

    /// The total since the first call, if the kernel keeps these figures.
    pub fn follow(&mut self, threads: HashMap<u32, KernelWait>) -> Option<KernelWait> {
        if threads.values().all(|wait| wait.timeslices == 0) {
            return None;
        }
        if let Some(before) = &self.threads {
            for (tid, now) in &threads {
                // A lower count means that the id has gone to a new thread.
                let then = before
                    .get(tid)
                    .filter(|then| then.timeslices <= now.timeslices);
                let then = then.copied().unwrap_or_default();
                self.total.time += now.time.saturating_sub(then.time);
                self.total.timeslices += now.timeslices - then.timeslices;
            }
        }
        self.threads = Some(threads);
        Some(self.total)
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
