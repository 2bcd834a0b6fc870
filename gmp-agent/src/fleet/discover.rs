//! Finds the processes to watch, and lets go of those that have ended.

use super::{Scope, Shared, StartSource, Watch, Worker};
use crate::host::cpu_budget::CpuBudget;
use crate::host::executable::{FileId, Resolver};
use crate::host::process::Names;
use crate::host::{Refusal, process, shortage};
use gmp_model::ids::Pid;
use gmp_model::record::Labels;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// A process that was named and is not watched is probably about to exec, or to start its runtime.
const LOOK_FOR_NAMED_EVERY: Duration = Duration::from_millis(100);

/// The longer a process has not been one to watch, the less often it is looked at, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Where starts are counted by these looks, they come this often while a service keeps restarting,
const LOOK_FOR_RESTARTS_EVERY: Duration = Duration::from_millis(200);

/// or as much less often as keeps them within this.
const RESTARTS: CpuBudget = CpuBudget(1000);

/// A process on which the agent panicked is left alone for this long.
const SET_ASIDE_FOR: Duration = Duration::from_secs(30);

/// A process is taken on only while so many descriptors are free: its own, and the rest for scrapes
/// and for the files that each observation opens. A start with fewer would lose metrics for good.
const FREE_DESCRIPTORS: usize = 16;

/// A process that may have a scheduler, and is not watched.
#[derive(Clone, Debug)]
pub struct Unwatched {
    pub pid: Pid,
    pub refusal: Refusal,
}

pub struct Discovery {
    scope: Scope,
    resolver: Resolver,
    candidates: Mutex<BTreeMap<Pid, Candidate>>,
    /// Each with the end of its pause, and what to say of it until then.
    set_aside: Mutex<BTreeMap<Pid, (Instant, Refusal)>>,
    has_looked: AtomicBool,
}

/// A process that is not watched.
struct Candidate {
    first_seen: Instant,
    /// `None` while a thread looks at it, and once it is a named process that has ended.
    due: Option<Instant>,
    rejection: Rejection,
}

#[derive(Clone, Default)]
struct Rejection {
    /// Its executable, where that alone decides.
    foreign_file: Option<FileId>,
    /// `None` for one that is too young, or that the settings leave out.
    refusal: Option<Refusal>,
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self {
            foreign_file: None,
            refusal: Some(refusal),
        }
    }
}

impl Discovery {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            resolver: Resolver::default(),
            candidates: Mutex::default(),
            set_aside: Mutex::default(),
            has_looked: AtomicBool::new(false),
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn has_looked(&self) -> bool {
        self.has_looked.load(Relaxed)
    }

    pub fn unwatched(&self) -> Vec<Unwatched> {
        let candidates = self.candidates.lock();
        let refused = candidates.iter().filter_map(|(&pid, candidate)| {
            let refusal = candidate.rejection.refusal.clone();
            let refusal = refusal.filter(|refusal| self.scope.is_worth_telling(refusal))?;
            Some(Unwatched { pid, refusal })
        });
        refused.collect()
    }

    /// Leaves a process alone for a while, after a panic with this message, and returns the reason.
    pub fn set_aside(&self, pid: Pid, message: &str) -> Refusal {
        let why = Refusal::Unsupported(format!("a bug made the agent fail on it: {message}"));
        let pause = (Instant::now() + SET_ASIDE_FOR, why.clone());
        self.set_aside.lock().insert(pid, pause);
        why
    }

    /// What was last found of `pid`, if it is due for another look, which is then the caller's.
    fn claim(&self, pid: Pid, now: Instant) -> Option<Rejection> {
        let mut candidates = self.candidates.lock();
        let candidate = candidates.entry(pid).or_insert(Candidate {
            first_seen: now,
            due: Some(now),
            rejection: Rejection::default(),
        });
        candidate.due.take_if(|due| *due <= now)?;
        Some(candidate.rejection.clone())
    }

    fn release(&self, pid: Pid, rejection: Rejection) {
        let mut candidates = self.candidates.lock();
        let Some(candidate) = candidates.get_mut(&pid) else {
            return;
        };
        if let Some(refusal) = &rejection.refusal
            && rejection.refusal != candidate.rejection.refusal
            && (self.scope.is_named() || matches!(refusal, Refusal::Unsupported(_)))
            && !matches!(refusal, Refusal::Gone | Refusal::Shortage(_))
        {
            tracing::warn!("process {pid} is not watched: {refusal}");
        }
        let pause = (candidate.first_seen.elapsed() / 4).min(LONGEST_PAUSE);
        let is_over = self.scope.is_named() && rejection.refusal == Some(Refusal::Gone);
        candidate.due = (!is_over).then(|| Instant::now() + pause);
        candidate.rejection = rejection;
    }

    /// The candidate stays claimed until the next round, for any thread that has listed it already.
    fn accept(&self, pid: Pid) {
        if let Some(candidate) = self.candidates.lock().get_mut(&pid) {
            candidate.rejection = Rejection::default();
        }
    }
}

/// One look at every process that is due for one.
pub(super) fn round(shared: &Shared, worker: &Worker) -> Duration {
    let (period, paid_after) = RESTARTS.spend(|| look_at_all(shared, worker));
    let counts_starts = matches!(shared.start_source, StartSource::Looks(..));
    match period == LOOK_EVERY && counts_starts && shared.starts.is_any_restarting() {
        true => paid_after.clamp(LOOK_FOR_RESTARTS_EVERY, LOOK_EVERY),
        false => period,
    }
}

