//! How busy the CPUs are on which a process may run.

use super::Process;
use parking_lot::Mutex;
use procfs::{CurrentSI, KernelStats};
use rustix::thread::{CpuSet, sched_getaffinity};
use std::time::{Duration, Instant};

/// One read of `/proc/stat` serves every process that is observed this soon after it.
const SHARED_FOR: Duration = Duration::from_millis(80);

/// The CPUs that a process may use.
#[derive(Clone, Copy, Debug)]
pub struct Cpus {
    /// How many.
    pub count: u32,
    /// The seconds for which they have been idle since boot, and when that was read.
    pub idle: Option<(f64, Instant)>,
}

impl Process {
    /// The CPUs that its first thread may use.
    pub fn cpus(&self) -> Option<Cpus> {
        static LAST: Mutex<Option<(Instant, Vec<f64>)>> = Mutex::new(None);
        let allowed = sched_getaffinity(rustix::process::Pid::from_raw(self.pid.0)).ok()?;
        let mut last = LAST.lock();
        last.take_if(|(at, _)| at.elapsed() > SHARED_FOR);
        let (at, idle) = last.get_or_insert_with(|| (Instant::now(), idle_seconds()));
        let cpus = idle.iter().zip(0..CpuSet::MAX_CPU);
        let idle = Vec::from_iter(cpus.filter(|&(_, cpu)| allowed.is_set(cpu)));
        Some(Cpus {
            count: allowed.count(),
            // The list has no line for a CPU that is offline, and then does not match.
            idle: (idle.len() == allowed.count() as usize)
                .then(|| (idle.iter().map(|(seconds, _)| *seconds).sum(), *at)),
        })
    }
}

fn idle_seconds() -> Vec<f64> {
    let cpus = KernelStats::current().map_or(Vec::new(), |stats| stats.cpu_time);
    let idle =
        |cpu: procfs::CpuTime| cpu.idle_duration() + cpu.iowait_duration().unwrap_or_default();
    Vec::from_iter(cpus.into_iter().map(|cpu| idle(cpu).as_secs_f64()))
}
