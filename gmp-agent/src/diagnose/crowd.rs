//! The little of a census that the rules need. It holds no names.

use crate::walk::{Census, Group};
use foldhash::HashMap;
use gmp_abi::{GStatus, WaitReason};
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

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
        is_parked.then(|| Self(hasher.hash_one((&group.origin, group.reason, group.site()))))
    }
}

/// Where the goroutines waited at one moment.
#[derive(Clone)]
pub struct Crowd {
    pub at: Instant,
    pub on_locks: u64,
    pub on_sockets: u64,
    /// The fullest first.
    sites: Arc<[(SiteKey, u64)]>,
}

impl Crowd {
    pub fn new(census: &Census) -> Self {
        let mut sites = HashMap::default();
        for group in census.groups.iter() {
            if let Some(key) = SiteKey::of(group) {
                *sites.entry(key).or_default() += group.count;
            }
        }
        let mut sites = Vec::from_iter(sites);
        sites.sort_unstable_by_key(|&(key, count)| (Reverse(count), key));
        sites.truncate(SITES);
        Self {
            at: census.started,
            on_locks: census.waiting_for(WaitReason::Mutex),
            on_sockets: census.waiting_for(WaitReason::Io),
            sites: sites.into(),
        }
    }

    /// The same crowd, found unchanged later.
    pub fn again(&self, at: Instant) -> Self {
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
