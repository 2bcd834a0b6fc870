//! A signal, a debugger or a cgroup's freezer keeps the process from running.

use super::Rule;
use crate::diagnosis::Figures;
use crate::facts::Suspension;
use crate::words::percent;

/// The share of the time for which it is held.
const SUSPENDED: f64 = 0.1;

pub const RULE: Rule = Rule {
    strength: |f| Ok(f.suspended_share / SUSPENDED),
    follows_from: |_, _| false,
    evidence,
    advice: |f, _| advice(f).into(),
    code: |_, _| Vec::new(),
    culprit: |_| None,
};

fn evidence(f: &Figures) -> String {
    let state = match f.suspension {
        Some(Suspension::Signal) => "stopped by a signal".into(),
        Some(Suspension::Tracer(0)) => "held by a debugger or tracer".into(),
        Some(Suspension::Tracer(pid)) => format!("held by a debugger or tracer, process {pid},"),
        Some(Suspension::Freezer) => "frozen with its cgroup".into(),
        None => "stopped, traced or frozen".into(),
    };
    format!(
        "It was {state} for {} of the time.",
        percent(f.suspended_share)
    )
}

fn advice(f: &Figures) -> &'static str {
    match f.suspension {
        Some(Suspension::Signal) => {
            "Continue it with `kill -CONT`. If it stops again, look for a CPU limiter, or for a \
             background job that uses its terminal."
        }
        Some(Suspension::Tracer(_)) => "Let the debugger continue, or detach it.",
        Some(Suspension::Freezer) => "Thaw it: `systemctl thaw`, or unpause its container.",
        None => "Find what keeps stopping it: a CPU limiter, a tracer, or a checkpoint.",
    }
}