fn look_at_all(shared: &Shared, worker: &Worker) -> Duration {
    let discovery = &shared.discovery;
    let watched = retire(shared);
    let mut pids = match discovery.scope.pids() {
        Ok(pids) => pids,
        Err(Refusal::Shortage(shortage)) => {
            shared.counters.note_shortage(shortage);
            return LOOK_EVERY;
        }
        Err(why) => {
            tracing::error!("the processes in /proc cannot be listed: {why}");
            return LONGEST_PAUSE;
        }
    };
    if let StartSource::Looks(sightings, _) = &shared.start_source {
        sightings.keep(&pids);
    }
    let now = Instant::now();
    (discovery.set_aside.lock())
        .retain(|pid, (until, _)| now < *until && pids.binary_search(pid).is_ok());
    pids.retain(|pid| !watched.contains(pid));
    (discovery.candidates.lock()).retain(|pid, _| pids.binary_search(pid).is_ok());

    let due = pids
        .iter()
        .filter_map(|&pid| Some((pid, discovery.claim(pid, now)?)));
    let look = |(pid, before): &(Pid, Rejection)| match try_to_watch(shared, *pid, before) {
        Ok(watch) => adopt(shared, watch),
        Err(rejection) => {
            if let Some(Refusal::Shortage(shortage)) = rejection.refusal {
                shared.counters.note_shortage(shortage);
            }
            discovery.release(*pid, rejection);
        }
    };
    worker.for_each(due, look, |&(pid, _), message| {
        discovery.release(pid, discovery.set_aside(pid, &message).into());
    });
    discovery.has_looked.store(true, Relaxed);
    let is_awaited = |candidate: &Candidate| candidate.due.is_some();
    match discovery.scope.is_named() {
        true if discovery.candidates.lock().values().any(is_awaited) => LOOK_FOR_NAMED_EVERY,
        true => super::pace::OBSERVE_EVERY,
        false => LOOK_EVERY,
    }
}

/// Applies new settings: renames processes or drops them, and looks at everything else again.
pub(super) fn reconsider(shared: &Shared) {
    let watches = shared.watches.write();
    for watch in watches.iter() {
        match shared.service(&watch.collector.subject.names) {
            Some(service) if service == watch.labels().service => {}
            Some(service) => label(watch, service, &watches),
            None => watch.end(),
        }
    }
    drop(watches);
    let mut candidates = shared.discovery.candidates.lock();
    let pending = candidates
        .values_mut()
        .filter_map(|candidate| candidate.due.as_mut());
    pending.for_each(|due| *due = Instant::now());
}

/// Makes `watch` a replica of `service`, with the lowest number that no other of `all` has.
fn label(watch: &Watch, service: String, all: &[Arc<Watch>]) {
    let live = all.iter().filter(|w| !w.has_ended()).map(|w| w.labels());
    let taken: HashSet<_> = live
        .filter(|l| l.service == service)
        .map(|l| l.replica)
        .collect();
    let replica = (0..)
        .find(|n| !taken.contains(n))
        .expect("some number is free");
    watch.record.lock().labels = Labels { service, replica };
}

fn try_to_watch(shared: &Shared, pid: Pid, before: &Rejection) -> Result<Watch, Rejection> {
    let Discovery {
        scope,
        resolver,
        set_aside,
        ..
    } = &shared.discovery;
    if let Some((_, why)) = set_aside.lock().get(&pid) {
        return Err(why.clone().into());
    }
    let metadata = std::fs::metadata(format!("/proc/{pid}/exe")).ok();
    let file = metadata.as_ref().map(FileId::from);
    if file.is_some() && file == before.foreign_file {
        return Err(before.clone());
    }
    let refused = |refusal| Rejection {
        foreign_file: file.filter(|_| refusal == Refusal::Foreign),
        refusal: Some(refusal),
    };
    let stat = process::stat(pid).map_err(|error| refused(error.into()))?;
    if let StartSource::Looks(sightings, _) = &shared.start_source
        && let Some(metadata) = metadata.filter(|_| scope.holds(&stat))
    {
        sightings.note(shared, &stat, &metadata);
    }
    let rules = &shared.config().watch;
    if !scope.is_named() && (process::age(&stat) < rules.min_age() || !rules.wants(&Names::of(pid)))
    {
        return Err(Rejection::default());
    }
    let subject = scope.open(pid, resolver).map_err(refused)?;
    shortage::require_descriptors(FREE_DESCRIPTORS).map_err(|why| refused(why.into()))?;
    Watch::start(subject, shared.kernel.as_ref()).map_err(|error| match error.is_ended() {
        true => Rejection::default(),
        false => refused(error.into()),
    })
}

/// The name is chosen under the lock, so that a reload cannot miss the process.
fn adopt(shared: &Shared, watch: Watch) {
    let (pid, program, mut watches) =
        (watch.key.pid, watch.program.clone(), shared.watches.write());
    let Some(service) = shared.service(&watch.collector.subject.names) else {
        drop(watches);
        return shared.discovery.release(pid, Rejection::default());
    };
    label(&watch, service.clone(), &watches);
    Arc::make_mut(&mut watches).push(Arc::new(watch));
    drop(watches);
    shared.discovery.accept(pid);
    let (runtime, version) = (program.runtime.name(), &program.version);
    tracing::info!("watching process {pid}: {service} ({runtime} {version})");
}

/// Forgets the processes that have ended, and returns the ids of the rest.
fn retire(shared: &Shared) -> HashSet<Pid> {
    let mut watches = shared.watches.write();
    let ended = Arc::make_mut(&mut watches).extract_if(.., |watch| watch.has_ended());
    let ended: Vec<_> = ended.collect();
    let remaining = watches.iter().map(|watch| watch.key.pid).collect();
    drop(watches);
    for watch in ended {
        let pid = watch.key.pid;
        tracing::info!(
            "no longer watching process {pid}: {}",
            watch.labels().service
        );
        shared.discovery.candidates.lock().remove(&pid);
    }
    remaining
}
