//! Goroutines start, park and stay. A leak is growth that goes on, whatever the count.

use super::{Rule, Strength, any};
use crate::diagnosis::waits::SiteKey;
use crate::diagnosis::{Cause, Certainty, Code, Figures, Finding, Role, Suspects, Trend};
use crate::words::{count, number, time};

/// The steady gain within a window.
const GROWTH: f64 = 8.0;

/// The same over ten minutes.
const SLOW_GROWTH: f64 = 20.0;

pub const RULE: Rule = Rule {
    strength,
    // Whatever holds requests up makes their goroutines pile up, and those that serve them.
    follows_from: |_, other| {
        matches!(
            other,
            Cause::Overload | Cause::LockContention | Cause::ThreadGrowth
        )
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
    let over = |threshold: f64| move |trend: Trend| (trend, trend.growth() / threshold);
    [
        (f.parked_at_site.filter(are_new).filter(add_to_the_whole)).map(over(GROWTH)),
        f.parked.filter(are_new).map(over(GROWTH)),
        f.parked_floor.map(over(SLOW_GROWTH)),
    ]
}

fn strength(f: &Figures) -> Strength {
    f.parked
        .or(f.parked_at_site)
        .ok_or("its goroutines cannot be counted")?;
    Ok(any(
        trends(f).map(|trend| trend.map_or(0.0, |(_, strength)| strength))
    ))
}

fn evidence(f: &Figures) -> String {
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
    let growing = parked().find(|group| SiteKey::of(group) == f.site);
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
    Some(format!(
        "{who}{reason} {}. Each is {}.",
        code.place(),
        code.origin()
    ))
}
