//! Finds the processes to watch, and lets go of those that have ended.

use super::{Scope, Shared, Shift, Watch};
use crate::config;
use crate::ids::Pid;
use crate::observe::{Refusal, Subject};
use crate::process::{self, Names};
use crate::resolve::{FileId, Resolver};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// A process that was named and is not watched is probably about to exec, or to start its runtime.
const LOOK_FOR_NAMED_EVERY: Duration = Duration::from_millis(100);

/// The longer a process has not been one to watch, the less often it is looked at, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A process that may have a scheduler, and is not watched.
#[derive(Clone, Debug)]
pub struct Unwatched {
    /// Its id.
    pub pid: Pid,
    /// Why.
    pub refusal: Refusal,
}

pub struct Discovery {
    scope: Scope,
    resolver: Resolver,
    candidates: Mutex<BTreeMap<Pid, Candidate>>,
    has_looked: AtomicBool,
}

/// A process that is not watched.
struct Candidate {
    first_seen: Instant,
    /// `None` while a thread looks at it, and once it is a named process that has ended.
    due: Option<Instant>,
    verdict: Verdict,
}

#[derive(Clone, Default)]
struct Verdict {
    /// Its executable, where that alone decides.
    foreign_file: Option<FileId>,
    /// `None` for one that is too young, or that the settings leave out.
    refusal: Option<Refusal>,
}

impl Discovery {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            resolver: Resolver::default(),
            candidates: Mutex::default(),
            has_looked: AtomicBool::new(false),
        }
    }

    pub fn has_looked(&self) -> bool {
        self.has_looked.load(Relaxed)
    }

    pub fn unwatched(&self) -> Vec<Unwatched> {
        let candidates = self.candidates.lock();
        let refused = candidates.iter().filter_map(|(&pid, candidate)| {
            let refusal = candidate.verdict.refusal.clone();
            let refusal = refusal.filter(|refusal| self.scope.is_worth_telling(refusal))?;
            Some(Unwatched { pid, refusal })
        });
        refused.collect()
    }

    /// What was last found of `pid`, if it is due for another look, which is then the caller's.
    fn claim(&self, pid: Pid, now: Instant) -> Option<Verdict> {
        let mut candidates = self.candidates.lock();
        let candidate = candidates.entry(pid).or_insert(Candidate {
            first_seen: now,
            due: Some(now),
            verdict: Verdict::default(),
        });
        candidate.due.take_if(|due| *due <= now)?;
        Some(candidate.verdict.clone())
    }

    fn release(&self, pid: Pid, verdict: Verdict) {
        let mut candidates = self.candidates.lock();
        let Some(candidate) = candidates.get_mut(&pid) else {
            return;
        };
        if let Some(refusal) = &verdict.refusal
            && verdict.refusal != candidate.verdict.refusal
            && (self.scope.is_named() || matches!(refusal, Refusal::Unsupported(_)))
            && *refusal != Refusal::Gone
        {
            tracing::warn!("process {pid} is not watched: {refusal}");
        }
        let pause = (candidate.first_seen.elapsed() / 4).min(LONGEST_PAUSE);
        let is_over = self.scope.is_named() && verdict.refusal == Some(Refusal::Gone);
        candidate.due = (!is_over).then(|| Instant::now() + pause);
        candidate.verdict = verdict;
    }

    /// The candidate stays claimed until the next round, for any thread that has listed it already.
    fn accept(&self, pid: Pid) {
        if let Some(candidate) = self.candidates.lock().get_mut(&pid) {
            candidate.verdict = Verdict::default();
        }
    }
}

/// One look at every process that is due for one.
pub(super) fn round(shared: &Shared, shift: &Shift) -> Duration {
    let discovery = &shared.discovery;
    let watched = retire(shared);
    let mut pids = discovery.scope.pids();
    pids.retain(|pid| !watched.contains(pid));
    (discovery.candidates.lock()).retain(|pid, _| pids.binary_search(pid).is_ok());

    let now = Instant::now();
    let due = pids
        .iter()
        .filter_map(|&pid| Some((pid, discovery.claim(pid, now)?)));
    shift.for_each(due, |(pid, before)| match examine(shared, pid, before) {
        Ok(watch) => adopt(shared, watch),
        Err(verdict) => discovery.release(pid, verdict),
    });
    discovery.has_looked.store(true, Relaxed);
    let is_awaited = |candidate: &Candidate| candidate.due.is_some();
    match discovery.scope.is_named() {
        true if discovery.candidates.lock().values().any(is_awaited) => LOOK_FOR_NAMED_EVERY,
        true => super::OBSERVE_EVERY,
        false => LOOK_EVERY,
    }
}

