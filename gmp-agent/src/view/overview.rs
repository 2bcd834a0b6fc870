//! The host's processes, worst first.

use crate::diagnose::{self, Cause, Finding};
use crate::fleet::{Fleet, Unwatched, Watch};
use crate::history::{self, Figure, Frame, Second};
use crate::ids::Pid;
use crate::layout::Runtime;
use crate::observe::Refusal;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Every process that has a scheduler, or may have one.
#[derive(Serialize)]
pub struct Overview {
    /// When this was made.
    pub now: Second,
    /// The watched ones, worst first.
    pub processes: Vec<Summary>,
    /// The others.
    pub unwatched: Vec<Unseen>,
}

/// One watched process, now.
#[derive(Serialize)]
pub struct Summary {
    /// Its id.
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

/// A finding, with its cause in words.
#[derive(Clone, Serialize)]
pub struct Problem {
    /// One line.
    pub description: &'static str,
    /// The rest.
    #[serde(flatten)]
    pub finding: Finding,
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
    /// How many.
    pub count: usize,
    /// Why.
    pub reason: String,
    /// Which, for one who may know.
    pub pids: Vec<Pid>,
}

impl Overview {
    /// The metrics only count the processes that are not watched, so only a reader that
    /// `is_trusted` learns which they are and what was found in them.
    pub fn of(fleet: &Fleet, is_trusted: bool) -> Self {
        let watches = fleet.watches();
        let mut processes = Vec::from_iter(watches.iter().map(|watch| Summary::of(watch)));
        processes.sort_by_cached_key(|p| (p.rank(), p.service.clone(), p.replica));
        Self {
            now: history::now(),
            processes,
            unwatched: Unseen::all(fleet.unwatched(), is_trusted),
        }
    }
}

impl Summary {
    pub(super) fn of(watch: &Watch) -> Self {
        let layout = watch.subject.layout();
        let ended = watch.has_ended().then(|| "it has ended".into());
        let unreadable = ended.or_else(|| watch.reading().err());
        let findings = unreadable.is_none().then(|| watch.findings());
        let history = watch.history();
        let latest = history.latest().filter(|_| unreadable.is_none());
        let episodes = history.episodes().iter();
        let last = episodes.min_by_key(|episode| Reverse(episode.seconds.end));
        Self {
            pid: watch.subject.pid(),
            service: watch.service.clone(),
            replica: watch.replica,
            runtime: layout.runtime,
            build: match layout.version.starts_with(char::is_alphabetic) {
                true => layout.version.clone(),
                false => format!("{} {}", layout.runtime.name(), layout.version),
            },
            is_judged: latest.is_some_and(|(_, frame)| frame.is_judged()),
            findings: findings.into_iter().flatten().map(Problem::from).collect(),
            last_trouble: last.map(|episode| (episode.finding.cause, episode.seconds.end)),
            vitals: latest.map_or_else(Vitals::default, |(_, frame)| frame.into()),
            unreadable,
        }
    }

    /// Lower is worse. Queues count in coarse steps, so that the list does not shuffle each second.
    fn rank(&self) -> impl Ord + use<> {
        let worst = self.findings.first().map(|problem| problem.finding.cause);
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
    /// What is wrong with `watch`, with the code named. It reads the process, which can take for ever.
    pub fn named(watch: &Watch) -> Vec<Self> {
        Vec::from_iter(diagnose::explain(watch).into_iter().map(Self::from))
    }
}

impl From<Finding> for Problem {
    fn from(finding: Finding) -> Self {
        let description = finding.cause.description();
        Self {
            description,
            finding,
        }
    }
}

impl From<&Frame> for Vitals {
    fn from(frame: &Frame) -> Self {
        Self {
            maxprocs: frame.get(Figure::Maxprocs),
            runnable: frame.sum(&[Figure::LocalQueues, Figure::GlobalQueue]),
            latency_p99: frame.get(Figure::LatencyP99),
            goroutines: frame.get(Figure::Goroutines),
            threads: frame.sum(&Figure::THREADS),
            cpu: frame.get(Figure::Cpu),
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
