//! How many goroutines wait where: all that the rules need of a dump. It holds no names.

use crate::facts::{Dump, Group};
use crate::ids::Time;
use foldhash::HashMap;
use gmp_abi::{GStatus, WaitReason};
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;

/// Growth is looked for at this many of the fullest sites.
const SITES: usize = 32;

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

/// Where the goroutines waited at one moment.
#[derive(Clone)]
pub struct Waits {
    pub at: Time,
    pub on_locks: u64,
    pub on_sockets: u64,
    /// The fullest first.
    sites: Arc<[(SiteKey, u64)]>,
}

impl Waits {
    pub fn new(dump: &Dump) -> Self {
        let mut sites = HashMap::default();
        for group in dump.groups.iter() {
            if let Some(key) = SiteKey::of(group) {
                *sites.entry(key).or_default() += group.count;
            }
        }
        let mut sites = Vec::from_iter(sites);
        sites.sort_unstable_by_key(|&(key, count)| (Reverse(count), key));
        sites.truncate(SITES);
        Self {
            at: dump.started,
            on_locks: dump.waiting_for(WaitReason::Mutex),
            on_sockets: dump.waiting_for(WaitReason::Io),
            sites: sites.into(),
        }
    }

    /// The same waits, found unchanged later.
    pub fn again(&self, at: Time) -> Self {
        Self { at, ..self.clone() }
    }

    pub fn sites(&self) -> impl Iterator<Item = (SiteKey, u64)> {
        self.sites.iter().copied()
    }

    /// How many wait at a site, unless it may be among those that were not kept.
    pub fn count(&self, site: SiteKey) -> Option<u64> {
        let kept = self.sites().find(|&(key, _)| key == site);
        (kept.map(|(_, count)| count)).or((self.sites.len() < SITES).then_some(0))
    }
}
