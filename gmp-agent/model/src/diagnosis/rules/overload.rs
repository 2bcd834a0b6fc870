//! Work arrives faster than the Ps finish it, so the run queues never drain and each wait is long.

use super::{Rule, Strength, all, any, cpu_starved, given, stop_the_world};
use crate::diagnosis::{Cause, Code, Figures, Finding, Role, Suspects};
use crate::facts::Terms;
use crate::words::{count, number, percent, sentences, time};
use gmp_abi::GStatus;

/// The share of the time with a queue. Bursts that drain are no overload, however large.
const QUEUED_SHARE: f64 = 0.75;

/// Runnable goroutines to a P, each with the p99 latency that makes so many a problem.
const DEEP: (f64, f64) = (10.0, 0.02);
const SHALLOW: (f64, f64) = (3.0, 0.05);

/// The share of a deep queue that is in long waits. Millions of short ones can hide those from the p99.
const LONG_WAIT_SHARE: f64 = 0.5;

/// The gain to a P of a queue that only grows. The waits in it have not ended, so latency is low.
const BACKLOG_GROWTH: f64 = 20.0;

pub const RULE: Rule = Rule {
    strength,
    follows_from,
    evidence,
    advice,
    code,
    culprit,
};

fn strength(f: &Figures) -> Strength {
    // By Little's law, where latency is not measured.
    let mean_wait = f.schedules.map(|rate| f.depth * f.ps / rate);
    let wait = f.latency_p99.or(mean_wait).unwrap_or(f64::INFINITY);
    let exceeds = |(depth, latency): (f64, f64)| all([f.depth / depth, wait / latency]);
    let long_wait_share = f.long_wait_share.unwrap_or(0.0);
    let growth = f.runnable.map_or(0.0, |trend| trend.growth()) / f.ps;
    Ok(all([
        f.queued_share / QUEUED_SHARE,
        any([
            exceeds(DEEP),
            all([f.depth / DEEP.0, long_wait_share / LONG_WAIT_SHARE]),
            all([exceeds(SHALLOW), given(!are_the_same_loops(f))]),
            growth / BACKLOG_GROWTH,
        ]),
    ]))
}

/// A few goroutines that never end and only stop when preempted are long-running, not a backlog.
/// Each P has at most 100 of those preemptions a second. Any more are the collector's, and hide how runs end.
fn are_the_same_loops(f: &Figures) -> bool {
    f.preempted_share() > 0.75
        && f.preemptions < Some(110.0 * f.ps)
        && f.created.is_some_and(|created| created < f.ps)
}

/// Whether `other` keeps the Ps from working, so that queues and late timers are to be expected.
pub fn halts_the_ps(f: &Figures, other: Cause) -> bool {
    match other {
        Cause::CpuQuota => true,
        Cause::CpuStarved => !cpu_starved::is_own_doing(f),
        Cause::StopTheWorld => stop_the_world::is_dominant(f),
        _ => false,
    }
}

/// Whether the Ps spend their time computing, and not held by threads that sleep.
pub fn is_computing(f: &Figures) -> bool {
    f.cpu_demand() >= 0.5 * f.ps
}

/// A P's queue also stands while its thread is in a blocking call, or is being woken.
fn follows_from(f: &Figures, other: Cause) -> bool {
    use Cause::*;
    let parks_threads = matches!(other, ThreadGrowth | LockedThreads | WakeupChurn);
    halts_the_ps(f, other) || parks_threads && !is_computing(f)
}

fn evidence(f: &Figures) -> String {
    let queues = format!(
        "{} were runnable for each P, {} in all, and there was a queue for {} of the time.",
        count(f.depth, "goroutine"),
        number(f.depth * f.ps),
        percent(f.queued_share),
    );
    let latency = |p99| match f.long_wait_share {
        Some(share) if p99 < DEEP.1 && share >= LONG_WAIT_SHARE => format!(
            "Most waits were short ({} at p99), but {} of the waiting time was in those over 17 ms.",
            time(p99),
            percent(share)
        ),
        _ => format!("Scheduling latency was {} at p99.", time(p99)),
    };
    let growing = f.runnable.filter(|trend| trend.is_steady);
    sentences([
        Some(queues),
        f.latency_p99.map(latency),
        growing.map(|trend| {
            format!(
                "The queues grow by {} a second.",
                number(trend.per_second())
            )
        }),
        Some(format!(
            "Its {} used {}.",
            count(f.ps, "P"),
            count(f.cpu, "core")
        )),
    ])
}

fn advice(f: &Figures, terms: &Terms) -> String {
    let more = match f.idle_cpus {
        Some(idle) if idle >= 0.75 && f.quota.is_none_or(|cores| cores >= f.ps + 1.0) => {
            format!(
                "raise {}: {} stood idle",
                terms.maxprocs,
                count(idle, "CPU")
            )
        }
        _ => "add CPUs or replicas".into(),
    };
    format!("Bound the concurrency and refuse the excess early, make the work cheaper, or {more}.")
}

fn code(_: &Figures, seen: &Suspects) -> Vec<Code> {
    let queued = seen.most(Role::Waiter, Code::origin, |g| {
        g.status == GStatus::Runnable
    });
    [queued, seen.runners()].concat()
}

fn culprit(found: &Finding) -> Option<String> {
    let queued = found.origins(Role::Waiter);
    (queued.map(|origins| format!("In the queues: {origins}."))).or_else(|| found.runners())
}
