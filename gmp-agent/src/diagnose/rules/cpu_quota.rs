//! The cgroup spends its quota early in a period, and the kernel halts its threads until the next.

use super::{Rule, Strength, all};
use crate::diagnose::Figures;
use crate::words::{count, number, percent, time};

/// The share of periods in which the quota runs out.
const THROTTLED_SHARE: f64 = 0.1;

/// The seconds a second for which the cgroup stands still, summed over the CPUs.
const THROTTLED_CPUS: f64 = 0.05;

/// The same for this process's threads. An idle process in a throttled cgroup loses nothing.
const STALLED_THREADS: f64 = 0.03;

pub const RULE: Rule = Rule {
    strength,
    follows_from: |_, _| false,
    evidence,
    advice,
    culprit: |_| None,
};

fn strength(f: &Figures) -> Strength {
    let unseen = "its cgroup's CPU controller is not mounted where the agent can see it";
    let (share, cpus) = f.throttled_share.zip(f.throttled_cpus).ok_or(unseen)?;
    // Not every kernel counts a throttled thread as waiting, but it holds its P all the same.
    let stalled = f.cpu_wait.unwrap_or(0.0).max(f.busy_ps - f.cpu);
    Ok(all([
        share / THROTTLED_SHARE,
        cpus / THROTTLED_CPUS,
        stalled / STALLED_THREADS,
    ]))
}

fn evidence(f: &Figures) -> String {
    format!(
        "Its cgroup's quota{} ran out in {} of the periods, and its threads were halted for {} a \
         second in all. The process used {} with {}.",
        f.quota.map_or(String::new(), |cores| format!(
            " of {}",
            count(cores, "core")
        )),
        percent(f.throttled_share.unwrap_or(0.0)),
        time(f.throttled_cpus.unwrap_or(0.0)),
        count(f.cpu, "core"),
        count(f.ps, "P"),
    )
}

fn advice(f: &Figures) -> String {
    let raise = "Raise the quota (CPUQuota=, or the container's CPU limit)";
    match f.quota {
        Some(cores) if f.cpu < 0.6 * cores => {
            format!(
                "{raise}, or move out the other processes of the cgroup, which spend much of it."
            )
        }
        Some(cores) if f.ps > cores.ceil() => format!(
            "{raise}. Or set GOMAXPROCS or GMP_MAXPROCS to {}: fewer Ps spend it evenly, with shorter halts.",
            number(cores.ceil())
        ),
        _ => format!("{raise}, or give the process less work."),
    }
}
