//! Ends a walk: finds the edges and the hangs, and sums them up for each group.

use super::edges::{Enders, Index, Side};
use super::stack::Awaited;
use super::{
    Earlier, Graph, KindId, Node, Trace, hangs, labels, objects, records, stack_layout, stamp,
    unreleased,
};
use crate::AddressSpace;
use crate::symbols::{Pages, Symbols};
use foldhash::{HashMap, HashSet};
use gmp_abi::{GStatus, WaitReason};
use gmp_model::facts::{Edge, Frame, Group, Hang, Object, Root, Wait, Why};
use gmp_model::ids::Time;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// So many waiters for one channel are a queue, whose other users are worth finding.
const QUEUE: u64 = 4;

/// The objects of each group whose users are looked for, and the edges that are kept of each.
const SEARCHED_PER_GROUP: usize = 32;
const MAX_EDGES: usize = 8;

/// What a summary reads the process through.
pub struct Source<'a> {
    pub space: AddressSpace<'a>,
    pub pages: &'a Pages<'a>,
    pub symbols: &'a mut Symbols,
    /// Whether to read pprof labels too.
    pub is_thorough: bool,
}

struct Summary<'a> {
    graph: &'a Graph,
    earlier: &'a Earlier,
    /// For each node, its group; and for each group, its nodes.
    group_of: Vec<usize>,
    members: Vec<Vec<usize>>,
    waiters: HashMap<Side, u64>,
    enders: HashMap<Side, Enders>,
    unreleased: HashMap<Side, Vec<Frame>>,
    next: Earlier,
}

impl Graph {
    /// Adds to `groups` what they wait on, and returns what the next walk needs.
    pub fn finish(
        &self,
        earlier: &Earlier,
        groups: &mut [Group],
        kinds: &HashMap<KindId, usize>,
        mut source: Source,
    ) -> Earlier {
        let group_of = Vec::from_iter(self.nodes.iter().map(|node| kinds[&node.kind]));
        let mut members = vec![Vec::new(); groups.len()];
        (group_of.iter().enumerate()).for_each(|(at, &group)| members[group].push(at));
        let mut summary = Summary {
            graph: self,
            earlier,
            waiters: count_waiters(&self.nodes, &members, groups),
            group_of,
            members,
            enders: HashMap::default(),
            unreleased: HashMap::default(),
            next: Earlier {
                started: self.started,
                unread: self.unread.clone(),
                ..Earlier::default()
            },
        };
        summary.search(groups, &mut source);
        let hangs = summary.hangs();
        for (at, group) in groups.iter_mut().enumerate() {
            group.wait = summary.wait(at, &hangs, source.space);
            group.reason = match group.object() {
                Some(object) if object.is_lock() => Some(WaitReason::Mutex),
                Some(Object::Descriptor { .. }) => group.reason.and(Some(WaitReason::Io)),
                _ => group.reason,
            };
            let nodes = summary.members[at].iter().map(|&at| &self.nodes[at]);
            if source.is_thorough {
                group.labels = labels::of(source.space, nodes.map(|node| node.g.labels));
            }
        }
        if source
            .space
            .layout
            .walk
            .as_ref()
            .is_some_and(|walk| walk.counts_runs())
        {
            summary.add_motion(groups, kinds);
        }
        summary.next
    }
}

/// An object that a sample shows more than once is taken to be shared by its share of the rest.
fn count_waiters(nodes: &[Node], members: &[Vec<usize>], groups: &[Group]) -> HashMap<Side, u64> {
    let mut waiters = HashMap::default();
    for (members, group) in members.iter().zip(groups) {
        let mut seen = HashMap::<_, u64>::default();
        let awaited = members.iter().flat_map(|&at| &nodes[at].seen.awaited);
        awaited.for_each(|it| *seen.entry(Side::of(it)).or_default() += 1);
        for (side, count) in seen {
            *waiters.entry(side).or_default() += if count > 1 {
                count * group.count / members.len() as u64
            } else {
                1
            };
        }
    }
    waiters
}

