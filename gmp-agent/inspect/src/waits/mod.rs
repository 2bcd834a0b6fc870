//! The wait graph: what each goroutine waits on, who can end that wait, and which waits cannot end.
//!
//! A walk keeps a [`Node`] for each goroutine that matters: a sample of every kind, those that are
//! blocked, and those that hold or point to what others wait on. Which objects matter is learnt from
//! the walk before, so a process with no waiter for a lock has no code analysed, and the first walk
//! finds no edges. The walk before also tells which goroutines have not run since.

pub(crate) mod code;
mod edges;
mod hangs;
mod labels;
mod objects;
pub(crate) mod records;
pub(crate) mod stack;
mod summary;
mod unreleased;

use crate::address::Address;
use crate::layout::{CodeFrom, StackLayout};
use crate::walk::g::G;
use crate::{AddressSpace, Error};
use foldhash::{HashMap, HashSet};
use gmp_abi::{GStatus, WaitReason};
use gmp_model::facts::{Motion, Object, StackState};
use gmp_model::ids::{GoroutineId, Time};
use stack::{Awaited, Seen};
use std::hash::BuildHasher;
pub(crate) use summary::Source;

/// The goroutines of each kind that stand for the rest.
const SAMPLE: u64 = 32;

/// A kind of goroutine: those with one raw stack. It means the same in every walk.
pub type KindId = u64;

/// A goroutine that matters.
pub struct Node {
    g: G,
    kind: KindId,
    seen: Seen,
    /// It is one of the first of its kind.
    is_sample: bool,
    sudog: Option<Address>,
    is_select: bool,
    is_send: bool,
    /// A timer, or something that was not read, can end its wait too.
    has_other_way: bool,
    still_since: Time,
}

/// What one walk leaves for the next.
#[derive(Default)]
pub struct Earlier {
    started: Time,
    nodes: HashMap<GoroutineId, Trace>,
    /// The objects whose users are looked for, each with the structs that hold it.
    searched: HashMap<Address, Vec<Address>>,
    /// All those addresses.
    interests: HashSet<Address>,
    has_lock_waiters: bool,
    /// The objects that record their users.
    watched: Vec<stack::Holding>,
    /// The locks that nobody seemed to hold.
    unheld: HashSet<Address>,
    /// Since when each goroutine has had no stack to read.
    unread: HashMap<GoroutineId, Time>,
    /// The walk came upon objects whose users it had not looked for.
    pub is_unsettled: bool,
}

#[derive(Clone, Copy)]
struct Trace {
    kind: KindId,
    stamp: u64,
    is_sample: bool,
    still_since: Time,
    hung_since: Option<Time>,
}

/// The graph of a walk that is under way.
pub struct Graph {
    started: Time,
    /// The most nodes.
    room: usize,
    nodes: Vec<Node>,
    /// Those from here on may have channels to be read.
    resolved: usize,
    kinds: HashMap<KindId, KindCount>,
    /// Addresses that more goroutines point to than were kept.
    crowded: HashSet<Address>,
    unread: HashMap<GoroutineId, Time>,
    /// A goroutine that matters found no room.
    is_partial: bool,
}

#[derive(Clone, Copy, Default)]
struct KindCount {
    nodes: u64,
    /// The sample of the walk before that has been seen again, and that has not run.
    met: u32,
    stayed: u32,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

fn stack_layout<'a>(space: AddressSpace<'a>) -> Option<&'a StackLayout> {
    match &space.layout.walk.as_ref()?.code {
        CodeFrom::Stack(stack) => Some(stack),
        CodeFrom::Sites(_) => None,
    }
}

/// It changes whenever the goroutine runs.
fn stamp(g: &G) -> u64 {
    foldhash::quality::FixedState::default().hash_one((
        g.runs,
        g.position,
        g.stack_pointer,
        g.status,
    ))
}

impl Earlier {
    /// Whether any stack is searched for pointers, and so must be read whole.
    pub fn has_interests(&self) -> bool {
        !self.interests.is_empty()
    }

    /// What `stack` tells.
    pub fn look(&self, mut stack: stack::Reader) -> Seen {
        let awaited = stack.awaited();
        let (holdings, locker) = match self.has_lock_waiters {
            true => stack.holdings(awaited.as_ref()),
            false => Default::default(),
        };
        let mentions = match self.has_interests() {
            true => stack.pointers(|word| self.interests.contains(&word)),
            false => Vec::new(),
        };
        let awaited = Vec::from_iter(awaited);
        Seen {
            awaited,
            holdings,
            mentions,
            locker,
        }
    }
}

impl Node {
    fn awaited(&self) -> Option<&Awaited> {
        self.seen.awaited.first()
    }

    /// Whether it is held up, as opposed to waiting for something to do.
    fn is_blocked(&self) -> bool {
        let blocks = |it: &Awaited| {
            it.object.is_lock() || it.object.is_pool() || it.object == Object::WaitGroup
        };
        self.is_send || self.awaited().is_some_and(blocks)
    }
}

