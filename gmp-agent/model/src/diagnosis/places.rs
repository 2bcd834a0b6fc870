//! Where requests wait: the few places where goroutines that work for someone spend their time.

use super::activity::{is_request, is_working};
use super::{Certainty, Code, Role, Suspects, WaitTime};
use crate::facts::{Frame, Group, Motion, Object, Origin};
use crate::words::number;
use gmp_abi::{GStatus, WaitReason};
use std::collections::{BTreeMap, BTreeSet};

/// The most places, and the least mean number of goroutines in one.
const PLACES: usize = 5;
const WORTH_LISTING: f64 = 0.25;

/// Goroutines that work for someone, in one place.
#[derive(Clone, Debug)]
pub struct Place {
    /// How many, on average.
    pub goroutines: f64,
    /// How many such goroutines there are in all: requests, if these are.
    pub of: f64,
    /// Their share of all that work for someone.
    pub share: f64,
    /// They serve requests.
    pub are_requests: bool,
    /// How long each waits there.
    pub wait: Option<WaitTime>,
    /// The largest group of them.
    pub code: Code,
}

type Key<'a> = (
    bool,
    GStatus,
    Option<WaitReason>,
    [Option<&'a Frame>; 2],
    Option<&'a Origin>,
);

fn key(group: &Group) -> Key<'_> {
    let (site, origin) = (group.stack.site(), &group.stack.origin);
    (
        is_request(group),
        group.status,
        group.reason,
        [site, group.stack.own_frames().first()],
        site.is_none().then_some(origin),
    )
}

impl Suspects {
    /// The likeliest to matter first.
    pub(super) fn places(&self) -> Vec<Place> {
        let mut working = BTreeSet::new();
        for dump in &self.dumps {
            for group in dump.groups.iter().filter(|group| is_working(group)) {
                // So is whoever they wait for, if that is more than a guess.
                let edges = group
                    .wait
                    .iter()
                    .flat_map(|wait| wait.edges.iter().flatten());
                let holders = edges
                    .filter(|edge| edge.why.is_proof())
                    .filter_map(|edge| dump.groups.get(edge.group));
                working.extend(holders.chain([group]).map(key));
            }
        }
        let mut all = BTreeMap::<_, (&Group, u64, BTreeMap<_, Motion>)>::new();
        for dump in self.dumps.iter().rev() {
            for group in dump
                .groups
                .iter()
                .filter(|group| working.contains(&key(group)))
            {
                let (_, count, steps) =
                    all.entry(key(group)).or_insert((group, 0, BTreeMap::new()));
                *count += group.count;
                (group.motion.iter())
                    .for_each(|motion| steps.entry(dump.started).or_default().add(*motion));
            }
        }
        let mean = |count: u64| count as f64 / self.dumps.len() as f64;
        let total = |requests_only: bool| {
            mean(
                all.iter()
                    .filter(|(key, _)| key.0 || !requests_only)
                    .map(|(_, it)| it.1)
                    .sum(),
            )
        };
        let (requests, everyone) = (total(true), total(false));
        let places = all
            .iter()
            .map(|(&(are_requests, ..), (group, count, steps))| Place {
                goroutines: mean(*count),
                of: if are_requests { requests } else { everyone },
                share: mean(*count) / everyone,
                are_requests,
                wait: WaitTime::of(steps.values().copied()),
                code: Code::of(group, Role::Waiter, Certainty::Proven),
            });
        let mut places = Vec::from_iter(places.filter(|place| place.goroutines >= WORTH_LISTING));
        // No more of them than requests, and only waiting to receive: each is likely to watch over one.
        let is_companion = |place: &Place| {
            !place.are_requests
                && place.goroutines <= requests
                && place.code.wait.as_ref().is_some_and(|wait| {
                    matches!(wait.object, Object::Channel { is_send: false, .. })
                })
        };
        places.sort_by(|a, b| {
            is_companion(a)
                .cmp(&is_companion(b))
                .then(b.goroutines.total_cmp(&a.goroutines))
        });
        // A few calls that wait for a disk often hold up all the rest.
        let mut rest = places.split_off(places.len().min(PLACES - 1));
        rest.sort_by_key(|place| place.code.status != GStatus::Syscall);
        places.extend(rest.into_iter().take(1));
        places
    }
}

/// `296 of 300 requests are in http.Transport.getConn (transport.go:1552), for 3.9 s each.`
impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let who = if self.are_requests {
            "requests"
        } else {
            "working goroutines"
        };
        let [count, of] =
            [self.goroutines, self.of].map(|n| number(if n < 1.0 { n } else { n.round() }));
        let verb = if count == "1" { "is" } else { "are" };
        write!(f, "{count} of {of} {who} {verb} {}", self.code.doing())?;
        (self.wait.iter()).try_for_each(|wait| write!(f, ", for {wait} each"))?;
        f.write_str(".")
    }
}
