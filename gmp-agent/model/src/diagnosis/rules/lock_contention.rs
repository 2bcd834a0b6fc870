//! Goroutines queue for a lock, so the process goes at the pace of one critical section.

use super::{Rule, Strength, all, any, overload};
use crate::diagnosis::{Cause, Code, Figures, Finding, Role, Suspects};
use crate::facts::Group;
use crate::facts::Terms;
use crate::words::{count, number, sentences, time};
use gmp_abi::WaitReason;

/// The mean number of waiters. There must also be more of them than goroutines that run.
const WAITERS: f64 = 4.0;

/// The same for waiters that are seen in a dump, which is a few moments and not a mean.
const WAITERS_SEEN: f64 = 8.0;

/// Fewer are enough if they wait for one lock, and have not moved for so many seconds.
const STUCK: (f64, f64) = (3.0, 3.0);

pub const RULE: Rule = Rule {
    strength,
    follows_from,
    evidence,
    advice,
    code,
    culprit,
};

fn strength(f: &Figures) -> Strength {
    let unseen =
        "its runtime does not time the waits for locks, and its goroutines were not walked";
    f.lock_wait.or(f.on_locks).ok_or(unseen)?;
    let over = |waiters: Option<f64>, least: f64| waiters.unwrap_or(0.0) / least.max(f.busy_ps);
    // One long wait can fill the total: it is added whole when it ends, and in Go eight times over.
    // So the total counts only if it keeps rising, or if the waiters are seen as well.
    let is_confirmed = any([
        over(f.typical_lock_wait, WAITERS),
        over(f.on_locks, WAITERS),
    ]);
    Ok(any([
        all([over(f.lock_wait, WAITERS), is_confirmed]),
        over(f.on_locks, WAITERS_SEEN),
        (f.stuck_on_lock).map_or(0.0, |it| {
            all([it.goroutines / STUCK.0, it.seconds / STUCK.1])
        }),
    ]))
}

fn waiters(f: &Figures) -> f64 {
    f.lock_wait.unwrap_or(0.0).max(f.on_locks.unwrap_or(0.0))
}

/// A wait is added to the total when it ends.
fn is_stuck(f: &Figures) -> bool {
    f.lock_wait
        .zip(f.on_locks)
        .is_some_and(|(ended, seen)| ended < 0.01 * seen)
}

/// A holder that waits for a P, and each waiter that it wakes, lengthen the queue for the lock.
fn follows_from(f: &Figures, other: Cause) -> bool {
    let is_the_lesser = waiters(f) < f.depth * f.ps && !is_stuck(f);
    let deadlocked = f.deadlocked.map_or(0.0, |stuck| stuck.goroutines);
    other == Cause::Overload && overload::is_computing(f) && is_the_lesser
        || other == Cause::Deadlock
            && !f.deadlock_is_of_senders
            && deadlocked >= 0.5 * f.on_locks.unwrap_or(f64::INFINITY)
}

fn evidence(f: &Figures) -> String {
    let seen = f.on_locks.filter(|&seen| seen > 0.0);
    let ended = |wait| match is_stuck(f) {
        true => "Hardly any of those waits ended.".into(),
        false => format!("Waits for locks added up to {} a second.", time(wait)),
    };
    sentences([
        seen.map(|seen| format!("{} stood waiting for a lock.", count(seen, "goroutine"))),
        f.lock_wait.map(ended),
        Some(format!(
            "{} of its {} had work.",
            number(f.busy_ps),
            count(f.ps, "P")
        )),
    ])
}

fn advice(f: &Figures, _: &Terms) -> String {
    match is_stuck(f) {
        true => "The lock is not being released. Free whatever its holder waits for, or keep this output and restart the process. Do not block while holding a lock.",
        false => "Move slow work and I/O out of the critical section, or split the lock. More CPUs will not help.",
    }
    .into()
}

fn code(_: &Figures, seen: &Suspects) -> Vec<Code> {
    let is_waiter = |group: &Group| group.reason == Some(WaitReason::Mutex);
    [
        seen.most(Role::Waiter, Code::place, is_waiter),
        seen.holders(is_waiter),
    ]
    .concat()
}

fn culprit(found: &Finding) -> Option<String> {
    let object = found
        .code
        .first()?
        .wait
        .as_ref()
        .map_or(String::new(), |wait| format!(" {}", wait.object));
    let unseen = "Its holder was on a CPU at every reading, or took the lock in a way that the agent cannot follow.";
    Some(sentences([
        Some(format!("They wait{object}: {}.", found.places()?)),
        found.chain().or(Some(unseen.into())),
    ]))
}
