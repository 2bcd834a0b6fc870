//! Goroutines start, park and stay. A leak is growth that goes on, whatever the count.

use super::{Rule, Strength, all, any};
use crate::diagnosis::recent::PER_CLIENT;
use crate::diagnosis::waits::{SiteKey, is_stuck_sender};
use crate::diagnosis::{Cause, Certainty, Code, Figures, Finding, Role, Suspects, Trend};
use crate::words::{count, number, sentences, time};

/// The steady gain within a window.
const GROWTH: f64 = 8.0;

/// The same over ten minutes.
const SLOW_GROWTH: f64 = 20.0;

/// Senders that nobody can receive from are a leak even if they hardly grow: so many, for so long.
const STUCK_SENDERS: (f64, f64) = (50.0, 1.0);

/// Common leaks, by a function in the stack and whether they wait on a socket.
const SHAPES: [(&str, bool, &str); 6] = [
    (
        "persistConn).readLoop",
        false,
        "Each is an HTTP response whose body was not closed. Close every body, even one that is not read.",
    ),
    (
        "persistConn).readLoop",
        true,
        "Each is an idle HTTP connection. Share one Transport, or give it an IdleConnTimeout.",
    ),
    (
        ").awaitDone",
        false,
        "Each is a query's Rows, or a transaction, that was not closed.",
    ),
    (
        "(*DB).connectionOpener",
        false,
        "Each is a database handle. Call sql.Open once.",
    ),
    (
        "propagateCancel",
        false,
        "Each is a context whose cancel function was not called.",
    ),
    (
        "CallbackSerializer).run",
        false,
        "They belong to gRPC connections that were not closed.",
    ),
];

pub const RULE: Rule = Rule {
    strength,
    // Whatever holds requests up makes their goroutines pile up, and those that serve them.
    follows_from: |f, other| match other {
        Cause::Deadlock => {
            !f.deadlock_is_of_senders
                && f.deadlocked
                    .zip(f.parked)
                    .is_some_and(|(stuck, all)| 4.0 * stuck.goroutines >= all.last - all.first)
        }
        _ => matches!(
            other,
            Cause::Overload
                | Cause::LockContention
                | Cause::BackPressure
                | Cause::ThreadGrowth
                | Cause::DescriptorLimit
        ),
    },
    evidence,
    advice: |_, _| {
        "Give that wait a way to end: a closed channel, a buffer for the one reply, a deadline or a \
         cancelled context. A pool that is still filling or a rise in clients looks the same until it \
         levels off, so look again later if it may be one."
            .into()
    },
    code,
    culprit,
};

/// Each way of looking, the sharpest first, with its strength.
fn trends(f: &Figures) -> [Option<(Trend, f64)>; 3] {
    // Goroutines that only move from one wait to another are no growth.
    let are_new = |trend: &Trend| {
        f.created
            .is_none_or(|rate| rate >= 0.3 * trend.per_second())
    };
    // Nor is one kind that takes the place of another.
    let add_to_the_whole = |site: &Trend| {
        f.parked.is_none_or(|all| {
            let missing = site.per_second() - all.per_second();
            missing <= (0.5 * site.per_second()).max(3.0 * all.error)
        })
    };
    let are_not_clients = |all: &Trend| PER_CLIENT * f.clients_gained < all.last - all.first;
    let over = |threshold: f64| move |trend: Trend| (trend, trend.growth() / threshold);
    [
        (f.parked_at_site.filter(are_new).filter(add_to_the_whole)).map(over(GROWTH)),
        (f.parked.filter(are_new).filter(are_not_clients)).map(over(GROWTH)),
        f.parked_floor.map(over(SLOW_GROWTH)),
    ]
}

fn strength(f: &Figures) -> Strength {
    f.parked
        .or(f.parked_at_site)
        .ok_or("its goroutines cannot be counted")?;
    let growth = any(trends(f).map(|trend| trend.map_or(0.0, |(_, strength)| strength)));
    Ok(any([growth, stuck_senders(f)]))
}

fn stuck_senders(f: &Figures) -> f64 {
    (f.stuck_senders).map_or(0.0, |it| {
        all([
            it.goroutines / STUCK_SENDERS.0,
            it.seconds / STUCK_SENDERS.1,
        ])
    })
}

fn evidence(f: &Figures) -> String {
    let is_growing = trends(f)
        .iter()
        .flatten()
        .any(|&(_, strength)| strength >= 1.0);
    let stuck = f.stuck_senders.filter(|_| stuck_senders(f) >= 1.0).map(|stuck| {
        let (goroutines, seconds) = (count(stuck.goroutines, "goroutine"), time(stuck.seconds));
        format!("{goroutines} have not moved in {seconds}, each sending on a channel that nobody else seems to have.")
    });
    sentences([(is_growing || stuck.is_none()).then(|| growth(f)), stuck])
}

fn growth(f: &Figures) -> String {
    let scopes = [
        "The goroutines parked in one place",
        "Its parked goroutines",
        "Its parked goroutines",
    ];
    let known = trends(f)
        .into_iter()
        .zip(scopes)
        .filter_map(|(trend, scope)| Some((trend?, scope)));
    let clearest = known
        .rev()
        .max_by_key(|((_, strength), _)| (strength.min(1.0) * 100.0) as u32);
    clearest.map_or(String::new(), |((trend, _), scope)| {
        format!(
            "{scope} rose from {} to {} in {}, with no sign of levelling off. That is {} an hour.",
            number(trend.first),
            number(trend.last),
            time(trend.seconds),
            count(trend.per_second() * 3600.0, "goroutine"),
        )
    })
}

fn code(f: &Figures, seen: &Suspects) -> Vec<Code> {
    let parked = || seen.groups().filter(|group| SiteKey::of(group).is_some());
    let is_steady = f.parked_at_site.is_some_and(|trend| trend.is_steady);
    let stuck =
        parked().find(|group| is_stuck_sender(group) && stuck_senders(f) >= 1.0 && !is_steady);
    let growing = stuck.or_else(|| parked().find(|group| SiteKey::of(group) == f.site));
    // Of the two goroutines of an HTTP connection, the reader tells why it is still there.
    let is_writer =
        growing.is_some_and(|group| group.stack.passes_through(&["persistConn).writeLoop"]));
    let growing = parked()
        .find(|group| is_writer && group.stack.passes_through(&[SHAPES[0].0]))
        .or(growing);
    let found =
        (growing.zip(Some(Certainty::Proven))).or(parked().next().zip(Some(Certainty::Likely)));
    Vec::from_iter(found.map(|(group, certainty)| Code::of(group, Role::Waiter, certainty)))
}

fn culprit(found: &Finding) -> Option<String> {
    let code = found.code.first()?;
    let who = match code.certainty {
        Certainty::Proven => "They wait",
        Certainty::Likely => "The largest group waits",
    };
    let reason = (code.reason.as_ref()).map_or(String::new(), |name| format!(" on {name}"));
    let is_on_socket = code.stack.passes_through(&["runtime_pollWait"]);
    let shape = SHAPES
        .iter()
        .find(|&&(call, socket, _)| socket == is_on_socket && code.stack.passes_through(&[call]));
    Some(sentences([
        Some(format!("{who}{reason} {}.", code.place())),
        Some(format!("Each is {}.", code.origin())),
        shape.map(|(.., text)| text.to_string()),
    ]))
}
