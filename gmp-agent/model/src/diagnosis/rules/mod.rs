//! The rules, one to a cause. Each is a pure function of the figures.

mod back_pressure;
mod cpu_quota;
mod cpu_starved;
mod deadlock;
mod descriptor_limit;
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

use super::{Cause, Code, Figures, Finding, Suspects};
use crate::facts::Terms;

/// The signs of a cause as a multiple of their thresholds, so that it holds from 1 up; or why it
/// cannot be checked.
pub type Strength = Result<f64, &'static str>;

/// All that is known about one cause.
pub struct Rule {
    pub strength: fn(&Figures) -> Strength,
    /// Whether this other cause, if it holds too, accounts for the signs. No chain may be a circle.
    pub follows_from: fn(&Figures, Cause) -> bool,
    /// Picks out the code responsible.
    pub code: fn(&Figures, &Suspects) -> Vec<Code>,
    pub evidence: fn(&Figures) -> String,
    /// A sentence that names that code, or the other process responsible.
    pub culprit: fn(&Finding) -> Option<String>,
    pub advice: fn(&Figures, &Terms) -> String,
}

/// The signs of `cause` as a multiple of their thresholds, or why it cannot be checked.
pub fn strength(cause: Cause, figures: &Figures) -> Strength {
    (rule(cause).strength)(figures)
}

pub fn rule(cause: Cause) -> &'static Rule {
    match cause {
        Cause::Stopped => &stopped::RULE,
        Cause::CpuQuota => &cpu_quota::RULE,
        Cause::CpuStarved => &cpu_starved::RULE,
        Cause::StopTheWorld => &stop_the_world::RULE,
        Cause::Deadlock => &deadlock::RULE,
        Cause::DescriptorLimit => &descriptor_limit::RULE,
        Cause::BackPressure => &back_pressure::RULE,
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

const NO_WAITS: &str = "what its goroutines wait on has not been read";
