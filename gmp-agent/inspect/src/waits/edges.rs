//! Who can end each wait.

use super::stack::{Awaited, Strength};
use super::{Earlier, Graph, Node};
use crate::address::Address;
use foldhash::HashMap;
use gmp_model::facts::{Object, Why};

/// The most goroutines that are taken to use one object.
const MAX_USERS: usize = 256;

/// One side of one object: all who wait for it wait for the same goroutines.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Side {
    pub address: Address,
    /// They wait to send, or for readers to leave.
    pub is_other: bool,
}

/// The goroutines that can end the waits on a [`Side`], by their indices among the nodes.
#[derive(Default)]
pub struct Enders {
    pub nodes: Vec<(usize, Why)>,
    /// Each of them must act, as the readers of a lock must. Otherwise any one will do.
    pub needs_all: bool,
    /// There may be others that were not kept, or it is not known that these hold the lock.
    pub is_open: bool,
}

impl Side {
    pub fn of(awaited: &Awaited) -> Self {
        let is_other = awaited.is_behind_readers || awaited.object.is_send();
        Self {
            address: awaited.address,
            is_other,
        }
    }
}

/// The nodes by the addresses that they hold and point to.
pub struct Index<'a> {
    graph: &'a Graph,
    earlier: &'a Earlier,
    holders: HashMap<(Address, bool), Vec<(usize, Strength)>>,
    mentions: HashMap<Address, Vec<usize>>,
}

impl<'a> Index<'a> {
    pub fn new(graph: &'a Graph, earlier: &'a Earlier) -> Self {
        let (mut holders, mut mentions) = (
            HashMap::<_, Vec<_>>::default(),
            HashMap::<_, Vec<_>>::default(),
        );
        for (at, node) in graph.nodes.iter().enumerate() {
            for held in &node.seen.holdings {
                holders
                    .entry((held.address, held.is_shared))
                    .or_default()
                    .push((at, held.strength));
            }
            (node.seen.mentions.iter())
                .for_each(|&word| mentions.entry(word).or_default().push(at));
        }
        Self {
            graph,
            earlier,
            holders,
            mentions,
        }
    }

    /// The holders of a lock, if any claims it.
    pub fn holders(&self, awaited: &Awaited) -> Option<Enders> {
        let all = self
            .holders
            .get(&(awaited.address, awaited.is_behind_readers))?;
        let best = all.iter().map(|&(_, strength)| strength).min()?;
        // A pool may begin with a mutex.
        (awaited.object.is_lock() || best == Strength::LastUser).then_some(())?;
        let mut claims = Vec::from_iter(all.iter().copied().filter(|&(_, strength)| {
            strength <= best.max(Strength::Certain) || awaited.is_behind_readers
        }));
        claims.dedup_by_key(|&mut (at, _)| at);
        // Goroutines are read at different moments, so a lock that moves can have several claims.
        let is_alone = claims.len() == 1 || awaited.is_behind_readers;
        let why = |strength| match strength {
            Strength::Recorded if is_alone => Why::Owner,
            Strength::LastUser => Why::LastUser,
            Strength::Certain if is_alone => Why::Locked,
            _ => Why::MayHaveLocked,
        };
        Some(Enders {
            nodes: claims
                .into_iter()
                .map(|(at, strength)| (at, why(strength)))
                .collect(),
            needs_all: awaited.is_behind_readers,
            is_open: best >= Strength::Doubtful,
        })
    }

    /// Those that point to the object, or to a struct that holds it, and are not in its queue.
    /// `None` if they were not looked for.
    pub fn users(&self, awaited: &Awaited) -> Option<Enders> {
        let (side, near) = (
            Side::of(awaited),
            self.earlier.searched.get(&awaited.address)?,
        );
        let is_queued = |node: &Node| {
            let waits_for_it = |it: &Awaited| {
                Side::of(it) == side
                    || it.object.is_lock() && it.address == side.address && awaited.object.is_lock()
            };
            node.seen.awaited.iter().any(waits_for_it)
        };
        let mut found = Enders::default();
        let near = near.iter().map(|&word| (word, Why::PointsNear));
        for (word, why) in [(side.address, Why::Points)].into_iter().chain(near) {
            let users = self.mentions.get(&word).into_iter().flatten().copied();
            found.nodes.extend(
                users
                    .filter(|&at| !is_queued(&self.graph.nodes[at]))
                    .map(|at| (at, why))
                    .take(MAX_USERS + 1),
            );
            found.is_open |= self.graph.crowded.contains(&word);
        }
        found.nodes.sort_unstable();
        found.nodes.dedup_by_key(|&mut (at, _)| at);
        found.is_open |= found.nodes.len() > MAX_USERS || matches!(awaited.object, Object::Cond);
        Some(found)
    }
}
