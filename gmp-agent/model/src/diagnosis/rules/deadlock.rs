//! Waits that cannot end: a cycle, or nobody left to release them. The rest of the process may be serving.

use super::{NO_WAITS, Rule, Strength};
use crate::diagnosis::waits::deadlock;
use crate::diagnosis::{Cause, Certainty, Code, Figures, Finding, Role, Suspects, chain};
use crate::facts::{FINALIZERS, Root};
use crate::words::{count, sentences, time};

/// The seconds for which they must be seen not to move. A proof needs only a second look.
const IF_PROVEN: f64 = 0.3;
const IF_LIKELY: f64 = 3.0;

pub const RULE: Rule = Rule {
    strength,
    // Senders that keep coming are more simply a leak.
    follows_from: |f, other| other == Cause::GoroutineLeak && f.deadlock_is_of_senders,
    code,
    evidence: |f| {
        let stuck = f.deadlocked.unwrap_or_default();
        format!(
            "{} cannot go on, and none of those at the root has moved in {}.",
            count(stuck.goroutines, "goroutine"),
            time(stuck.seconds)
        )
    },
    culprit,
    advice: |_, _| {
        "Keep this output and restart the process: it will not recover by itself. Then take locks in one \
         order, do not wait on a channel while holding one, and release on every path with defer."
            .into()
    },
};

fn strength(f: &Figures) -> Strength {
    let stuck = f.deadlocked.ok_or(NO_WAITS)?;
    Ok(stuck.seconds
        / if stuck.is_proven {
            IF_PROVEN
        } else {
            IF_LIKELY
        })
}

/// The chain from the surest of the hung, and the largest crowd that it holds up.
fn code(_: &Figures, seen: &Suspects) -> Vec<Code> {
    let Some(dump) = seen.dumps.back() else {
        return Vec::new();
    };
    let hung = (dump.groups.iter().enumerate())
        .filter_map(|(at, group)| Some((at, group, deadlock(group)?)));
    let is_lock =
        |group: &crate::facts::Group| group.object().is_some_and(|object| object.is_lock());
    let surest = hung.clone().min_by_key(|&(_, group, hang)| {
        (!hang.is_proven, hang.since, !hang.is_root, !is_lock(group))
    });
    let Some((at, group, hang)) = surest else {
        return Vec::new();
    };
    let certainty = if hang.is_proven {
        Certainty::Proven
    } else {
        Certainty::Likely
    };
    let mut code = vec![Code {
        count: hang.count,
        ..Code::of(group, Role::Waiter, certainty)
    }];
    code.extend(chain::follow(dump, at, 2));
    let behind = hung
        .filter(|(_, group, _)| code.iter().all(|told| told.stack != group.stack))
        .max_by_key(|(.., hang)| hang.count);
    code.extend(behind.map(|(_, group, hang)| Code {
        count: hang.count,
        ..Code::of(group, Role::Waiter, certainty)
    }));
    code
}

fn culprit(found: &Finding) -> Option<String> {
    let mut waiters = found.code.iter().filter(|code| code.link.is_none());
    let first = waiters.next()?;
    let is_finalizer =
        (first.stack.origin.function.as_deref()).is_some_and(|name| FINALIZERS.contains(&name));
    let root = match first.wait.as_ref()?.hang.map(|hang| hang.root) {
        _ if is_finalizer => {
            "It is the goroutine that runs finalizers, so no other runs, and no object that has one is freed"
        }
        Some(Root::Cycle) => "That closes a cycle",
        Some(Root::NoHolder) => "No live goroutine holds that lock",
        Some(Root::NobodyLeft) => "No goroutine is left to call Done",
        _ => "No other goroutine can reach that channel",
    };
    let tell = |code: &Code| {
        format!(
            "{} {}.",
            count(code.count as f64, "goroutine"),
            code.doing()
        )
    };
    Some(sentences([
        Some(format!("Stuck: {}", tell(first))),
        found.chain(),
        Some(format!("{root} ({}).", first.certainty.name())),
        waiters
            .next()
            .map(|code| format!("Stuck too: {}", tell(code))),
    ]))
}
