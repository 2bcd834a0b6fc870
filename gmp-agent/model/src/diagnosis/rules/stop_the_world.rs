//! The runtime halts every goroutine, for the collector or because the program asks it to.

use super::{Rule, Strength};
use crate::diagnosis::{Cause, Figures, Finding};
use crate::words::percent;

/// The share of the time for which the world is stopped.
const STOPPED: f64 = 0.05;

/// From this share on, the stops are enough to fill the queues.
const DOMINANT: f64 = 0.25;

pub const RULE: Rule = Rule {
    strength,
    follows_from,
    evidence: |f| {
        let share = percent(f.stopped_share.unwrap_or(0.0));
        format!("The world was stopped for {share} of the time, and no goroutine ran meanwhile.")
    },
    advice: |_, terms| terms.fewer_stops.into(),
    code: |_, seen| Vec::from_iter(seen.stopper()),
    culprit,
};

fn strength(f: &Figures) -> Strength {
    Ok(f.stopped_share.ok_or("its runtime does not show them")? / STOPPED)
}

pub fn is_dominant(f: &Figures) -> bool {
    f.stopped_share >= Some(DOMINANT)
}

/// A stop waits for every thread, so one that has no CPU draws it out.
fn follows_from(f: &Figures, other: Cause) -> bool {
    let is_kept_waiting = other == Cause::CpuStarved && !super::cpu_starved::is_own_doing(f);
    (other == Cause::CpuQuota || is_kept_waiting) && !is_dominant(f)
}

fn culprit(found: &Finding) -> Option<String> {
    let origin = found.code.first()?.origin();
    Some(format!(
        "The goroutine that runs during the stops is {origin}."
    ))
}
