//! Why a figure is absent.

use gmp_model::facts::{Gap, Missing};
use gmp_model::history::{Entry, Figure};

/// The gaps of a process, and what `entry` lacks of the kernel's accounts.
pub fn blind_spots(gaps: &[Gap], entry: &Entry) -> Vec<Gap> {
    let lacks = |figure| entry.is_known() && entry.get(figure).is_none();
    let (no_statistics, out_of_sight) = (
        Missing::CpuWait.because("the kernel keeps no scheduler statistics for its threads"),
        Missing::Quota.because("its cgroup is out of the agent's sight"),
    );
    let mut all = gaps.to_vec();
    all.extend(lacks(Figure::CpuWait).then_some(no_statistics));
    all.extend(lacks(Figure::Throttled).then_some(out_of_sight));
    all
}

/// Why a process with these blind spots has no `figure`.
pub fn why(figure: Figure, blind_spots: &[Gap]) -> &str {
    use Figure::*;
    let sources: &[Missing] = match figure {
        Goroutines => &[Missing::GoroutineCount],
        LatencyP50 | LatencyP99 => &[Missing::Latency, Missing::Probes],
        TimerLatenessP99 => &[Missing::TimerLateness],
        FutexIdleP99 | FutexLockedP99 | FutexOtherP99 => &[Missing::FutexWaits],
        MutexWait => &[Missing::MutexWait],
        WorldStopped => &[],
        CpuWait => &[Missing::CpuWait],
        Throttled => &[Missing::Quota],
        _ => return "it has not been measured yet",
    };
    let gap = blind_spots.iter().find(|gap| sources.contains(&gap.what));
    gap.map_or("its runtime has no such thing", |gap| &gap.why)
}
