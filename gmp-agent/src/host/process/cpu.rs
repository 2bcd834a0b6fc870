//! The CPU time that a process has had.

use super::{Process, ticks};
use gmp_model::facts::CpuTime;
use gmp_model::ids::Pid;
use procfs::process::Stat;
use std::time::Duration;

/// The CPU time in `stat`, by mode.
pub fn cpu_time(stat: &Stat) -> CpuTime {
    let (user, system) = (ticks(stat.utime), ticks(stat.stime));
    CpuTime { user, system }
}

impl Process {
    /// Its CPU time in all. It costs far less than [`Self::stat`].
    pub fn cpu_clock(&self) -> Option<Duration> {
        clock_of(self.pid)
    }
}

/// The CPU time of whatever process has this id now.
pub(super) fn clock_of(pid: Pid) -> Option<Duration> {
    // The id that `clock_getcpuclockid` gives, without its system call to try it.
    let (clock, mut time) = (!pid.0 << 3 | 2, libc::timespec::default());
    // SAFETY: the call writes only to `time`.
    let result = unsafe { libc::clock_gettime(clock, &mut time) };
    (result == 0).then_some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
