//! Ends a walk: finds the edges and the hangs, and sums them up for each group.

mod search;

use super::edges::{Enders, Side};
use super::{Earlier, Graph, KindId, Node, Trace, hangs, labels, objects, stack_layout, stamp};
use crate::AddressSpace;
use crate::symbols::{Pages, Symbols};
use foldhash::HashMap;
use gmp_abi::{GStatus, WaitReason};
use gmp_model::facts::{Edge, Frame, Group, Hang, Object, Root, Wait};
use gmp_model::ids::Time;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The most edges that are kept of a group.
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
