//! What was seen of a process's code and neighbours, from which each rule picks those responsible.

use super::{Certainty, Code, Role};
use crate::facts::{Dump, Group, Neighbour, Origin, Running, Stack, StackState, State, pairs};
use crate::ids::GoroutineId;
use gmp_abi::{GStatus, MState, PStatus};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// The most places that are listed, and the share of the first's count that each must have.
const PLACES: usize = 3;
const WORTH_LISTING: f64 = 0.25;

/// How much more a goroutine must be awake during stops of the world, to be blamed for them.
const STANDS_OUT: f64 = 0.2;

/// The most distinct goroutines or origins that the samples keep count of.
const KEPT: usize = 4096;

/// The last few dumps, and what many samples of the threads have seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Suspects {
    /// In order of time. One alone may fall in a moment without a queue.
    pub(super) dumps: VecDeque<Dump>,
    /// The other processes on its CPUs, the busiest first, if they keep it waiting.
    pub neighbours: Vec<Neighbour>,
    /// How often a goroutine from each origin was running.
    #[serde(with = "pairs")]
    running: BTreeMap<Origin, u64>,
    /// While the world ran, and while it was stopped.
    awake: [Awake; 2],
}

/// How often each goroutine had a thread and no running P.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Awake {
    samples: u64,
    weights: BTreeMap<GoroutineId, u64>,
}

impl Awake {
    fn mean(&self, g: GoroutineId) -> f64 {
        (self.weights.get(&g)).map_or(0.0, |&weight| weight as f64 / self.samples as f64)
    }
}

fn add<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, weight: u64) {
    if counts.len() < KEPT || counts.contains_key(&key) {
        *counts.entry(key).or_default() += weight;
    }
}

impl Suspects {
    /// Notes what was on the threads at one moment.
    pub fn add_sample(&mut self, running: Vec<Running>, state: Option<State>) {
        for g in running.into_iter().filter(|g| g.status == GStatus::Running) {
            add(&mut self.running, g.origin, 1);
        }
        let Some(state) = state else { return };
        let stopped = state.ps.iter().filter(|p| p.status == PStatus::Stopped);
        let stopped = Vec::from_iter(stopped.map(|p| p.id));
        let awake = &mut self.awake[usize::from(!stopped.is_empty())];
        awake.samples += 1;
        for m in &state.ms {
            // A thread whose P has yet to stop is a victim, and one in a call may be a bystander.
            let weight = match m.state {
                _ if m.p.is_some_and(|p| !stopped.contains(&p)) => 0,
                MState::Running => 2,
                MState::Syscall => 1,
                _ => 0,
            };
            if let Some(g) = m.g.filter(|_| weight > 0) {
                add(&mut awake.weights, g, weight);
            }
        }
    }

    /// Notes a dump that is newer than the rest.
    pub fn add_dump(&mut self, dump: Dump) {
        super::recent::push(&mut self.dumps, dump);
    }

    /// The dumps, for names that are found later.
    pub fn dumps_mut(&mut self) -> impl Iterator<Item = &mut Dump> {
        self.dumps.iter_mut()
    }

    /// Whether any has been noted.
    pub fn has_dump(&self) -> bool {
        !self.dumps.is_empty()
    }

    /// Those of the latest dump.
    pub(super) fn groups(&self) -> impl Iterator<Item = &Group> {
        self.dumps
            .back()
            .into_iter()
            .flat_map(|all| all.groups.iter())
    }

    /// Most of the chosen goroutines, in the dump that has most of them. Those with the same `key`
    /// count as one.
    pub(super) fn most(
        &self,
        role: Role,
        key: fn(&Code) -> String,
        is_chosen: impl Fn(&Group) -> bool,
    ) -> Vec<Code> {
        let each = (self.dumps.iter()).max_by_key(|dump| dump.count(&is_chosen));
        let groups = each.into_iter().flat_map(|dump| dump.groups.iter());
        let chosen = groups.filter(|group| is_chosen(group));
        largest(
            chosen.map(|group| Code::of(group, role, Certainty::Proven)),
            key,
        )
    }

    /// The goroutines that were most often running, by where they began.
    pub(super) fn runners(&self) -> Vec<Code> {
        let code = |(origin, &count): (&Origin, _)| Code {
            role: Role::Running,
            certainty: Certainty::Proven,
            count,
            share: 1.0,
            status: GStatus::Running,
            reason: None,
            wait: None,
            link: None,
            stack: Stack {
                frames: Vec::new(),
                state: StackState::Running,
                origin: origin.clone(),
            },
        };
        largest(self.running.iter().map(code), Code::origin)
    }

    /// The goroutine that is awake in a stopped world, and less so at other times.
    pub(super) fn stopper(&self) -> Option<Code> {
        let [running, stopped] = &self.awake;
        let score = |group: &Group| stopped.mean(group.first_id) - running.mean(group.first_id);
        let likeliest = self.groups().max_by(|a, b| score(a).total_cmp(&score(b)))?;
        (score(likeliest) >= STANDS_OUT)
            .then(|| Code::of(likeliest, Role::Holder, Certainty::Likely))
    }
}

impl Code {
    /// The goroutines of `group`, in a role.
    pub fn of(group: &Group, role: Role, certainty: Certainty) -> Self {
        Self {
            role,
            certainty,
            count: group.count,
            share: 1.0,
            status: group.status,
            reason: group.reason_name.clone(),
            stack: group.stack.clone(),
            wait: group.wait.clone(),
            link: None,
        }
    }
}

/// Adds up those that have the same key, and keeps the largest.
fn largest(all: impl Iterator<Item = Code>, key: fn(&Code) -> String) -> Vec<Code> {
    let mut sums = BTreeMap::<_, Code>::new();
    for code in all {
        let count = code.count;
        (sums.entry(key(&code)).and_modify(|sum| sum.count += count)).or_insert(code);
    }
    let mut sums = Vec::from_iter(sums.into_values());
    let total: u64 = sums.iter().map(|code| code.count).sum();
    sums.sort_by_key(|code| std::cmp::Reverse(code.count));
    let least = sums
        .first()
        .map_or(0.0, |first| first.count as f64 * WORTH_LISTING);
    sums.truncate(PLACES);
    sums.retain(|code| code.count as f64 >= least);
    (sums.iter_mut()).for_each(|code| code.share = code.count as f64 / total as f64);
    sums
}
