//! Work comes in pieces so small that waking a thread, letting it spin and parking it costs more.
//!
//! A busy server wakes threads as often, so the rate alone says nothing. What counts is how little
//! of the program runs for each wake-up. No sign rests on the split of CPU time between the program
//! and the kernel, which differs widely between processors.

use super::{NO_SCHEDSTAT, Rule, Strength, all, any, given};
use crate::diagnosis::{Cause, Figures, Finding};
use crate::words::{count, number, sentences, time};

/// Time slices a second. A program that ticks each millisecond has about 3,000.
const SLICES: f64 = 5000.0;

/// The cores that it uses.
const CPU: f64 = 0.05;

/// The time for which Ms are being woken or look for work, to each second of CPU time. It is 0.7 or
/// more where the pieces are empty.
const SPINNING_PER_CPU: f64 = 0.3;

/// The CPU time to each run of a goroutine, above which the work is worth any wake-up. An empty piece
/// takes 20 to 40 µs in a virtual machine.
const CPU_PER_RUN: f64 = 130e-6;

/// The goroutines that run in a time slice: under 1 where each needs a wake-up.
const RUNS_PER_SLICE: f64 = 3.0;

/// The same beside sockets. A server runs one or more for each wake-up, and empty pieces under a half.
const RUNS_PER_SLICE_IF_SERVING: f64 = 0.7;

/// The share of the time slices that begin with an idle M being woken.
const IDLE_SHARE: f64 = 0.3;

pub const RULE: Rule = Rule {
    strength,
    follows_from: |_, other| {
        use Cause::*;
        matches!(
            other,
            StopTheWorld | LockContention | ThreadGrowth | LockedThreads
        )
    },
    evidence,
    advice: |_, terms| {
        format!(
            "Hand over work in batches, poll less often, or lower {} so that fewer Ps are idle.",
            terms.maxprocs
        )
    },
    code: |_, seen| seen.runners(),
    culprit: Finding::runners,
};

fn strength(f: &Figures) -> Strength {
    let slices = f.timeslices.ok_or(NO_SCHEDSTAT)?;
    Ok(all([
        slices / SLICES,
        f.cpu / CPU,
        f.spinning_threads / f.cpu / SPINNING_PER_CPU,
        CPU_PER_RUN * f.schedules.unwrap_or(slices) / f.cpu,
        RUNS_PER_SLICE * slices / f.schedules.unwrap_or(0.0),
        any([
            given(f.on_sockets < Some(1.0)),
            beyond_the_network(f, slices),
        ]),
    ]))
}

/// A server must wake for each request, and its time in the kernel is then work. So with sockets it
/// takes more: wake-ups of idle Ms, and fewer goroutines run than threads woken.
fn beyond_the_network(f: &Figures, slices: f64) -> f64 {
    let idle = f
        .idle_wakeups
        .map_or(f64::INFINITY, |rate| rate / slices / IDLE_SHARE);
    let runs = f.schedules.unwrap_or(0.0);
    all([idle, RUNS_PER_SLICE_IF_SERVING * slices / runs])
}

fn evidence(f: &Figures) -> String {
    let slices = f.timeslices.unwrap_or(0.0);
    let cost = format!(
        "Its threads were woken {} times a second, and spent {} a second waking up and looking for \
         work. It used {}.",
        number(slices),
        time(f.spinning_threads),
        count(f.cpu, "core"),
    );
    let idle = |rate| format!("{} of the wake-ups were of idle Ms.", number(rate));
    sentences([Some(cost), f.idle_wakeups.map(idle)])
}