impl Summary<'_> {
    /// Finds who can end each wait that matters, and notes the objects for the next walk.
    fn search(&mut self, groups: &[Group], source: &mut Source) {
        let (nodes, index) = (&self.graph.nodes, Index::new(self.graph, self.earlier));
        let mut searched = vec![0; groups.len()];
        let mut pending = Vec::from_iter(
            (0..nodes.len())
                .rev()
                .filter(|&at| self.is_held_up(&nodes[at])),
        );
        let (mut is_listed, mut done) = (
            HashSet::from_iter(pending.iter().copied()),
            HashSet::default(),
        );
        while let Some(at) = pending.pop() {
            let (node, group) = (&nodes[at], self.group_of[at]);
            for awaited in node
                .seen
                .awaited
                .iter()
                .filter(|it| done.insert(Side::of(it)))
            {
                let is_lock = awaited.object.is_lock();
                self.next.has_lock_waiters |= is_lock;
                let mut enders = index.holders(awaited);
                if stack_layout(source.space).is_none()
                    && self.next.watched.len() < records::MAX_WATCHED
                {
                    self.next.is_unsettled |= self
                        .earlier
                        .watched
                        .iter()
                        .all(|it| it.address != awaited.address);
                    self.next.watched.push(records::holding(awaited));
                }
                let is_searchable = !matches!(
                    awaited.object,
                    Object::Descriptor { .. } | Object::NilChannel
                );
                if enders.is_none()
                    && is_searchable
                    && stack_layout(source.space).is_some()
                    && searched[group] < SEARCHED_PER_GROUP
                {
                    searched[group] += 1;
                    self.note_interest(source.space, node, awaited);
                    enders = index.users(awaited);
                }
                let Some(mut enders) = enders else { continue };
                match awaited.object {
                    Object::WaitGroup => self.add_children(&mut enders, at, groups),
                    _ if is_lock
                        && enders
                            .nodes
                            .iter()
                            .all(|&(_, why)| why > Why::MayHaveLocked) =>
                    {
                        self.unheld(node, awaited, &mut enders, source)
                    }
                    _ => {}
                }
                // Whatever holds a goroutine up matters too. A crowd of those is not followed.
                let followed = enders
                    .nodes
                    .iter()
                    .filter(|_| enders.nodes.len() <= MAX_EDGES || enders.needs_all);
                pending.extend(
                    followed
                        .map(|&(other, _)| other)
                        .filter(|&other| is_listed.insert(other)),
                );
                self.enders.insert(Side::of(awaited), enders);
            }
        }
        let next = &mut self.next;
        next.is_unsettled |= next.has_lock_waiters && !self.earlier.has_lock_waiters;
        next.interests = (next.searched.iter())
            .flat_map(|(address, near)| near.iter().chain([address]))
            .copied()
            .collect();
    }

    fn is_held_up(&self, node: &Node) -> bool {
        node.is_blocked()
            || node.awaited().is_some_and(|it| match it.object {
                Object::Channel {
                    is_send, capacity, ..
                } => is_send || capacity > 0 && self.waiters[&Side::of(it)] >= QUEUE,
                _ => false,
            })
    }

    fn note_interest(&mut self, space: AddressSpace, waiter: &Node, awaited: &Awaited) {
        let known = self.earlier.searched.get(&awaited.address).cloned();
        self.next.is_unsettled |= known.is_none();
        let near = known.unwrap_or_else(|| match awaited.object.is_pool() {
            true => Vec::new(),
            false => objects::containers(space.memory, waiter, awaited),
        });
        self.next.searched.insert(awaited.address, near);
    }

    /// A worker need not point to its `WaitGroup`. The first goroutine may wait for ever by design, and
    /// one that starts no workers may wait for a callback.
    fn add_children(&self, enders: &mut Enders, waiter: usize, groups: &[Group]) {
        let (node, stack) = (
            &self.graph.nodes[waiter],
            &groups[self.group_of[waiter]].stack,
        );
        let is_fan_out = node.awaited().is_some_and(|it| it.is_fan_out);
        enders.is_open |= node.g.id.0 == 1
            || !is_fan_out && node.seen.holdings.is_empty() && enders.nodes.is_empty();
        for (group, members) in groups.iter().zip(&self.members) {
            let creator = group.stack.origin.created_by.as_ref();
            if creator.is_some_and(|by| {
                stack
                    .frames
                    .iter()
                    .any(|frame| frame.function == by.function)
            }) && enders.nodes.is_empty()
            {
                enders.is_open |= group.count > members.len() as u64;
                enders.nodes.extend(
                    members
                        .iter()
                        .filter(|&&at| at != waiter)
                        .map(|&at| (at, Why::Child)),
                );
            }
        }
    }

    /// Where the code can return with the lock held, that is likelier than a holder that is not seen.
    fn unheld(
        &mut self,
        waiter: &Node,
        awaited: &Awaited,
        enders: &mut Enders,
        source: &mut Source,
    ) {
        self.next.unheld.insert(awaited.address);
        enders.is_open |=
            self.graph.is_partial || matches!(awaited.object, Object::DescriptorLock { .. });
        let is_lasting = source.is_thorough || self.earlier.unheld.contains(&awaited.address);
        self.next.is_unsettled |= !is_lasting;
        let locker = waiter
            .seen
            .locker
            .filter(|_| is_lasting && waiter.still_since < self.graph.started);
        let Some((locker, functions)) = locker.zip(source.space.functions(source.pages)) else {
            return;
        };
        let find = || unreleased::find(functions, source.pages, locker).unwrap_or_default();
        let places = source.symbols.unreleased(functions, locker, find);
        if !places.is_empty() {
            (enders.nodes, enders.is_open) = (Vec::new(), self.graph.is_partial);
            self.unreleased.insert(Side::of(awaited), places);
        }
    }

    /// The hang of each node. It also notes the nodes for the next walk.
    fn hangs(&mut self) -> Vec<Option<Hang>> {
        let (nodes, started) = (&self.graph.nodes, self.graph.started);
        let hung = hangs::find(nodes, &self.enders);
        let mut roots = HashMap::<usize, (Time, bool)>::default();
        for (node, hung) in nodes.iter().zip(&hung) {
            let before = self
                .earlier
                .nodes
                .get(&node.g.id)
                .filter(|_| node.still_since < started);
            let hung_since = hung.map(|_| before.and_then(|it| it.hung_since).unwrap_or(started));
            if let Some((hung, since)) = hung.filter(|hung| hung.is_root).zip(hung_since) {
                // Of the waiters for one lock that nobody holds, each is a root by itself.
                let root = roots.entry(hung.root_id).or_insert((since, true));
                *root = (root.0.max(since), root.1 && hung.is_proven);
                self.next.is_unsettled |= hung.is_proven && since == started;
            }
            let (kind, stamp, is_sample, still_since) =
                (node.kind, stamp(&node.g), node.is_sample, node.still_since);
            self.next.nodes.insert(
                node.g.id,
                Trace {
                    kind,
                    stamp,
                    is_sample,
                    still_since,
                    hung_since,
                },
            );
        }
        // A goroutine whose stack has not been read in all that time may be the one that is missing.
        let blind_since = self
            .graph
            .unread
            .values()
            .min()
            .copied()
            .unwrap_or(Time(u64::MAX));
        let hang = |hung: hangs::Hung| {
            let (since, is_proven) = roots[&hung.root_id];
            let hang = Hang {
                count: 1,
                root: hung.root,
                is_root: hung.is_root,
                is_proven,
                since,
            };
            Some(if is_proven || blind_since > since {
                hang
            } else {
                Hang {
                    since: started,
                    ..hang
                }
            })
        };
        hung.into_iter().map(|hung| hang(hung?)).collect()
    }

    fn wait(&self, group: usize, hangs: &[Option<Hang>], space: AddressSpace) -> Option<Wait> {
        let (nodes, members) = (&self.graph.nodes, &self.members[group]);
        let rank = |hang: Hang| {
            (
                hang.root != Root::Abandoned,
                hang.is_root,
                Reverse(hang.since),
            )
        };
        let waiting = members
            .iter()
            .filter_map(|&at| Some((at, nodes[at].awaited()?)));
        let (chosen, awaited) = waiting.max_by_key(|&(at, it)| {
            let side = Side::of(it);
            (
                hangs[at].map(rank),
                self.waiters[&side],
                self.enders.contains_key(&side),
                Reverse(at),
            )
        })?;
        let side = Side::of(awaited);
        let is_alike =
            |at: &&usize| hangs[**at].map(|it| it.root) == hangs[chosen].map(|it| it.root);
        // A `select` that cannot end is held up through any of its channels.
        let sides = nodes[chosen]
            .seen
            .awaited
            .iter()
            .take(if hangs[chosen].is_some() {
                usize::MAX
            } else {
                1
            });
        let enders = Vec::from_iter(sides.filter_map(|it| self.enders.get(&Side::of(it))));
        Some(Wait {
            object: objects::completed(space.memory, stack_layout(space), awaited),
            address: awaited.address.0,
            waiters: self.waiters[&side],
            edges: (!enders.is_empty()).then(|| self.edges(&enders)),
            unreleased: self.unreleased.get(&side).cloned().unwrap_or_default(),
            hang: hangs[chosen].map(|hang| Hang {
                count: members.iter().filter(is_alike).count() as u64,
                ..hang
            }),
        })
    }

    fn edges(&self, enders: &[&Enders]) -> Vec<Edge> {
        let mut counts = BTreeMap::<_, u64>::new();
        for &(at, why) in enders.iter().flat_map(|side| &side.nodes) {
            *counts.entry((why, self.group_of[at])).or_default() += 1;
        }
        let mut edges = Vec::from_iter(counts.into_iter().map(|((why, group), count)| Edge {
            group,
            count,
            why,
        }));
        edges.sort_by_key(|edge| (edge.why, Reverse(edge.count)));
        edges.truncate(MAX_EDGES);
        edges
    }

    /// A system call need not count as a run, so only parked goroutines are known to be still.
    fn add_motion(&self, groups: &mut [Group], kinds: &HashMap<KindId, usize>) {
        for (kind, motion) in self.graph.motions(self.earlier) {
            let group = kinds.get(&kind).map(|&at| &mut groups[at]);
            if let Some(group) = group.filter(|group| group.status == GStatus::Waiting) {
                group.motion.get_or_insert_default().add(motion);
            }
        }
        for (group, members) in groups.iter_mut().zip(&self.members) {
            let mut since =
                Vec::from_iter(members.iter().map(|&at| self.graph.nodes[at].still_since));
            since.sort_unstable();
            group.still_since = since
                .get(since.len().saturating_sub(1) / 2)
                .copied()
                .filter(|_| group.status == GStatus::Waiting);
        }
    }
}
