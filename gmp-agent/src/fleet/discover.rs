//! Finds the processes to watch, and lets go of those that have ended.

use super::{Scope, Shared, Shift, StartSource, Watch};
use crate::ids::Pid;
use crate::observe::{Refusal, Subject};
use crate::process::{self, Names};
use crate::resolve::{FileId, Resolver};
use crate::{clock, config, shortage};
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

/// Where starts are counted by these looks, they come this often while a service keeps restarting,
const LOOK_FOR_RESTARTS_EVERY: Duration = Duration::from_millis(200);

/// or as much less often as keeps them within one part in this many of a core.
const RESTART_SHARE: u32 = 1000;

/// A process on which the agent panicked is left alone for this long.
const SET_ASIDE_FOR: Duration = Duration::from_secs(30);

/// A process is taken on only while so many descriptors are free: its own, and the rest for scrapes
/// and for the files that each observation opens. A start with fewer would lose metrics for good.
const FREE_DESCRIPTORS: usize = 16;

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
    /// Each with the end of its pause, and what to say of it until then.
    set_aside: Mutex<BTreeMap<Pid, (Instant, Refusal)>>,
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

impl From<Refusal> for Verdict {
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
            let refusal = candidate.verdict.refusal.clone();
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
            && !matches!(refusal, Refusal::Gone | Refusal::Shortage(_))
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
    let (discovery, cpu_before) = (&shared.discovery, clock::thread_cpu());
    let watched = retire(shared);
    let mut pids = match discovery.scope.pids() {
        Ok(pids) => pids,
        Err(Refusal::Shortage(shortage)) => {
            shared.tally.note_shortage(shortage);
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
    let look = |(pid, before): &(Pid, Verdict)| match examine(shared, *pid, before) {
        Ok(watch) => adopt(shared, watch),
        Err(verdict) => {
            if let Some(Refusal::Shortage(shortage)) = verdict.refusal {
                shared.tally.note_shortage(shortage);
            }
            discovery.release(*pid, verdict);
        }
    };
    shift.for_each(due, look, |&(pid, _), message| {
        discovery.release(pid, discovery.set_aside(pid, &message).into());
    });
    discovery.has_looked.store(true, Relaxed);
    let counts_starts = matches!(shared.start_source, StartSource::Looks(..));
    let is_awaited = |candidate: &Candidate| candidate.due.is_some();
    match discovery.scope.is_named() {
        true if discovery.candidates.lock().values().any(is_awaited) => LOOK_FOR_NAMED_EVERY,
        true => super::OBSERVE_EVERY,
        false if counts_starts && shared.starts.is_any_restarting() => {
            let cost = clock::thread_cpu() - cpu_before;
            (cost * RESTART_SHARE).clamp(LOOK_FOR_RESTARTS_EVERY, LOOK_EVERY)
        }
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

fn service(shared: &Shared, subject: &Subject) -> Option<String> {
    shared.service(subject.unit.as_deref(), &subject.exe)
}

fn examine(shared: &Shared, pid: Pid, before: &Verdict) -> Result<Watch, Verdict> {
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
    let refused = |refusal| Verdict {
        foreign_file: file.filter(|_| refusal == Refusal::Foreign),
        refusal: Some(refusal),
    };
    let stat = process::stat(pid).map_err(|error| refused(error.into()))?;
    if let StartSource::Looks(sightings, _) = &shared.start_source
        && let Some(metadata) = metadata.filter(|_| scope.holds(&stat))
    {
        sightings.note(shared, &stat, &metadata);
    }
    let is_wanted = |rules: &config::Watch| {
        let Names { unit, exe } = Names::of(pid);
        rules.wants(unit.as_deref(), &exe.unwrap_or_default())
    };
    let rules = &shared.config().watch;
    if !scope.is_named() && (process::age(&stat) < rules.min_age() || !is_wanted(rules)) {
        return Err(Verdict::default());
    }
    let subject = scope.open(pid, resolver).map_err(refused)?;
    shortage::require_descriptors(FREE_DESCRIPTORS).map_err(|why| refused(why.into()))?;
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
