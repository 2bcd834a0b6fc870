//! Why a figure is absent.

use crate::history::{Figure, Frame};
use crate::layout::Gap;

const NO_SUCH_THING: &str = "its runtime has no such thing";

/// The figures that come from the kernel's accounts, of which no gap in a layout tells.
const FROM_KERNEL: [(Figure, &str, &str); 2] = [
    (
        Figure::CpuWait,
        "waiting for a CPU",
        "the kernel keeps no scheduler statistics for its threads",
    ),
    (
        Figure::Throttled,
        "the CPU quota",
        "its cgroup is out of the agent's sight",
    ),
];

/// The gaps of a process, and what else `frame` lacks for want of a source.
pub fn blind_spots(gaps: &[Gap], frame: &Frame) -> Vec<Gap> {
    let lacking = FROM_KERNEL
        .iter()
        .filter(|(figure, ..)| frame.is_known() && frame.get(*figure).is_none());
    let lacking = lacking.map(|&(_, what, why)| Gap {
        what: what.into(),
        why: why.into(),
    });
    gaps.iter().cloned().chain(lacking).collect()
}

/// Why a process with these blind spots has no `figure`.
pub fn why(figure: Figure, blind_spots: &[Gap]) -> &str {
    use Figure::*;
    let subject = match figure {
        Goroutines => "the number of goroutines",
        LatencyP50 | LatencyP99 => "scheduling latency",
        TimerLatenessP99 => "timer lateness",
        FutexIdleP99 | FutexLockedP99 | FutexOtherP99 => "futex waits",
        MutexWait => "mutex wait",
        WorldStopped => return NO_SUCH_THING,
        CpuWait => FROM_KERNEL[0].1,
        Throttled => FROM_KERNEL[1].1,
        _ => return "it has not been measured yet",
    };
    let gap = blind_spots.iter().find(|gap| gap.what.starts_with(subject));
    gap.map_or(NO_SUCH_THING, |gap| &gap.why)
}
