//! Threads are ready to run, and the CPUs that they may use are taken.

use super::{NO_SCHEDSTAT, Rule, Strength, all, any, cpu_quota};
use crate::diagnosis::{Cause, Figures, Finding};
use crate::facts::Terms;
use crate::words::{count, number, percent, sentences, time};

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

/// The share of its waiting that would remain on CPUs of its own, from which that is its own doing.
const OWN_SHARE: f64 = 0.8;

/// The share of the time wanted of its CPUs that the hypervisor keeps, and the cores that costs it.
const STOLEN_SHARE: f64 = 0.2;
const STOLEN_CORES: f64 = 0.1;

/// A neighbour is named if it used this many cores, and this share of what the first used.
const NEIGHBOUR_CORES: f64 = 0.05;
const NEIGHBOUR_SHARE: f64 = 0.25;

pub const RULE: Rule = Rule {
    strength,
    follows_from,
    evidence,
    advice,
    code: |_, _| Vec::new(),
    culprit,
};

fn strength(f: &Figures) -> Strength {
    Ok(any([all([waits(f)?, by_processes(f)]), by_hypervisor(f)]))
}

/// The signs that its threads wait in the kernel's run queue, for whatever reason.
pub fn waits(f: &Figures) -> Strength {
    let (waiting, slices) = f.cpu_wait.zip(f.timeslices).ok_or(NO_SCHEDSTAT)?;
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
    ]))
}

fn by_processes(f: &Figures) -> f64 {
    if cpu_quota::may_be_hidden(f) && cpu_quota::waits_beside_idle_cpus(f) {
        return 0.0;
    }
    // Threads that lost their P for running long are a matter for that cause.
    let own_waiting = f.cpu_wait.unwrap_or(0.0) - f.detached_threads;
    match waits_for_itself(f) {
        true => own_waiting / f.cpus.unwrap_or(f64::INFINITY) / OWN_WAITING_PER_CPU,
        false => others_share(f) / OTHERS_SHARE,
    }
}

fn stolen_share(f: &Figures) -> Option<f64> {
    Some(
        f.stolen_cpus?
            / (f.cpus? - f.idle_cpus?)
                .max(f.stolen_cpus?)
                .max(f64::EPSILON),
    )
}

fn by_hypervisor(f: &Figures) -> f64 {
    let share = stolen_share(f).unwrap_or(0.0);
    all([
        share / STOLEN_SHARE,
        f.cpu * share / (1.0 - share) / STOLEN_CORES,
    ])
}

/// The cores of its CPUs that went to other processes; at most, if their idle time is not known.
fn others(f: &Figures) -> Option<f64> {
    let unused = f.idle_cpus.unwrap_or(0.0) + f.stolen_cpus.unwrap_or(0.0);
    Some((f.cpus? - f.cpu - unused).max(0.0))
}

fn others_share(f: &Figures) -> f64 {
    others(f)
        .zip(f.cpus)
        .map_or(1.0, |(others, all)| others / all)
}

/// Either it has its CPUs to itself, or it has a fair part of them and would wait nearly as much
/// with all.
fn waits_for_itself(f: &Figures) -> bool {
    let remaining = f.cpu_demand() - f.cpus.unwrap_or(f64::INFINITY);
    let is_too_wide = remaining >= OWN_SHARE * f.cpu_wait.unwrap_or(0.0);
    others_share(f) < if is_too_wide { 3.0 } else { 0.5 } * OTHERS_SHARE
}

/// Whether its threads wait mostly for one another.
pub fn is_own_doing(f: &Figures) -> bool {
    waits_for_itself(f) && by_hypervisor(f) < 1.0
}

/// Whether other processes, and no quota, keep its threads waiting.
pub fn has_neighbours(f: &Figures) -> bool {
    let waits = all([waits(f).unwrap_or(0.0), by_processes(f)]) >= 1.0;
    waits && !waits_for_itself(f) && !cpu_quota::may_be_hidden(f)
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
    let stolen = stolen_share(f).filter(|&share| share >= 0.25 * STOLEN_SHARE);
    let taken = match (f.cpus, others(f), f.idle_cpus) {
        (Some(cpus), ..) if is_own_doing(f) => Some(format!(
            "Its {} kept {} ready to run on {}.",
            count(f.ps, "P"),
            count(f.cpu_demand().round(), "thread"),
            count(cpus, "CPU")
        )),
        (Some(cpus), Some(others), Some(_)) => Some(format!(
            "Other processes used {} of the {} that it may run on.",
            number(others),
            count(cpus, "CPU")
        )),
        _ => None,
    };
    sentences([
        stolen.map(|share| {
            format!(
                "Steal time: the hypervisor kept {} of the time that this machine wanted of those CPUs.",
                percent(share)
            )
        }),
        Some(format!(
            "Its threads waited for a CPU for {} a second in all, {} for each time slice, and got {}.",
            time(waiting),
            time(waiting / f.timeslices.unwrap_or(1.0).max(1.0)),
            count(f.cpu, "core"),
        )),
        taken,
    ])
}

fn advice(f: &Figures, terms: &Terms) -> String {
    let cpus = f.cpus.unwrap_or(f.ps);
    let more = "or let it run on more CPUs (taskset, cpuset)";
    if by_hypervisor(f) >= 1.0 && f.stolen_cpus >= others(f) {
        "The virtual machine's host is overcommitted, or its CPU credits have run out. Move it, or \
         give it dedicated cores."
            .into()
    } else if waits_for_itself(f) && f.ps > cpus {
        format!("Set {} to {}, {more}.", terms.maxprocs, number(cpus))
    } else if waits_for_itself(f) {
        format!("Bound the threads that compute without a P, in C or in blocking calls, {more}.")
    } else if cpu_quota::may_be_hidden(f) {
        "Check its CPU quota first: the agent cannot see that from here, and on busy CPUs it looks \
         the same. If it has none, give it a higher CPUWeight= or CPU request."
            .into()
    } else {
        "Move it or its neighbour, or give it a higher CPUWeight= or CPU request.".into()
    }
}

fn culprit(found: &Finding) -> Option<String> {
    let least = NEIGHBOUR_CORES.max(found.neighbours.first()?.cores * NEIGHBOUR_SHARE);
    let listed = found
        .neighbours
        .iter()
        .take(3)
        .filter(|other| other.cores >= least);
    let listed = Vec::from_iter(listed.map(|other| {
        format!(
            "{} (process {}), {}",
            other.name,
            other.pid,
            count(other.cores, "core")
        )
    }));
    (!listed.is_empty()).then(|| format!("The busiest: {}.", listed.join("; ")))
}