impl Graph {
    pub fn new(started: Time, room: usize) -> Self {
        Self {
            started,
            room,
            nodes: Vec::new(),
            resolved: 0,
            kinds: HashMap::default(),
            crowded: HashSet::default(),
            unread: HashMap::default(),
            is_partial: false,
        }
    }

    /// Notes a goroutine, which is the `nth` of its kind.
    pub fn add(
        &mut self,
        space: AddressSpace,
        earlier: &Earlier,
        (kind, nth): (KindId, u64),
        g: &G,
        state: StackState,
        seen: Seen,
    ) {
        let before = earlier.nodes.get(&g.id);
        let is_still = before.is_some_and(|before| before.stamp == stamp(g));
        if let Some(before) = before.filter(|before| before.is_sample) {
            let count = self.kinds.entry(before.kind).or_default();
            (count.met, count.stayed) = (count.met + 1, count.stayed + u32::from(is_still));
        }
        if matches!(state, StackState::Running | StackState::Moved) {
            self.unread
                .insert(g.id, *earlier.unread.get(&g.id).unwrap_or(&self.started));
        }
        let reason = space
            .layout
            .walk
            .as_ref()
            .and_then(|walk| walk.reasons.get(usize::from(g.reason)));
        let reason = reason
            .filter(|_| g.status == GStatus::Waiting)
            .map(|reason| reason.kind);
        let is_channel = matches!(
            reason,
            Some(WaitReason::ChanSend | WaitReason::ChanReceive | WaitReason::Select)
        );
        let is_channel = is_channel
            && seen.awaited.is_empty()
            && stack_layout(space).is_some_and(|it| it.channels.is_some());
        let mut node = Node {
            g: *g,
            kind,
            seen,
            is_sample: nth <= SAMPLE,
            sudog: Address::from_pointer(g.waits_on).filter(|_| is_channel),
            is_select: reason == Some(WaitReason::Select),
            is_send: reason == Some(WaitReason::ChanSend),
            has_other_way: false,
            still_since: before
                .filter(|_| is_still)
                .map_or(self.started, |before| before.still_since),
        };
        match g.status {
            GStatus::Waiting if is_channel && node.sudog.is_none() => node
                .seen
                .awaited
                .push(Awaited::new(Address(0), Object::NilChannel)),
            GStatus::Waiting | GStatus::Syscall => {}
            _ => node.seen.awaited.clear(),
        }
        let is_blocked = node.is_blocked();
        if !node.is_sample
            && !is_blocked
            && node.seen.holdings.is_empty()
            && node.seen.mentions.is_empty()
        {
            return;
        }
        let count = self.kinds.entry(kind).or_default();
        let (of_kind, in_all) = match (node.seen.holdings.is_empty(), is_blocked) {
            (false, _) => (u64::MAX, 2 * self.room),
            (true, true) => (self.room as u64 / 4, self.room),
            (true, false) => (2 * SAMPLE, self.room),
        };
        if count.nodes < of_kind && self.nodes.len() < in_all {
            count.nodes += 1;
            self.nodes.push(node);
        } else {
            // The rest of a queue cannot end the wait of those at its head.
            let own = node
                .awaited()
                .and_then(|it| Some((it.address, earlier.searched.get(&it.address)?)));
            let is_foreign = |word: &Address| {
                own.is_none_or(|(address, near)| *word != address && !near.contains(word))
            };
            self.crowded
                .extend(node.seen.mentions.iter().copied().filter(is_foreign));
            self.is_partial |= !node.seen.holdings.is_empty();
        }
    }

    /// Reads the channels of the goroutines that have been added since the last call.
    pub fn read_channels(&mut self, space: AddressSpace) -> Result<(), Error> {
        let from = std::mem::replace(&mut self.resolved, self.nodes.len());
        let nodes = &mut self.nodes[from..];
        match stack_layout(space).map(|stack| &stack.channels) {
            Some(Some(layout)) => objects::channels(space.memory, layout, nodes)?,
            Some(None) => {}
            None => records::limits(space.memory, nodes)?,
        }
        Ok(())
    }

    fn motions(&self, earlier: &Earlier) -> HashMap<KindId, Motion> {
        let mut motions = HashMap::<_, Motion>::default();
        for trace in earlier.nodes.values().filter(|trace| trace.is_sample) {
            motions.entry(trace.kind).or_default().sampled += 1;
        }
        for (kind, motion) in &mut motions {
            let count = self.kinds.get(kind).copied().unwrap_or_default();
            motion.nanos = (self.started - earlier.started).as_nanos() as u64;
            (motion.stayed, motion.ended) =
                (count.stayed, motion.sampled.saturating_sub(count.met));
        }
        motions
    }
}
