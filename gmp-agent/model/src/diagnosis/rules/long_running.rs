//! A few goroutines compute without a break. The short ones wait for a preemption each time.
//!
//! Long runs alone are a batch job, so each sign includes someone who waits: a timer, a goroutine
//! that a socket wakes, or, where a long run loses its P and keeps its thread, the other threads.

use super::{Rule, Strength, all, any, given, overload};
use crate::diagnosis::{Cause, Code, Figures, Finding, Role, Suspects};
use crate::words::{count, number, percent, sentences, time};
use gmp_abi::GStatus;

/// The share of the time with a timer more than 4 ms overdue.
const LATE_SHARE: f64 = 0.05;

/// The median latency of goroutines that wait for a preemption.
const HELD_UP: f64 = 0.004;

/// Runs this long on average make timers late even if they end by themselves.
const LONG_MEAN_RUN: f64 = 0.002;

/// Short runs a second: fewer are a report of progress, not a service.
const SHORT_RUNS: f64 = 20.0;

/// So many of those to each long run are a service's too, even if its connections are all in the queues.
const MANY_SHORT_TO_LONG: f64 = 5.0;

/// The mean number of threads that compute without a P.
const DETACHED: f64 = 0.7;

/// So many of those to a CPU hold up whatever else the process has to do, and one another.
const CROWDING_PER_CPU: f64 = 2.5;

pub const RULE: Rule = Rule {
    strength,
    follows_from: |f, other| other == Cause::Overload || overload::halts_the_ps(f, other),
    evidence,
    advice: |_, _| {
        "Run fewer of them at once than there are Ps, or have them yield every millisecond or so. \
         A batch job without deadlines can be left alone."
            .into()
    },
    code,
    culprit,
};

fn strength(f: &Figures) -> Strength {
    let late = f.late_share.ok_or("its timers cannot be found")?;
    // Stops of the world make timers late too.
    let late = (late - f.stopped_share.unwrap_or(0.0)).max(0.0);
    Ok(any([
        late_timers(f, late),
        late_sockets(f),
        extra_threads(f),
    ]))
}

fn late_timers(f: &Figures, late: f64) -> f64 {
    let mean_run = f.schedules.map_or(0.0, |rate| f.busy_ps / rate);
    all([
        late / LATE_SHARE,
        // The Ps compute: they are not held by blocking calls, or by a process that is suspended.
        f.cpu_demand() / (0.6 * f.busy_ps),
        any([f.preempted_share() / (0.5 * late), mean_run / LONG_MEAN_RUN]),
    ])
}

fn short_runs(f: &Figures) -> f64 {
    f.schedules.unwrap_or(0.0) - f.long_runs()
}

/// More than a listener waits on a socket.
fn has_connections(f: &Figures) -> bool {
    f.on_sockets >= Some(2.0)
}

fn late_sockets(f: &Figures) -> f64 {
    all([
        given(f.on_sockets >= Some(1.0)),
        f.cpu_demand().min(f.busy_ps) / (0.8 * f.ps),
        f.preempted_share() / 0.6,
        short_runs(f) / SHORT_RUNS.max(0.4 * f.long_runs()),
        // What a socket has ready waits in the kernel until a P looks, and no latency counts that.
        any([
            f.latency_p50.unwrap_or(0.0) / HELD_UP,
            given(has_connections(f)),
            short_runs(f) / (MANY_SHORT_TO_LONG * f.long_runs()),
        ]),
    ])
}

fn extra_threads(f: &Figures) -> f64 {
    // What the Ps do not account for: a thread that lost its P in a blocking call wants no CPU.
    let computing = f.detached_threads.min(f.cpu_demand() - f.busy_ps);
    all([
        computing / DETACHED,
        f.cpu_demand() / (0.9 * f.ps),
        any([
            short_runs(f) / SHORT_RUNS,
            computing / (CROWDING_PER_CPU * f.cpus.unwrap_or(f.ps)),
        ]),
    ])
}

fn evidence(f: &Figures) -> String {
    let detached = || {
        let threads = count(f.detached_threads, "goroutine");
        format!(
            "{threads} ran for so long that the runtime took the P away, and went on computing without one."
        )
    };
    let late = f
        .late_share
        .zip(f.lateness_p99)
        .filter(|&(share, _)| share >= 0.01);
    let latency = f.latency_p99.filter(|&p99| p99 >= HELD_UP);
    let preemptions = Some(f.long_runs()).filter(|&rate| rate >= 1.0);
    sentences([
        (f.detached_threads >= 0.5).then(detached),
        late.map(|(share, p99)| {
            format!(
                "A timer was over 4 ms late for {} of the time, and {} late at p99.",
                percent(share),
                time(p99)
            )
        }),
        latency.map(|p99| format!("Scheduling latency was {} at p99.", time(p99))),
        preemptions.map(|rate| format!("{} a second had to be cut short.", count(rate, "run"))),
        Some(format!(
            "Its {} used {}, with {} queued for each.",
            count(f.ps, "P"),
            count(f.cpu, "core"),
            number(f.depth)
        )),
    ])
}

fn code(_: &Figures, seen: &Suspects) -> Vec<Code> {
    let runners = seen.runners();
    let busiest = runners.first().map(|code| &code.stack.origin);
    let preempted = seen.most(Role::Waiter, Code::place, |group| {
        let stack = &group.stack;
        group.status == GStatus::Runnable
            && !stack.frames.is_empty()
            && Some(&stack.origin) == busiest
    });
    [runners, preempted].concat()
}

fn culprit(found: &Finding) -> Option<String> {
    let preempted = found.places().map(|places| format!("Preempted: {places}."));
    Some(sentences([Some(found.runners()?), preempted]))
}