/// Applies new settings: drops what they rename or leave out, and looks at everything else again.
pub(super) fn reconsider(shared: &Shared) {
    for watch in shared.watches().iter() {
        if service(shared, &watch.subject).as_ref() != Some(&watch.service) {
            watch.end();
        }
    }
    let mut candidates = shared.discovery.candidates.lock();
    let pending = candidates
        .values_mut()
        .filter_map(|candidate| candidate.due.as_mut());
    pending.for_each(|due| *due = Instant::now());
}

/// The name under which to watch `subject`, if it is to be watched.
fn service(shared: &Shared, subject: &Subject) -> Option<String> {
    let (config, unit, exe) = (shared.config(), subject.unit.as_deref(), &subject.exe);
    let is_wanted = shared.discovery.scope.is_named() || config.watch.wants(unit, exe);
    is_wanted.then(|| config.service_name(unit, exe).into())
}

fn examine(shared: &Shared, pid: Pid, before: Verdict) -> Result<Watch, Verdict> {
    let Discovery {
        scope, resolver, ..
    } = &shared.discovery;
    let file = std::fs::metadata(format!("/proc/{pid}/exe"));
    let file = file.ok().as_ref().map(FileId::from);
    if file.is_some() && file == before.foreign_file {
        return Err(before);
    }
    let refused = |refusal| Verdict {
        foreign_file: file.filter(|_| refusal == Refusal::Foreign),
        refusal: Some(refusal),
    };
    let age = process::age(&process::stat(pid).map_err(|error| refused(error.into()))?);
    let is_wanted = |rules: &config::Watch| {
        let Names { unit, exe } = Names::of(pid);
        rules.wants(unit.as_deref(), &exe.unwrap_or_default())
    };
    let rules = &shared.config().watch;
    if !scope.is_named() && (age < rules.min_age() || !is_wanted(rules)) {
        return Err(Verdict::default());
    }
    let subject = scope.open(pid, resolver).map_err(refused)?;
    let service = service(shared, &subject).ok_or_else(Verdict::default)?;
    Watch::start(subject, service, shared.kernel.as_ref()).map_err(|error| match error.is_ended() {
        true => Verdict::default(),
        false => refused(error.into()),
    })
}

fn adopt(shared: &Shared, mut watch: Watch) {
    let (pid, layout) = (watch.subject.pid(), watch.subject.layout());
    let (runtime, version) = (layout.runtime.name(), &layout.version);
    tracing::info!(
        "watching process {pid}: {} ({runtime} {version})",
        watch.service
    );
    shared.discovery.accept(pid);
    let mut watches = shared.watches.write();
    let siblings = watches
        .iter()
        .filter(|w| w.service == watch.service && !w.has_ended());
    let taken: HashSet<_> = siblings.map(|sibling| sibling.replica).collect();
    watch.replica = (0..)
        .find(|n| !taken.contains(n))
        .expect("some number is free");
    Arc::make_mut(&mut watches).push(Arc::new(watch));
}

/// Forgets the processes that have ended, and returns the ids of the rest.
fn retire(shared: &Shared) -> HashSet<Pid> {
    let mut watches = shared.watches.write();
    let ended = Arc::make_mut(&mut watches).extract_if(.., |watch| watch.has_ended());
    let ended: Vec<_> = ended.collect();
    let remaining = watches.iter().map(|watch| watch.subject.pid()).collect();
    drop(watches);
    for watch in ended {
        let pid = watch.subject.pid();
        tracing::info!("no longer watching process {pid}: {}", watch.service);
        shared.discovery.candidates.lock().remove(&pid);
    }
    remaining
}
