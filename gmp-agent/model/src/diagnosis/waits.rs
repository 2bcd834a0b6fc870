//! How many goroutines wait where, and whether they move: all that the rules need of a dump. It holds
//! no names.

use super::activity::{calls_out, is_accepted, is_request};
use crate::facts::{Dump, FINALIZERS, Group, Hang, Motion, Object, Root};
use crate::ids::Time;
use foldhash::HashMap;
use gmp_abi::{GStatus, WaitReason};
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;

/// Growth is looked for at this many of the fullest sites, and queues at this many of the longest.
const SITES: usize = 32;
const QUEUES: usize = 4;

/// So many senders on one channel that has no receiver have lost their consumer.
const LOST_CONSUMER: u64 = 4;

/// Stands for the goroutines that began in one place and wait in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteKey(u64);

impl SiteKey {
    /// The site of goroutines that are parked. A queue for a lock is another matter.
    pub fn of(group: &Group) -> Option<Self> {
        let is_parked = group.status == GStatus::Waiting && group.reason != Some(WaitReason::Mutex);
        let hasher = foldhash::quality::FixedState::default();
        is_parked
            .then(|| Self(hasher.hash_one((&group.stack.origin, group.reason, group.stack.site()))))
    }
}

/// What growth at a site would mean, from the surest leak to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    /// Nothing but another goroutine can end their waits.
    Leak,
    /// A leak, unless they come with clients.
    Suspect,
    /// They come with a request, whatever becomes of that.
    Companion,
    /// Clients, or requests that wait for a backend or for news.
    Client,
}

impl Growth {
    fn of(group: &Group, dump: &Dump) -> Self {
        let are_woken = group
            .motion
            .is_some_and(|it| it.stayed + it.ended < it.sampled);
        match group.reason {
            _ if group.stack.passes_through(&["connReader).backgroundRead"]) => Self::Companion,
            _ if calls_out(group) => Self::Client,
            Some(WaitReason::ChanSend) => Self::Leak,
            Some(WaitReason::ChanReceive | WaitReason::Sync) if is_request(group) => Self::Leak,
            _ if is_request(group) => Self::Client,
            Some(WaitReason::Io)
                if are_woken || group.still_since.is_none() || is_accepted(group, dump) =>
            {
                Self::Client
            }
            _ => Self::Suspect,
        }
    }
}

/// Goroutines that have not moved since some time.
#[derive(Clone, Copy)]
pub struct Still {
    pub count: u64,
    pub since: Time,
    pub is_proven: bool,
}

/// Those that queue for one object.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub address: u64,
    pub count: u64,
    pub motion: Motion,
    /// Someone may end their waits: it is a pool, it has other users, or they leave it.
    pub is_served: bool,
    pub is_behind_lock: bool,
}

/// Where the goroutines waited at one moment.
#[derive(Clone)]
pub struct Waits {
    pub at: Time,
    pub on_locks: u64,
    pub on_sockets: u64,
    /// Whether the dump tells what any goroutine waits on.
    pub has_objects: bool,
    /// Of the hung, those whose root is the most certain.
    pub deadlocked: Option<Still>,
    pub deadlock_is_of_senders: bool,
    pub stuck_senders: Option<Still>,
    pub stuck_on_lock: Option<Still>,
    /// The longest first.
    pub lines: Arc<[Line]>,
    /// The fullest first.
    sites: Arc<[(SiteKey, u64, Growth)]>,
}

/// Whether they wait their turn at a channel, a semaphore or a pool. Requests that receive from one
/// channel with a buffer wait for a token; anyone else who does so waits for work.
pub fn is_queued(group: &Group) -> bool {
    match group.object() {
        Some(Object::Channel {
            is_send: false,
            length: 0,
            capacity: 1..,
        }) => is_request(group),
        Some(Object::HttpPool { limit: None }) | None => false,
        Some(object) => object.is_send() || object.is_pool(),
    }
}

/// Their hang, if it is a deadlock. An idle service is full of goroutines that seem to wait for one
/// another on channels and `WaitGroup`s, so those count only with a further sign.
pub fn deadlock(group: &Group) -> Option<Hang> {
    let wait = group.wait.as_ref()?;
    let is_finalizer =
        (group.stack.origin.function.as_deref()).is_some_and(|name| FINALIZERS.contains(&name));
    match wait.hang {
        _ if is_finalizer => Some(Hang {
            count: 1,
            root: Root::Abandoned,
            is_root: true,
            is_proven: false,
            since: group.still_since?,
        }),
        hang if matches!(wait.object, Object::Channel { .. }) => {
            hang.filter(|_| wait.object.is_send() && wait.waiters >= LOST_CONSUMER)
        }
        hang if wait.object == Object::WaitGroup => {
            hang.filter(|hang| hang.root == Root::NobodyLeft)
        }
        hang => hang,
    }
}

