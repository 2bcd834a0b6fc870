//! The rules, one to a cause. Each is a pure function of the figures.

mod cpu_quota;
mod cpu_starved;
mod goroutine_leak;
mod lock_contention;
mod locked_threads;
mod long_running;
mod overload;
mod stop_the_world;
mod stopped;
mod thread_growth;
mod wakeup_churn;

pub use cpu_starved::has_neighbours;

use super::code::Code;
use super::{Cause, Figures, Finding};
use crate::layout::Terms;

/// The signs of a cause as a multiple of their thresholds, so that it holds from 1 up; or why it
/// cannot be checked.
pub type Strength = Result<f64, &'static str>;

/// All that is known about one cause.
pub struct Rule {
    pub strength: fn(&Figures) -> Strength,
    /// Whether this other cause, if it holds too, accounts for the signs. No chain may be a circle.
    pub follows_from: fn(&Figures, Cause) -> bool,
    pub evidence: fn(&Figures) -> String,
    pub advice: fn(&Figures, &Terms) -> String,
    /// A sentence that names the code, or the other process, that is responsible.
    pub culprit: fn(&Code) -> Option<String>,
}

impl Rule {
    pub fn finding(&self, cause: Cause, figures: &Figures, terms: &Terms) -> Finding {
        Finding {
            cause,
            evidence: (self.evidence)(figures),
            advice: (self.advice)(figures, terms),
        }
    }
}

pub fn rule(cause: Cause) -> &'static Rule {
    match cause {
        Cause::Stopped => &stopped::RULE,
        Cause::CpuQuota => &cpu_quota::RULE,
        Cause::CpuStarved => &cpu_starved::RULE,
        Cause::StopTheWorld => &stop_the_world::RULE,
        Cause::Overload => &overload::RULE,
        Cause::LockContention => &lock_contention::RULE,
        Cause::LongRunning => &long_running::RULE,
        Cause::ThreadGrowth => &thread_growth::RULE,
        Cause::GoroutineLeak => &goroutine_leak::RULE,
        Cause::LockedThreads => &locked_threads::RULE,
        Cause::WakeupChurn => &wakeup_churn::RULE,
    }
}

/// Every sign is needed, so the weakest counts. One that is no number, such as 0 / 0, is not there.
fn all<const N: usize>(signs: [f64; N]) -> f64 {
    let known = signs.map(|sign| if sign.is_nan() { 0.0 } else { sign });
    known.into_iter().fold(f64::INFINITY, f64::min)
}

/// One sign is enough, so the strongest counts.
fn any<const N: usize>(signs: [f64; N]) -> f64 {
    signs.into_iter().fold(0.0, f64::max)
}

/// A sign that is either there or not.
fn given(holds: bool) -> f64 {
    if holds { f64::INFINITY } else { 0.0 }
}

const NO_SCHEDSTAT: &str = "the kernel keeps no scheduler statistics (CONFIG_SCHED_INFO)";
