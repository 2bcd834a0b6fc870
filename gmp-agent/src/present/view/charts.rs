//! The charts of one process.

use gmp_model::history::{Cell, Figure, KEPT_FOR, Load, Second, Unit};
use serde::Serialize;

/// Where a logarithmic axis starts, in seconds.
pub const SHORTEST_TIME: f64 = 1e-6;

/// Some figures of one unit, over time.
#[derive(Debug, Serialize)]
pub struct Chart {
    pub title: &'static str,
    /// How to read it.
    pub note: &'static str,
    pub unit: Unit,
    pub shape: Shape,
    /// The least that its axis reaches, so that noise does not look like an event.
    pub least_top: f64,
    /// The most telling first.
    pub lines: &'static [Line],
}

/// How a chart is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// The figures are parts of a whole.
    Stacked,
    /// Each figure by itself.
    Linear,
    /// The same, on a logarithmic scale.
    Logarithmic,
}

/// One figure in a chart.
#[derive(Debug, Serialize)]
pub struct Line {
    pub figure: Figure,
    /// Its name there.
    pub label: &'static str,
    /// It harms nobody, and must not draw the eye.
    pub is_harmless: bool,
}

const fn line(figure: Figure, label: &'static str) -> Line {
    Line {
        figure,
        label,
        is_harmless: false,
    }
}

const fn harmless(figure: Figure, label: &'static str) -> Line {
    Line {
        is_harmless: true,
        ..line(figure, label)
    }
}

/// In the order of the questions that they answer.
pub const CHARTS: [Chart; 8] = [
    Chart {
        title: "Runnable goroutines",
        note: "Goroutines that are ready and wait for a P, as a mean over each second.",
        unit: Unit::Mean,
        shape: Shape::Stacked,
        least_top: 1.0,
        lines: &[
            line(Figure::GlobalQueue, "global queue"),
            line(Figure::LocalQueues, "Ps' queues"),
        ],
    },
    Chart {
        title: "Scheduling latency",
        note: "From runnable to running. A timer that fires late is not in that, so it has a line \
               of its own.",
        unit: Unit::Seconds,
        shape: Shape::Logarithmic,
        least_top: 0.01,
        lines: &[
            line(Figure::LatencyP99, "p99"),
            line(Figure::TimerLatenessP99, "timers p99"),
            harmless(Figure::LatencyP50, "median"),
        ],
    },
    Chart {
        title: "Goroutines",
        note: "A leak is growth, not a large count.",
        unit: Unit::Count,
        shape: Shape::Stacked,
        least_top: 4.0,
        lines: &[line(Figure::Goroutines, "live")],
    },
    Chart {
        title: "Threads by state",
        note: "A detached thread runs a goroutine whose P was taken away.",
        unit: Unit::Count,
        shape: Shape::Stacked,
        least_top: 4.0,
        lines: &[
            line(Figure::ThreadsRunning, "running"),
            line(Figure::ThreadsSyscall, "syscall"),
            line(Figure::ThreadsSpinning, "spinning"),
            line(Figure::ThreadsDetached, "detached"),
            line(Figure::ThreadsOther, "other"),
            harmless(Figure::ThreadsIdle, "idle"),
        ],
    },
    Chart {
        title: "CPU, in cores",
        note: "Threads that wait for a CPU point to a quota or a neighbour.",
        unit: Unit::Mean,
        shape: Shape::Linear,
        least_top: 1.0,
        lines: &[
            line(Figure::Cpu, "used"),
            line(Figure::CpuWait, "waited for"),
        ],
    },
    Chart {
        title: "Process halted",
        note: "The share of the quota's periods in which it ran out, and of the time for which the \
               runtime stopped the world.",
        unit: Unit::Share,
        shape: Shape::Linear,
        least_top: 0.1,
        lines: &[
            line(Figure::WorldStopped, "world stopped"),
            line(Figure::Throttled, "throttled"),
        ],
    },
    Chart {
        title: "Waiting for locks",
        note: "Seconds of mutex wait a second, which is the mean number of goroutines that wait.",
        unit: Unit::Mean,
        shape: Shape::Stacked,
        least_top: 1.0,
        lines: &[line(Figure::MutexWait, "goroutines")],
    },
    Chart {
        title: "Futex wait, p99",
        note: "Idle threads sleep on a futex, which harms nobody. A locked thread waits for its own \
               goroutine. The rest are locks in the runtime or in a library.",
        unit: Unit::Seconds,
        shape: Shape::Logarithmic,
        least_top: 0.01,
        lines: &[
            line(Figure::FutexOtherP99, "other"),
            line(Figure::FutexLockedP99, "locked"),
            harmless(Figure::FutexIdleP99, "idle"),
        ],
    },
];

/// What a reader needs to make sense of the entries of any process.
#[derive(Serialize)]
pub struct Legend {
    span: Second,
    charts: &'static [Chart],
    /// By [`Cell`].
    loads: Vec<Option<Load>>,
}

impl Default for Legend {
    fn default() -> Self {
        Self {
            span: KEPT_FOR,
            charts: &CHARTS,
            loads: (0..=u8::MAX).map(|code| Cell(code).load()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_chart_has_figures_of_its_own_unit() {
        for chart in super::CHARTS {
            let is_own = |line: &super::Line| line.figure.unit() == chart.unit;
            assert!(chart.lines.iter().all(is_own), "{}", chart.title);
        }
    }
}
