//! The process has all the descriptors that it may, or has stopped accepting connections.

use super::{Rule, Strength, any, overload};
use crate::diagnosis::{Cause, Code, Figures, Role};
use crate::words::{count, number, sentences};
use gmp_abi::WaitReason;

/// The share of its limit that is free. A server that has run out hovers a few below it.
const FREE: f64 = 0.03;

/// The connections that wait to be accepted, at both ends of the window.
const UNACCEPTED: f64 = 32.0;

pub const RULE: Rule = Rule {
    strength,
    follows_from: |f, other| {
        by_limit(f) < 1.0
            && (other == Cause::Overload
                || other == Cause::Deadlock && !f.deadlock_is_of_senders
                || overload::halts_the_ps(f, other))
    },
    code: |_, seen| {
        seen.most(Role::Holder, Code::place, |group| {
            group.reason == Some(WaitReason::Io)
        })
    },
    evidence,
    culprit: |found| {
        let places = Vec::from_iter(
            found
                .code
                .iter()
                .map(|code| format!("{} {}", number(code.count as f64), code.place())),
        );
        (!places.is_empty()).then(|| {
            format!(
                "Goroutines that wait on descriptors: {}.",
                places.join("; ")
            )
        })
    },
    advice: |f, _| {
        match by_limit(f) >= 1.0 {
            true => "Raise the limit (LimitNOFILE=, or ulimit -n). If they keep piling up, close idle clients sooner, or find what is never closed.",
            false => "Find why its accept loop has stopped: a limit on connections, or slow work inside the loop.",
        }
        .into()
    },
};

fn by_limit(f: &Figures) -> f64 {
    let both = f.descriptors.zip(f.descriptor_limit);
    both.map_or(0.0, |(open, limit)| FREE * limit / (limit - open).max(0.5))
}

fn strength(f: &Figures) -> Strength {
    f.descriptors.ok_or("its descriptors cannot be counted")?;
    Ok(any([by_limit(f), f.unaccepted.unwrap_or(0.0) / UNACCEPTED]))
}

fn evidence(f: &Figures) -> String {
    let [open, limit] = [f.descriptors, f.descriptor_limit].map(|n| number(n.unwrap_or(0.0)));
    let unaccepted = f.unaccepted.filter(|&waiting| waiting > 0.0);
    sentences([
        Some(format!(
            "It had {open} descriptors open, of the {limit} that it may."
        )),
        unaccepted.map(|waiting| {
            format!(
                "{} stood in its accept queue.",
                count(waiting, "connection")
            )
        }),
    ])
}
