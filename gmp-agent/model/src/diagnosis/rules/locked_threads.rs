//! A locked goroutine runs only on its own thread, so each switch to it or from it goes through the kernel.

use super::{Rule, Strength, all};
use crate::diagnosis::{Code, Figures, Role};
use crate::words::{count, number, percent, time};

/// Wake-ups of locked threads a second. A loop that draws frames or polls each millisecond has fewer.
const WAKEUPS: f64 = 1500.0;

/// The CPU time to a wake-up under which the switches, at 10 to 20 µs each, are a real part of it.
const CPU_PER_WAKEUP: f64 = 200e-6;

pub const RULE: Rule = Rule {
    strength,
    follows_from: |_, _| false,
    evidence,
    advice: |_, _| {
        "Lock the thread only around the calls that need it, or send those calls to one locked \
         goroutine in batches."
            .into()
    },
    code: |_, seen| seen.most(Role::Holder, Code::origin, |group| group.locked),
    culprit: |found| Some(format!("Locked: {}.", found.origins(Role::Holder)?)),
};

fn strength(f: &Figures) -> Strength {
    let unseen = "without eBPF, threads cannot be told apart in another PID namespace";
    let wakeups = f.locked_wakeups.ok_or(unseen)?;
    Ok(all([wakeups / WAKEUPS, CPU_PER_WAKEUP / (f.cpu / wakeups)]))
}

fn evidence(f: &Figures) -> String {
    let wakeups = f.locked_wakeups.unwrap_or(0.0);
    format!(
        "Locked threads, of which it has {}, were woken {} times a second: once for each {} of CPU \
         time. It used {}, {} of that in the kernel.",
        number(f.locked_threads),
        number(wakeups),
        time(f.cpu / wakeups),
        count(f.cpu, "core"),
        percent(f.system_cpu / f.cpu.max(f64::EPSILON)),
    )
}
