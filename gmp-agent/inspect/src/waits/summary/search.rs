//! Decides which waits matter, and follows each to the goroutines that can end it.

use super::{MAX_EDGES, Source, Summary};
use crate::AddressSpace;
use crate::waits::edges::{Enders, Index, Side};
use crate::waits::stack::Awaited;
use crate::waits::{Node, objects, records, stack_layout, unreleased};
use foldhash::HashSet;
use gmp_model::facts::{Group, Object, Why};

/// So many waiters for one channel are a queue, whose other users are worth finding.
const QUEUE: u64 = 4;

/// The objects of each group whose users are looked for.
const SEARCHED_PER_GROUP: usize = 32;

impl Summary<'_> {
    /// Finds who can end each wait that matters, and notes the objects for the next walk.
    pub(super) fn search(&mut self, groups: &[Group], source: &mut Source) {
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
}
