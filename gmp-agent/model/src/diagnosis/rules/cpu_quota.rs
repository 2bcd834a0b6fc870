//! The cgroup spends its quota early in a period, and the kernel halts its threads until the next.

use super::{Rule, Strength, all, any, cpu_starved, given};
use crate::diagnosis::Figures;
use crate::facts::Terms;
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
    code: |_, _| Vec::new(),
    culprit: |_| None,
};

fn strength(f: &Figures) -> Strength {
    // Not every kernel counts a throttled thread as waiting, but it holds its P all the same.
    let stalled = f.cpu_wait.unwrap_or(0.0).max(f.busy_ps - f.cpu) / STALLED_THREADS;
    let counted = all([any([by_visible_quota(f), by_quota_above(f)]), stalled]);
    let strength = any([counted, inferred(f)]);
    match f.throttled_cpus {
        None if strength < 1.0 => {
            Err("its cgroup's CPU controller is not mounted where the agent can see it")
        }
        _ => Ok(strength),
    }
}

/// Whether a quota could throttle the process with no trace in the counts that the agent can read.
pub fn may_be_hidden(f: &Figures) -> bool {
    f.throttled_from_above.is_none()
}

fn by_visible_quota(f: &Figures) -> f64 {
    let cpus = f.throttled_cpus.unwrap_or(0.0) - f.throttled_from_above.unwrap_or(0.0);
    all([
        f.throttled_share.unwrap_or(0.0) / THROTTLED_SHARE,
        cpus / THROTTLED_CPUS,
    ])
}

fn by_quota_above(f: &Figures) -> f64 {
    f.throttled_from_above.unwrap_or(0.0) / THROTTLED_CPUS
}

fn inferred(f: &Figures) -> f64 {
    let has_no_other_reason = may_be_hidden(f) && waits_beside_idle_cpus(f);
    all([
        given(has_no_other_reason),
        cpu_starved::waits(f).unwrap_or(0.0),
    ])
}

/// Other work delays a thread only while every CPU is taken. This is whether the CPUs were far too
/// idle for that, however its threads' waits overlapped.
pub fn waits_beside_idle_cpus(f: &Figures) -> bool {
    let some_thread_waits =
        f.cpu_wait.unwrap_or(0.0) / (f.ps + f.detached_threads).max(f.cpu_demand());
    (f.idle_cpus.zip(f.cpus))
        .is_some_and(|(idle, all)| some_thread_waits > 1.5 * (1.0 - idle / all))
}

/// The quota is one that the agent can read.
fn is_visible(f: &Figures) -> bool {
    by_visible_quota(f) >= by_quota_above(f).max(inferred(f).min(1.0))
}

fn evidence(f: &Figures) -> String {
    let halted = time(f.throttled_cpus.unwrap_or(0.0));
    let what = if is_visible(f) {
        format!(
            "{}{} ran out in {} of the periods, and its threads were halted for {halted} a second in all.",
            match f.quota_is_inherited {
                true => "A parent cgroup's quota",
                false => "Its cgroup's quota",
            },
            f.quota.map_or(String::new(), |cores| format!(
                " of {}",
                count(cores, "core")
            )),
            percent(f.throttled_share.unwrap_or(0.0)),
        )
    } else if may_be_hidden(f) {
        format!(
            "The agent cannot see the quota, and infers it: threads were kept from running for {} a \
             second in all while {} stood idle.",
            time(f.cpu_wait.unwrap_or(0.0)),
            count(f.idle_cpus.unwrap_or(0.0), "CPU"),
        )
    } else {
        format!(
            "The quota of a cgroup above those that the agent can see halted its threads for {halted} \
             a second in all."
        )
    };
    format!(
        "{what} The process used {} with {}.",
        count(f.cpu, "core"),
        count(f.ps, "P")
    )
}

fn advice(f: &Figures, terms: &Terms) -> String {
    let raise = match is_visible(f) && f.quota_is_inherited {
        true => "Raise the parent's quota (CPUQuota= of the slice, or the pod's CPU limit)",
        false => "Raise the quota (CPUQuota=, or the container's CPU limit)",
    };
    match f.quota.filter(|_| is_visible(f)) {
        Some(cores) if f.cpu < 0.6 * cores => {
            format!(
                "{raise}, or move out the other processes of that cgroup, which spend much of it."
            )
        }
        Some(cores) if f.ps > cores.ceil() => format!(
            "{raise}. Or set {} to {}: fewer Ps spend it evenly, with shorter halts.",
            terms.maxprocs,
            number(cores.ceil())
        ),
        _ => format!("{raise}, or give the process less work."),
    }
}
