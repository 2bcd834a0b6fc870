//! The host's processes, worst first.

use crate::fleet::{Fleet, Unwatched, Watch};
use crate::host::{Refusal, clock};
use gmp_model::diagnosis::{Cause, Finding};
use gmp_model::facts::Runtime;
use gmp_model::history::{Entry, Figure, History, Second};
use gmp_model::ids::Pid;
use gmp_model::record::{Program, Snapshot};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Every process that has a scheduler, or may have one.
#[derive(Serialize)]
pub struct Overview {
    /// When this was made.
    pub now: Second,
    /// The watched ones, worst first.
    pub processes: Vec<Summary>,
    pub unwatched: Vec<Unseen>,
}

/// One watched process, now.
#[derive(Serialize)]
pub struct Summary {
    pub pid: Pid,
    /// As in its metrics.
    pub service: String,
    /// As in its metrics.
    pub replica: u32,
    /// As in its metrics.
    pub runtime: Runtime,
    /// Its runtime and that runtime's version, such as `go1.26.3` or `gmp 0.1.0`.
    pub build: String,
    /// Why it cannot be read now, if it cannot.
    pub unreadable: Option<String>,
    /// Whether it has been watched long enough for findings.
    pub is_judged: bool,
    /// What is wrong, most serious first.
    pub findings: Vec<Problem>,
    /// The last cause that held, and the second in which it no longer did.
    pub last_trouble: Option<(Cause, Second)>,
    /// Its last second.
    #[serde(flatten)]
    pub vitals: Vitals,
}

/// A finding in words.
#[derive(Clone, Serialize)]
pub struct Problem {
    /// Its cause in one line.
    pub description: &'static str,
    pub cause: Cause,
    pub evidence: String,
    /// The same as a list, with each link of a chain of waits.
    pub points: Vec<String>,
    pub advice: String,
}

/// The few figures that stand for a process in a list. `None` is absent.
#[derive(Default, Serialize)]
pub struct Vitals {
    /// The number of Ps.
    pub maxprocs: Option<f64>,
    /// Goroutines in all the run queues.
    pub runnable: Option<f64>,
    /// From runnable to running, in seconds.
    pub latency_p99: Option<f64>,
    /// Live goroutines.
    pub goroutines: Option<f64>,
    /// Ms.
    pub threads: Option<f64>,
    /// In cores.
    pub cpu: Option<f64>,
}

/// Processes that are not watched, for one reason.
#[derive(Serialize)]
pub struct Unseen {
    pub count: usize,
    pub reason: String,
    /// Which, for one who may know.
    pub pids: Vec<Pid>,
}

impl Overview {
    /// The metrics only count the processes that are not watched, so only a reader that
    /// `is_trusted` learns which they are and what was found in them.
    pub fn of(fleet: &Fleet, is_trusted: bool) -> Self {
        let watches = fleet.watches();
        let mut processes = Vec::from_iter(watches.iter().map(|watch| {
            let snapshot = watch.snapshot();
            watch.history(|history| Summary::of(&snapshot, history))
        }));
        processes.sort_by_cached_key(|p| (p.rank(), p.service.clone(), p.replica));
        Self {
            now: clock::second(),
            processes,
            unwatched: Unseen::all(fleet.unwatched(), is_trusted),
        }
    }
}

impl Summary {
    pub(super) fn of(snapshot: &Snapshot, history: &History) -> Self {
        let Program {
            runtime, version, ..
        } = &*snapshot.program;
        let unreadable = snapshot.reading.as_ref().err().cloned();
        let findings = snapshot.findings.iter().filter(|_| unreadable.is_none());
        let latest = history
            .latest(clock::second())
            .filter(|_| unreadable.is_none());
        let episodes = history.episodes().iter();
        let last = episodes.min_by_key(|episode| Reverse(episode.seconds.end));
        Self {
            pid: snapshot.key.pid,
            service: snapshot.labels.service.clone(),
            replica: snapshot.labels.replica,
            runtime: *runtime,
            build: match version.starts_with(char::is_alphabetic) {
                true => version.clone(),
                false => format!("{} {version}", runtime.name()),
            },
            is_judged: latest.is_some_and(|(_, entry)| entry.is_judged()),
            findings: findings
                .map(|found| Problem::new(found, *runtime))
                .collect(),
            last_trouble: last.map(|episode| (episode.finding.cause, episode.seconds.end)),
            vitals: latest.map_or_else(Vitals::default, |(_, entry)| entry.into()),
            unreadable,
        }
    }

    /// Lower is worse. Queues count in coarse steps, so that the list does not shuffle each second.
    fn rank(&self) -> impl Ord + use<> {
        let worst = self.findings.first().map(|problem| problem.cause);
        let queues = self.vitals.runnable.zip(self.vitals.maxprocs);
        let depth = queues.map_or(0, |(runnable, ps)| (runnable / ps) as u64);
        (
            (worst.is_none(), worst),
            self.unreadable.is_none(),
            Reverse(depth.checked_ilog(4)),
            self.last_trouble.is_none(),
        )
    }
}

impl Problem {
    pub fn new(finding: &Finding, runtime: Runtime) -> Self {
        Self {
            description: finding.cause.description(),
            cause: finding.cause,
            evidence: finding.evidence(),
            points: finding.points(),
            advice: finding.advice(runtime),
        }
    }

    /// What is wrong with `watch`, with the code named. It reads the process, which can take for ever.
    pub async fn blamed(watch: Arc<Watch>) -> Result<Vec<Self>, gmp_inspect::Error> {
        let (runtime, findings) = (watch.program.runtime, watch.explain().await?);
        Ok(Vec::from_iter(
            findings.iter().map(|found| Self::new(found, runtime)),
        ))
    }
}

impl From<&Entry> for Vitals {
    fn from(entry: &Entry) -> Self {
        Self {
            maxprocs: entry.get(Figure::Maxprocs),
            runnable: entry.sum(&[Figure::LocalQueues, Figure::GlobalQueue]),
            latency_p99: entry.get(Figure::LatencyP99),
            goroutines: entry.get(Figure::Goroutines),
            threads: entry.sum(&Figure::THREADS),
            cpu: entry.get(Figure::Cpu),
        }
    }
}

impl Unseen {
    fn all(unwatched: Vec<Unwatched>, is_trusted: bool) -> Vec<Self> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for Unwatched { pid, refusal } in unwatched {
            let reason = match is_trusted || refusal == Refusal::Denied {
                true => refusal.to_string(),
                false => refusal.state().into(),
            };
            by_reason.entry(reason).or_default().push(pid);
        }
        let unseen = |(reason, pids): (_, Vec<_>)| Self {
            count: pids.len(),
            reason,
            pids: if is_trusted { pids } else { Vec::new() },
        };
        by_reason.into_iter().map(unseen).collect()
    }
}
