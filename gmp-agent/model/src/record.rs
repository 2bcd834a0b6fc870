//! What is recorded about one watched process. Nothing here can wait on it.

use crate::diagnosis::{Cause, Finding, Monitor};
use crate::facts::{Dump, Gap, Observation, Reading, Runtime, Sums};
use crate::history::History;
use crate::ids::{ProcessKey, Time};
use gmp_abi::WaitReason;
use std::ops::Range;
use std::sync::Arc;

/// What a process runs, which holds for as long as it is watched.
pub struct Program {
    /// The base name of its executable.
    pub exe: String,
    /// Its kind of runtime.
    pub runtime: Runtime,
    /// That runtime's version, such as `go1.26.3`.
    pub version: String,
    /// The reasons for which its goroutines can wait.
    pub wait_reasons: Vec<WaitReason>,
    /// What is absent from its readings, and why.
    pub gaps: Vec<Gap>,
}

/// What a process is called. A change of these does not end its record.
#[derive(Clone, Default)]
pub struct Labels {
    /// Its service.
    pub service: String,
    /// The lowest number that no other process of that service had.
    pub replica: u32,
}

/// All that changes.
#[derive(Default)]
pub struct Record {
    /// What it is called now.
    pub labels: Labels,
    /// The last observation, with the times from which it holds and until which it may be served.
    pub observation: Option<(Arc<Observation>, Range<Time>)>,
    /// The last failure to read it, since that observation.
    pub error: Option<String>,
    /// From the last finished walk, which in a large process takes many seconds.
    pub dump: Option<Dump>,
    /// What the rules make of it.
    pub monitor: Monitor,
    /// Its last minutes.
    pub history: History,
}

/// A copy of what is known about a process now.
pub struct Snapshot {
    /// Which process.
    pub key: ProcessKey,
    /// What it runs.
    pub program: Arc<Program>,
    /// What it is called.
    pub labels: Labels,
    /// Its totals, or why there are none.
    pub reading: Result<Reading, String>,
    /// Its goroutines.
    pub dump: Option<Dump>,
    /// What is wrong with it, most serious first. They name no code.
    pub findings: Vec<Finding>,
    /// Whether each of [`Cause::ALL`] holds, or `None` where that cannot be checked.
    pub states: [Option<bool>; Cause::ALL.len()],
}

impl Record {
    /// The last observation with the latest `sums`, unless that is too old.
    pub fn reading(&self, now: Time, sums: Sums) -> Result<Reading, String> {
        match &self.observation {
            Some((observed, valid)) if now < valid.end => Ok(Reading {
                sums,
                observed: observed.clone(),
                observed_at: valid.start,
            }),
            _ => Err((self.error.clone()).unwrap_or("its memory does not answer".into())),
        }
    }
}
