//! What is absent from the reports, and why.

use crate::diagnosis::Cause;
use serde::{Serialize, Serializer};

/// Something that is absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    /// What.
    pub what: Missing,
    /// Why, in a user's words.
    pub why: String,
}

/// A fact that can be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`name` says what each is")]
pub enum Missing {
    GoroutineList,
    GoroutineCount,
    GoroutinesCreated,
    Dump,
    Channels,
    Latency,
    Probes,
    TimerLateness,
    TimeSlices,
    MutexWait,
    Stops,
    OtherStops,
    Preemptions,
    CgoCalls,
    FutexWaits,
    Housekeeping,
    CpuWait,
    Quota,
    TracedGoroutines,
    TracedThreads,
    /// Whether this cause holds.
    Check(Cause),
}

impl Missing {
    /// In a user's words.
    pub fn name(self) -> &'static str {
        match self {
            Self::GoroutineList => "the list of goroutines",
            Self::GoroutineCount => "the number of goroutines",
            Self::GoroutinesCreated => "goroutines created",
            Self::Dump => "where its goroutines wait",
            Self::Channels => "which channel each goroutine waits on",
            Self::Latency => "scheduling latency",
            Self::Probes => "scheduling latency, run length and steal size",
            Self::TimerLateness => "timer lateness",
            Self::TimeSlices => "the length of time slices",
            Self::MutexWait => "mutex wait",
            Self::Stops => "the total of stops of the world",
            Self::OtherStops => "the exact time of stops other than the collector's",
            Self::Preemptions => "preemptions",
            Self::CgoCalls => "cgo calls",
            Self::FutexWaits => "futex waits",
            Self::Housekeeping => "telling a housekeeping thread's futex waits from others",
            Self::CpuWait => "waiting for a CPU",
            Self::Quota => "the CPU quota",
            Self::TracedGoroutines => "every run, steal, hand-off and wait of a goroutine",
            Self::TracedThreads => "the threads' futex and CPU waits",
            Self::Check(cause) => cause.name(),
        }
    }

    /// The gap where this is absent.
    pub fn because(self, why: impl ToString) -> Gap {
        let (what, why) = (self, why.to_string());
        Gap { what, why }
    }
}

impl Serialize for Missing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {}", self.what.name(), self.why)
    }
}