/// Whether each sends on a channel of its own that nobody else can reach.
pub fn is_stuck_sender(group: &Group) -> bool {
    let hang = group.wait.as_ref().and_then(|wait| wait.hang);
    group.reason == Some(WaitReason::ChanSend)
        && deadlock(group).is_none()
        && hang.is_some_and(|it| it.root == Root::Abandoned)
}

impl Waits {
    pub fn new(dump: &Dump) -> Self {
        let hung = Vec::from_iter(
            dump.groups
                .iter()
                .filter_map(|group| Some((group, deadlock(group)?))),
        );
        let surest = hung
            .iter()
            .map(|(_, hang)| hang)
            .min_by_key(|hang| (!hang.is_proven || hang.since == dump.started, hang.since));
        let largest = |is_chosen: fn(&Group) -> bool| {
            let group = dump.groups.iter().find(|group| is_chosen(group))?;
            Some(Still {
                count: group.count,
                since: group.still_since?,
                is_proven: false,
            })
        };
        Self {
            at: dump.started,
            on_locks: dump.waiting_for(WaitReason::Mutex),
            on_sockets: dump.waiting_for(WaitReason::Io),
            has_objects: dump
                .groups
                .iter()
                .any(|group| group.still_since.is_some() || group.wait.is_some()),
            deadlocked: surest.map(|hang| Still {
                count: hung.iter().map(|(_, hang)| hang.count).sum(),
                since: hang.since,
                is_proven: hang.is_proven,
            }),
            deadlock_is_of_senders: hung.iter().all(|(group, hang)| {
                hang.root == Root::Abandoned && group.object().is_some_and(Object::is_send)
            }),
            stuck_senders: largest(is_stuck_sender),
            stuck_on_lock: largest(|group| {
                group
                    .wait
                    .as_ref()
                    .is_some_and(|it| it.object.is_lock() && it.waiters >= group.count)
            }),
            lines: lines(dump).into(),
            sites: sites(dump).into(),
        }
    }

    /// The same waits, found unchanged later.
    pub fn again(&self, at: Time) -> Self {
        let nanos = (at - self.at).as_nanos() as u64;
        let unmoved = |line: &Line| Line {
            motion: Motion {
                nanos,
                sampled: 1,
                stayed: 1,
                ended: 0,
            },
            ..*line
        };
        Self {
            at,
            lines: self.lines.iter().map(unmoved).collect(),
            ..self.clone()
        }
    }

    pub fn sites(&self) -> impl Iterator<Item = (SiteKey, u64, Growth)> {
        self.sites.iter().copied()
    }

    /// How many wait at a site, unless it may be among those that were not kept.
    pub fn count(&self, site: SiteKey) -> Option<u64> {
        let kept = self.sites().find(|&(key, ..)| key == site);
        (kept.map(|(_, count, _)| count)).or((self.sites.len() < SITES).then_some(0))
    }
}

fn sites(dump: &Dump) -> Vec<(SiteKey, u64, Growth)> {
    let mut sites = HashMap::default();
    for group in dump.groups.iter() {
        if let Some(key) = SiteKey::of(group) {
            sites.entry(key).or_insert((key, 0, group)).1 += group.count;
        }
    }
    let mut sites = Vec::from_iter(sites.into_values());
    sites.sort_unstable_by_key(|&(key, count, _)| (Reverse(count), key));
    let fullest = sites.into_iter().take(SITES);
    fullest
        .map(|(key, count, group)| (key, count, Growth::of(group, dump)))
        .collect()
}

fn lines(dump: &Dump) -> Vec<Line> {
    let mut lines = HashMap::<_, Line>::default();
    for (group, wait) in dump
        .groups
        .iter()
        .filter(|group| is_queued(group))
        .filter_map(|group| Some((group, group.wait.as_ref()?)))
    {
        let (line, motion) = (
            lines.entry(wait.address).or_default(),
            group.motion.unwrap_or_default(),
        );
        let first = wait
            .edges
            .iter()
            .flatten()
            .next()
            .and_then(|edge| dump.groups.get(edge.group));
        (line.address, line.count) = (wait.address, wait.waiters.min(line.count + group.count));
        line.is_served |=
            wait.object.is_pool() || first.is_some() || motion.stayed < motion.sampled;
        line.is_behind_lock |=
            first.is_some_and(|it| it.reason == Some(WaitReason::Mutex) || deadlock(it).is_some());
        group
            .motion
            .into_iter()
            .for_each(|motion| line.motion.add(motion));
    }
    let mut lines = Vec::from_iter(lines.into_values());
    lines.sort_unstable_by_key(|line| (Reverse(line.count), line.address));
    lines.truncate(QUEUES);
    lines
}
