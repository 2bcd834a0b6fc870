//! What is known of the code in a process, from which each rule picks the part responsible.

use super::crowd::SiteKey;
use crate::ids::GoroutineId;
use crate::observe::Subject;
use crate::process::neighbours::Neighbour;
use crate::walk::{Census, Frame, Group, Origin};
use crate::words::{count, number, percent};
use gmp_abi::{GStatus, MState, PStatus};
use std::collections::{BTreeMap, VecDeque};

/// The most frames that are shown of a stack, and the most places that are listed.
const FRAMES: usize = 3;
const PLACES: usize = 3;

/// A place is listed if it has this share of what the first has.
const WORTH_LISTING: f64 = 0.25;

/// How much more a goroutine must be awake during stops of the world, to be blamed for them.
const STANDS_OUT: f64 = 0.2;

/// The most distinct goroutines or origins that glances keep count of.
const KEPT: usize = 4096;

/// The censuses that are kept, since one may fall in a moment without a queue.
const CENSUSES: usize = 6;

/// The last few censuses, and what many glances at the threads have seen.
#[derive(Default)]
pub struct Code {
    /// The latest first.
    censuses: VecDeque<Census>,
    /// Where goroutines pile up fastest.
    pub site: Option<SiteKey>,
    /// The other processes on its CPUs, the busiest first, if they keep it waiting.
    pub neighbours: Vec<Neighbour>,
    /// How often a goroutine from each origin was running.
    running: BTreeMap<Origin, u64>,
    /// While the world ran, and while it was stopped.
    awake: [Awake; 2],
}

/// How often each goroutine had a thread and no running P.
#[derive(Default)]
struct Awake {
    glances: u64,
    weights: BTreeMap<GoroutineId, u64>,
}

impl Awake {
    fn mean(&self, g: GoroutineId) -> f64 {
        (self.weights.get(&g)).map_or(0.0, |&weight| weight as f64 / self.glances as f64)
    }
}

fn tally<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, weight: u64) {
    if counts.len() < KEPT || counts.contains_key(&key) {
        *counts.entry(key).or_default() += weight;
    }
}

impl Code {
    /// Notes what is on the threads now.
    pub fn glance(&mut self, subject: &Subject) {
        for g in subject.running().unwrap_or_default() {
            if g.status == GStatus::Running {
                tally(&mut self.running, g.origin, 1);
            }
        }
        let Ok(state) = subject.state() else { return };
        let stopped = state.ps.iter().filter(|p| p.status == PStatus::Stopped);
        let stopped = Vec::from_iter(stopped.map(|p| p.id));
        let awake = &mut self.awake[usize::from(!stopped.is_empty())];
        awake.glances += 1;
        for m in &state.ms {
            // A thread whose P has yet to stop is a victim, and one in a call may be a bystander.
            let weight = match m.state {
                _ if m.p.is_some_and(|p| !stopped.contains(&p)) => 0,
                MState::Running => 2,
                MState::Syscall => 1,
                _ => 0,
            };
            if let Some(g) = m.g.filter(|_| weight > 0) {
                tally(&mut awake.weights, g, weight);
            }
        }
    }

    pub fn add_census(&mut self, census: Census) {
        self.censuses.truncate(CENSUSES - 1);
        self.censuses.push_front(census);
    }

    pub fn has_census(&self) -> bool {
        !self.censuses.is_empty()
    }

    /// Those of the latest census.
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.censuses
            .iter()
            .take(1)
            .flat_map(|all| all.groups.iter())
    }

    /// The chosen groups of the census that has most goroutines in them.
    fn chosen(&self, is_chosen: impl Fn(&Group) -> bool) -> impl Iterator<Item = &Group> {
        let each = (self.censuses.iter())
            .map(|all| Vec::from_iter(all.groups.iter().filter(|group| is_chosen(group))));
        let fullest = each.max_by_key(|groups| groups.iter().map(|group| group.count).sum::<u64>());
        fullest.unwrap_or_default().into_iter()
    }

    /// Where most of the chosen goroutines stand: `399 in main.update (ledger.go:24)`.
    pub fn places(&self, is_chosen: impl Fn(&Group) -> bool) -> Option<String> {
        let places = self.chosen(is_chosen);
        largest(
            places.map(|group| (place(group), group.count)),
            |place, count, _| format!("{} {place}", number(count as f64)),
        )
    }

    /// Where most of the chosen goroutines began.
    pub fn origins(&self, is_chosen: impl Fn(&Group) -> bool) -> Option<String> {
        let chosen = self.chosen(is_chosen);
        largest(
            chosen.map(|group| (origin(&group.origin), group.count)),
            |origin, n, _| format!("{} of {origin}", count(n as f64, "goroutine")),
        )
    }

    /// Where the goroutines that were most often running began.
    pub fn runners(&self) -> Option<String> {
        largest(
            self.running
                .iter()
                .map(|(from, &seen)| (origin(from), seen)),
            |origin, _, share| format!("{} to {origin}", percent(share)),
        )
    }

    /// Whether most of what was seen running began where these did.
    pub fn is_a_runner(&self, group: &Group) -> bool {
        let most = self.running.iter().max_by_key(|&(_, seen)| seen);
        most.is_some_and(|(origin, _)| *origin == group.origin)
    }

    /// The goroutine that is awake in a stopped world, and less so at other times.
    pub fn stopper(&self) -> Option<&Group> {
        let [running, stopped] = &self.awake;
        let scored = self.groups().map(|group| {
            (
                group,
                stopped.mean(group.first_id) - running.mean(group.first_id),
            )
        });
        let likeliest = scored.max_by(|a, b| a.1.total_cmp(&b.1));
        likeliest
            .filter(|&(_, score)| score >= STANDS_OUT)
            .map(|(group, _)| group)
    }
}

/// Adds up the counts of each name, and lists the largest, each with its count and its share.
fn largest(
    counts: impl Iterator<Item = (String, u64)>,
    describe: impl Fn(&str, u64, f64) -> String,
) -> Option<String> {
    let mut sums = BTreeMap::<_, u64>::new();
    counts.for_each(|(name, count)| *sums.entry(name).or_default() += count);
    let total = sums.values().sum::<u64>() as f64;
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let least = sums.first()?.1 as f64 * WORTH_LISTING;
    let listed = sums
        .iter()
        .take(PLACES)
        .filter(|(_, count)| *count as f64 >= least);
    let listed = listed.map(|(name, count)| describe(name, *count, *count as f64 / total));
    Some(Vec::from_iter(listed).join("; "))
}

fn frame(frame: &Frame) -> String {
    match &*frame.function {
        "" => frame.position(),
        function => format!("{function} ({})", frame.position()),
    }
}

/// A goroutine's function, and the place that started it.
pub fn origin(origin: &Origin) -> String {
    let function = origin.function.as_deref().unwrap_or("an unknown function");
    match &origin.created_by {
        Some(creator) => format!("{function}, started by {}", frame(creator)),
        None => function.into(),
    }
}

/// The first frames of the program's own in a group's stack, or else where it began.
pub fn place(group: &Group) -> String {
    let site = group.site();
    let Some(at) = group.stack.iter().position(|frame| Some(frame) == site) else {
        return format!("in {}", origin(&group.origin));
    };
    let own = Vec::from_iter(group.stack[at..].iter().take(FRAMES).map(frame));
    let call = group.stack[..at]
        .last()
        .filter(|_| group.status == GStatus::Syscall);
    let calls = call
        .map(|call| call.function.to_string())
        .into_iter()
        .chain(own);
    format!("in {}", Vec::from_iter(calls).join(", called from "))
}
