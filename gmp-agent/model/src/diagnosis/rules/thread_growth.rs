//! A goroutine in a blocking call keeps its thread, so the runtime starts another for its P.

use super::{Rule, Strength, all, any};
use crate::diagnosis::{Code, Figures, Role, Suspects};
use crate::words::{count, number, sentences};
use gmp_abi::GStatus;

/// Threads in blocking calls at once, beyond one for each P.
const BLOCKED: f64 = 48.0;

/// Fewer are enough, held by calls or by locked goroutines, if the threads have steadily gained so many.
const HELD_WHILE_GROWING: f64 = 16.0;
const GROWTH: f64 = 8.0;

pub const RULE: Rule = Rule {
    strength,
    follows_from: |_, _| false,
    evidence,
    advice: |_, terms| {
        format!(
            "Put a semaphore in front of the call, or use a form that does not block. Slow disks, \
             network file systems and calls into C are common. {}",
            terms.thread_limit
        )
    },
    code,
    culprit: |found| Some(format!("They are held: {}.", found.places()?)),
};

/// A thread without a P that wants no CPU is in a blocking call that nobody marked as one.
fn blocked(f: &Figures) -> f64 {
    f.syscall_threads + (f.detached_threads - f.cpu_demand()).max(0.0)
}

fn strength(f: &Figures) -> Strength {
    let growth = f.threads.map_or(0.0, |trend| trend.growth());
    let held = blocked(f).max(f.locked_threads);
    Ok(any([
        blocked(f) / (BLOCKED + f.ps),
        all([growth / GROWTH, held / HELD_WHILE_GROWING]),
    ]))
}

fn evidence(f: &Figures) -> String {
    let growing = f.threads.filter(|trend| trend.is_steady);
    let locked = || format!("{} are locked to goroutines.", number(f.locked_threads));
    sentences([
        f.threads.map(|trend| {
            format!(
                "It has {} for {}.",
                count(trend.last, "thread"),
                count(f.ps, "P")
            )
        }),
        Some(format!(
            "Up to {} were in blocking calls at once.",
            count(blocked(f).round(), "thread")
        )),
        (f.locked_threads > blocked(f)).then(locked),
        growing.map(|trend| format!("It gains {} a second.", count(trend.per_second(), "thread"))),
    ])
}

fn code(_: &Figures, seen: &Suspects) -> Vec<Code> {
    let has_thread = |status| matches!(status, GStatus::Syscall | GStatus::Running);
    seen.most(Role::Waiter, Code::place, |group| {
        has_thread(group.status) || group.locked
    })
}
