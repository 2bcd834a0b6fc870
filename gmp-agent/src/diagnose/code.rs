//! What is known of the code in a process, from which each rule picks the part responsible.

use super::crowd::SiteKey;
use super::words::{count, number, percent};
use crate::ids::GoroutineId;
use crate::observe::Subject;
use crate::walk::{Census, Frame, Group, Origin};
use gmp_abi::{GStatus, MState, PStatus};
use std::collections::BTreeMap;

/// The most frames that are shown of a stack, and the most places that are listed.
const FRAMES: usize = 3;
const PLACES: usize = 3;

/// A place is listed if it has this share of what the first has.
const WORTH_LISTING: f64 = 0.25;

/// The most distinct goroutines or origins that glances keep count of.
const KEPT: usize = 4096;

/// A census, and what many glances at the threads have seen.
#[derive(Default)]
pub struct Code {
    pub census: Option<Census>,
    /// Where goroutines pile up fastest.
    pub site: Option<SiteKey>,
    /// How often a goroutine from each origin was running.
    running: BTreeMap<Origin, u64>,
    /// How often each goroutine had a thread while the world was stopped.
    stoppers: BTreeMap<GoroutineId, u64>,
}

fn tally<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K) {
    if counts.len() < KEPT || counts.contains_key(&key) {
        *counts.entry(key).or_default() += 1;
    }
}

impl Code {
    /// Notes what is on the threads now.
    pub fn glance(&mut self, subject: &Subject) {
        for g in subject.running().unwrap_or_default() {
            if g.status == GStatus::Running {
                tally(&mut self.running, g.origin);
            }
        }
        if let Ok(state) = subject.state()
            && state.ps.iter().all(|p| p.status == PStatus::Stopped)
        {
            let awake = state.ms.iter().filter(|m| m.state == MState::Running);
            awake
                .filter_map(|m| m.g)
                .for_each(|g| tally(&mut self.stoppers, g));
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.census.iter().flat_map(|census| census.groups.iter())
    }

    /// Where most of the chosen goroutines stand: `399 in main.update (ledger.go:24)`.
    pub fn places(&self, is_chosen: impl Fn(&Group) -> bool) -> Option<String> {
        let places = self.groups().filter(|group| is_chosen(group));
        largest(
            places.map(|group| (place(group), group.count)),
            |place, count, _| format!("{} {place}", number(count as f64)),
        )
    }

    /// Where most of the chosen goroutines began.
    pub fn origins(&self, is_chosen: impl Fn(&Group) -> bool) -> Option<String> {
        let chosen = self.groups().filter(|group| is_chosen(group));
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

    /// The goroutine that was most often awake in a stopped world.
    pub fn stopper(&self) -> Option<&Group> {
        let seen = |group: &Group| self.stoppers.get(&group.first_id);
        self.groups()
            .filter(|group| seen(group).is_some())
            .max_by_key(|group| seen(group))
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
