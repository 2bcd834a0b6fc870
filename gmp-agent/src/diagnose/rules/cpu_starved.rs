//! Threads are ready to run, and the CPUs that they may use are taken.

use super::{NO_SCHEDSTAT, Rule, Strength, all, any};
use crate::diagnose::{Cause, Figures};
use crate::words::{count, number, time};

/// The threads in the kernel's run queue: in all, and for each that runs.
const WAITING: f64 = 0.2;
const WAITING_PER_RUNNING: f64 = 0.3;

/// The wait for one time slice. Waking an idle CPU takes tens of microseconds, however often.
const WAIT_PER_SLICE: f64 = 0.0005;

/// The same where under this share of the CPUs is idle. A runtime's own clock, which gets a CPU at
/// once a thousand times a second, brings the mean down.
const WAIT_PER_SLICE_IF_FULL: f64 = 0.0002;
const FULL: f64 = 0.05;

/// The share of its CPUs that other processes use.
const OTHERS_SHARE: f64 = 0.2;

/// The waiting threads to a CPU at which a process starves itself, with far more Ps than CPUs.
const OWN_WAITING_PER_CPU: f64 = 4.0;

pub const RULE: Rule = Rule {
    strength,
    follows_from,
    evidence,
    advice,
    culprit: |_| None,
};

fn strength(f: &Figures) -> Strength {
    let (waiting, slices) = f.cpu_wait.zip(f.timeslices).ok_or(NO_SCHEDSTAT)?;
    let by_itself = waiting / f.cpus.unwrap_or(f64::INFINITY) / OWN_WAITING_PER_CPU;
    let is_full = f
        .idle_cpus
        .zip(f.cpus)
        .is_some_and(|(idle, all)| idle < FULL * all);
    let wait_per_slice = if is_full {
        WAIT_PER_SLICE_IF_FULL
    } else {
        WAIT_PER_SLICE
    };
    Ok(all([
        waiting / WAITING,
        waiting / f.cpu / WAITING_PER_RUNNING,
        waiting / slices / wait_per_slice,
        any([by_others(f), by_itself]),
    ]))
}

/// The cores of its CPUs that went to other processes; at most, if their idle time is not known.
fn others(f: &Figures) -> Option<f64> {
    Some((f.cpus? - f.cpu - f.idle_cpus.unwrap_or(0.0)).max(0.0))
}

fn by_others(f: &Figures) -> f64 {
    let share = others(f).zip(f.cpus).map(|(others, all)| others / all);
    share.unwrap_or(1.0) / OTHERS_SHARE
}

/// Whether the process has its CPUs to itself, so that its threads wait only for one another.
pub fn is_own_doing(f: &Figures) -> bool {
    by_others(f) < 0.5
}

fn follows_from(f: &Figures, other: Cause) -> bool {
    match other {
        Cause::CpuQuota => true,
        Cause::Overload | Cause::LongRunning | Cause::ThreadGrowth => is_own_doing(f),
        _ => false,
    }
}

fn evidence(f: &Figures) -> String {
    let waiting = f.cpu_wait.unwrap_or(0.0);
    let taken = match (f.cpus, others(f), f.idle_cpus) {
        (Some(cpus), ..) if is_own_doing(f) => {
            format!(" Its {} share {}.", count(f.ps, "P"), count(cpus, "CPU"))
        }
        (Some(cpus), Some(others), Some(_)) => {
            format!(
                " Other processes used {} of the {} that it may run on.",
                number(others),
                count(cpus, "CPU")
            )
        }
        _ => String::new(),
    };
    format!(
        "Its threads waited for a CPU for {} a second in all, {} for each time slice, and got {}.{taken}",
        time(waiting),
        time(waiting / f.timeslices.unwrap_or(1.0).max(1.0)),
        count(f.cpu, "core"),
    )
}

fn advice(f: &Figures) -> String {
    match is_own_doing(f) {
        true => "Set GOMAXPROCS or GMP_MAXPROCS to the number of CPUs, or let it run on more (taskset, cpuset).",
        false => "Find the neighbour with top. Move one of the two, or give this one a higher CPUWeight= or CPU request.",
    }
    .into()
}
