//! Which other processes use the CPUs that a process may run on.

use super::{Names, Process, cpu};
use gmp_model::facts::Neighbour;
use gmp_model::ids::Pid;
use gmp_model::text::printable;
use rustix::thread::CpuSet;
use std::time::{Duration, Instant};

/// Only this many of the busiest are looked at closely.
const CANDIDATES: usize = 16;

/// The CPU time of every process at one moment.
pub struct CpuClocks {
    at: Instant,
    clocks: Vec<(Pid, Duration)>,
}

impl CpuClocks {
    /// Reads them.
    pub fn read() -> Self {
        let pids = super::all().unwrap_or_default().into_iter();
        Self {
            at: Instant::now(),
            clocks: pids
                .filter_map(|pid| Some((pid, cpu::clock_of(pid)?)))
                .collect(),
        }
    }

    /// How long ago that was.
    pub fn age(&self) -> Duration {
        self.at.elapsed()
    }

    /// Those that have used the CPUs of `process` most since then, the busiest first.
    pub fn neighbours(&self, process: &Process) -> Vec<Neighbour> {
        let others = self.clocks.iter().filter(|(pid, _)| *pid != process.pid);
        let gains =
            others.filter_map(|&(pid, then)| Some((cpu::clock_of(pid)?.checked_sub(then)?, pid)));
        let (mut gains, seconds) = (Vec::from_iter(gains), self.age().as_secs_f64());
        gains.sort_unstable_by(|a, b| b.cmp(a));
        let allowed = process.allowed_cpus();
        let describe = |&(gain, pid): &(Duration, Pid)| {
            let dir = procfs::process::Process::new(pid.0).ok()?;
            let name = Names::in_dir(&dir).service().map(String::from);
            Some(Neighbour {
                pid,
                name: name.or_else(|| Some(printable(dir.stat().ok()?.comm.as_bytes())))?,
                cores: gain.as_secs_f64() / seconds * share_on(&dir, allowed.as_ref()?)?,
            })
        };
        let mut found = Vec::from_iter(gains.iter().take(CANDIDATES).filter_map(describe));
        found.sort_by(|a, b| b.cores.total_cmp(&a.cores));
        found
    }
}

/// The share of its threads that were last on one of `cpus`: of those that run, if any do.
fn share_on(dir: &procfs::process::Process, cpus: &CpuSet) -> Option<f64> {
    let stats = dir.tasks().ok()?.filter_map(|task| task.ok()?.stat().ok());
    let mut threads =
        Vec::from_iter(stats.filter_map(|stat| Some((stat.state, stat.processor? as usize))));
    if threads.iter().any(|&(state, _)| state == 'R') {
        threads.retain(|&(state, _)| state == 'R');
    }
    let on_them = threads
        .iter()
        .filter(|&&(_, cpu)| cpu < CpuSet::MAX_CPU && cpus.is_set(cpu));
    (!threads.is_empty()).then(|| on_them.count() as f64 / threads.len() as f64)
}
