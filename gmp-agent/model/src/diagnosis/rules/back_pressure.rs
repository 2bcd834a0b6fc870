//! A standing queue of senders, or of callers of a pool or a semaphore. One producer behind a working
//! consumer is a pipeline, and is no queue.

use super::{NO_WAITS, Rule, Strength, all, any, given, overload};
use crate::diagnosis::waits::is_queued;
use crate::diagnosis::{Cause, Certainty, Code, Figures, Finding, Role, Suspects, WaitTime};
use crate::facts::{Group, Object};
use crate::words::{count, number, sentences};

const WAITERS: f64 = 6.0;

/// The least mean wait. Where it cannot be measured, it is at least the queue over the rate at which
/// the whole process runs goroutines.
const WAIT: f64 = 0.002;

/// The most places that are given of the waiters: one of them may be what emptied the pool.
const PLACES: usize = 4;

pub const RULE: Rule = Rule {
    strength,
    follows_from: |f, other| match other {
        Cause::Deadlock if f.deadlock_is_of_senders => false,
        Cause::Deadlock | Cause::LockContention => {
            f.queue.is_some_and(|queue| queue.is_behind_lock)
        }
        _ => other == Cause::Overload || overload::halts_the_ps(f, other),
    },
    code,
    evidence,
    culprit,
    advice: |f, _| {
        match f.queue.and_then(|queue| queue.wait) {
            Some(WaitTime::Over(_)) => "Nothing is being given back. Free whatever holds it, and look for a path that does not release it.",
            _ => "Make the holders or consumers faster, raise the limit if what is behind it can take more, or refuse the excess early.",
        }
        .into()
    },
};

fn strength(f: &Figures) -> Strength {
    f.deadlocked.ok_or(NO_WAITS)?;
    Ok(f.queue.map_or(0.0, |queue| {
        let is_measured = matches!(queue.wait, Some(WaitTime::About(_) | WaitTime::Over(_)));
        let at_least = queue.goroutines / f.schedules.unwrap_or(0.0);
        all([
            queue.goroutines / WAITERS,
            any([given(is_measured), at_least / WAIT]),
        ])
    }))
}

fn evidence(f: &Figures) -> String {
    let goroutines = f.queue.map_or(0.0, |queue| queue.goroutines);
    let pace = f.queue.and_then(|queue| queue.wait).map(|wait| {
        let rate = number(goroutines / wait.seconds().max(f64::EPSILON));
        match wait {
            WaitTime::Over(_) => format!("It has not moved for {wait}."),
            WaitTime::About(_) => format!("About {rate} a second leave it, after {wait} each."),
            WaitTime::Under(_) => format!("Over {rate} a second leave it, after {wait} each."),
        }
    });
    sentences([
        Some(format!(
            "{} stood in one queue.",
            count(goroutines, "goroutine")
        )),
        pace,
    ])
}

fn code(f: &Figures, seen: &Suspects) -> Vec<Code> {
    let address = f.queue.map(|queue| queue.address);
    let is_chosen =
        |group: &Group| is_queued(group) && group.wait.as_ref().map(|wait| wait.address) == address;
    let mut waiters = Vec::<Code>::new();
    for code in seen
        .groups()
        .filter(|group| is_chosen(group))
        .map(|group| Code::of(group, Role::Waiter, Certainty::Proven))
    {
        match waiters
            .iter_mut()
            .find(|known| known.place() == code.place())
        {
            Some(known) => known.count += code.count,
            None => waiters.push(code),
        }
    }
    waiters.truncate(PLACES);
    [waiters, seen.holders(is_chosen)].concat()
}

fn culprit(found: &Finding) -> Option<String> {
    let wait = found.code.first()?.wait.as_ref()?;
    let is_stuck = matches!(found.figures.queue?.wait, Some(WaitTime::Over(_)));
    let unused = match wait.object {
        Object::DatabasePool { .. } => {
            "No goroutine is using a connection, so they are kept by Rows or transactions that nobody closed."
        }
        Object::HttpPool { .. } => {
            "No goroutine is using a connection, so they are kept by response bodies that nobody closed."
        }
        _ => "No goroutine that holds a part of it was found.",
    };
    Some(sentences([
        Some(format!("They wait {}: {}.", wait.object, found.places()?)),
        found.chain(),
        (is_stuck && found.chain().is_none()).then(|| unused.into()),
    ]))
}
