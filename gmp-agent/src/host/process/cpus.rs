//! How busy the CPUs are on which a process may run.

use super::Process;
use crate::host::clock;
use gmp_model::facts::{Cpus, Unused};
use gmp_model::ids::Time;
use parking_lot::Mutex;
use procfs::{CurrentSI, KernelStats};
use rustix::thread::{CpuSet, sched_getaffinity};
use std::time::Duration;

/// One read of `/proc/stat` serves every process that is observed this soon after it.
const SHARED_FOR: Duration = Duration::from_millis(80);

impl Process {
    /// The CPUs that its first thread may use.
    pub fn cpus(&self) -> Option<Cpus> {
        static LAST: Mutex<Option<(Time, Vec<Unused>)>> = Mutex::new(None);
        let allowed = self.allowed_cpus()?;
        let mut last = LAST.lock();
        last.take_if(|(at, _)| clock::now() - *at > SHARED_FOR);
        let (at, all) = last.get_or_insert_with(|| (clock::now(), unused()));
        let (mut sum, mut count) = (Unused::default(), 0);
        for (unused, _) in
            (all.iter().zip(0..CpuSet::MAX_CPU)).filter(|&(_, cpu)| allowed.is_set(cpu))
        {
            sum.idle += unused.idle;
            sum.stolen += unused.stolen;
            count += 1;
        }
        Some(Cpus {
            count: allowed.count(),
            // The list has no line for a CPU that is offline, and then does not match.
            unused: (count == allowed.count()).then_some((sum, *at)),
        })
    }

    pub(super) fn allowed_cpus(&self) -> Option<CpuSet> {
        sched_getaffinity(rustix::process::Pid::from_raw(self.pid.0)).ok()
    }
}

fn unused() -> Vec<Unused> {
    let cpus = KernelStats::current().map_or(Vec::new(), |stats| stats.cpu_time);
    let of = |cpu: procfs::CpuTime| Unused {
        idle: (cpu.idle_duration() + cpu.iowait_duration().unwrap_or_default()).as_secs_f64(),
        stolen: cpu.steal_duration().unwrap_or_default().as_secs_f64(),
    };
    Vec::from_iter(cpus.into_iter().map(of))
}
