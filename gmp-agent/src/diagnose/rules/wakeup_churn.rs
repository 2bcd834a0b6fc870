//! Work comes in pieces so small that waking a thread, letting it spin and parking it costs more.
//!
//! A busy server wakes threads as often, so the rate alone says nothing. What counts is how little
//! of the program runs for each wake-up.

use super::{NO_SCHEDSTAT, Rule, Strength, all, any, given};
use crate::diagnose::code::Code;
use crate::diagnose::{Cause, Figures};
use crate::words::{count, number, percent, sentences, time};

/// Time slices a second. A program that ticks each millisecond has about 3,000.
const SLICES: f64 = 5000.0;

/// The cores that go to the kernel, and their share of all that it uses.
const SYSTEM_CPU: f64 = 0.03;
const SYSTEM_SHARE: f64 = 0.5;

/// The time in user space for each time slice, the runtime's own included.
const WORK_PER_SLICE: f64 = 10e-6;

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
    advice: |_| {
        "Hand over work in batches, poll less often, or lower GOMAXPROCS or GMP_MAXPROCS so that \
         fewer Ps are idle."
            .into()
    },
    culprit,
};

fn strength(f: &Figures) -> Strength {
    let slices = f.timeslices.ok_or(NO_SCHEDSTAT)?;
    Ok(all([
        slices / SLICES,
        f.system_cpu / SYSTEM_CPU,
        f.system_cpu / f.cpu / SYSTEM_SHARE,
        WORK_PER_SLICE / ((f.cpu - f.system_cpu) / slices),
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
    all([idle, slices / f.schedules.unwrap_or(0.0)])
}

fn evidence(f: &Figures) -> String {
    let slices = f.timeslices.unwrap_or(0.0);
    let cost = format!(
        "Its threads were woken {} times a second, and ran {} in user space each time. It used {}, {} \
         of that in the kernel.",
        number(slices),
        time((f.cpu - f.system_cpu) / slices),
        count(f.cpu, "core"),
        percent(f.system_cpu / f.cpu),
    );
    let idle = |rate| format!("{} of the wake-ups were of idle Ms.", number(rate));
    sentences([Some(cost), f.idle_wakeups.map(idle)])
}

fn culprit(code: &Code) -> Option<String> {
    Some(format!("The running time goes: {}.", code.runners()?))
}
