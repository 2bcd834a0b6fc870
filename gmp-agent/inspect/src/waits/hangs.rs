//! Finds the waits that cannot end: the largest set of goroutines each of which waits only for others
//! in the set, or for nobody.

use super::Node;
use super::edges::{Enders, Side};
use foldhash::{HashMap, HashSet};
use gmp_model::facts::{Object, Root};

/// The longest chain of waits along which the hope of ending is followed.
const MAX_ROUNDS: usize = 64;

/// A goroutine whose wait cannot end.
#[derive(Clone, Copy)]
pub struct Hung {
    pub root: Root,
    /// Stands for its root, whose goroutines all have the same.
    pub root_id: usize,
    pub is_root: bool,
    /// Its own edge is proven.
    pub is_proven: bool,
}

/// For each node, whether it is hung. `enders` has the sides that were searched.
pub fn find(nodes: &[Node], enders: &HashMap<Side, Enders>) -> Vec<Option<Hung>> {
    let ends = |node: &'_ Node| {
        Vec::from_iter(
            node.seen
                .awaited
                .iter()
                .map(|awaited| enders.get(&Side::of(awaited))),
        )
    };
    let mut is_hung = Vec::from_iter(nodes.iter().map(|node| can_hang(node, &ends(node))));
    let settles = (0..MAX_ROUNDS).any(|_| {
        let is_dead = |side: &Enders| match side.needs_all {
            true => side.nodes.iter().any(|&(at, _)| is_hung[at]),
            false => side.nodes.iter().all(|&(at, _)| is_hung[at]),
        };
        let dead = HashMap::from_iter(enders.iter().map(|(side, all)| (*side, is_dead(all))));
        let can_end = |node: &Node| {
            node.seen
                .awaited
                .iter()
                .any(|it| dead.get(&Side::of(it)) == Some(&false))
        };
        let freed =
            (is_hung.iter_mut().zip(nodes)).filter(|(is_hung, node)| **is_hung && can_end(node));
        freed.map(|(is_hung, _)| *is_hung = false).count() == 0
    });
    // One way on from each is enough to come to a root.
    let next = |at: usize| {
        let all = ends(&nodes[at])
            .into_iter()
            .flatten()
            .flat_map(|side| &side.nodes);
        all.filter(|&&(other, _)| is_hung[other])
            .min_by_key(|&&(other, why)| (why, !nodes[other].is_blocked()))
            .copied()
    };
    let mut found = vec![None; nodes.len()];
    let mut on_path = vec![false; nodes.len()];
    for start in (0..nodes.len()).filter(|&at| settles && is_hung[at]) {
        let (mut path, mut at) = (Vec::new(), start);
        let (root, root_id, first_of_root) = loop {
            if let Some(Hung { root, root_id, .. }) = found[at] {
                break (root, root_id, path.len());
            }
            if std::mem::replace(&mut on_path[at], true) {
                break (
                    Root::Cycle,
                    at,
                    path.iter().position(|&(node, _)| node == at).unwrap_or(0),
                );
            }
            let edge = next(at);
            path.push((at, edge.is_some_and(|(_, why)| why.is_proof())));
            match edge {
                Some((other, _)) => at = other,
                None => break (dead_end(&nodes[at]), at, path.len() - 1),
            }
        };
        for (step, (at, is_proven)) in path.into_iter().enumerate() {
            let is_root = step >= first_of_root;
            found[at] = Some(Hung {
                root,
                root_id,
                is_root,
                is_proven,
            });
        }
    }
    // Receivers that seem to wait for one another are all idle.
    let roots = found.iter().zip(nodes).filter_map(|(hung, node)| {
        hung.filter(|hung| hung.is_root && (hung.root != Root::Cycle || node.is_blocked()))
    });
    let real = HashSet::from_iter(roots.map(|hung| hung.root_id));
    found
        .into_iter()
        .map(|hung| hung.filter(|hung| real.contains(&hung.root_id)))
        .collect()
}

/// A receiver that nobody seems to serve is idle, or waits for a reply through some table. So it can
/// hang only on goroutines that were found.
fn can_hang(node: &Node, enders: &[Option<&Enders>]) -> bool {
    let is_closed = enders
        .iter()
        .all(|side| side.is_some_and(|side| !side.is_open));
    let has_enders = enders.iter().flatten().any(|side| !side.nodes.is_empty());
    match node.awaited().map(|awaited| &awaited.object) {
        None => false,
        Some(Object::NilChannel) => !node.seen.holdings.is_empty(),
        Some(object) if object.is_pool() => false,
        Some(_) => is_closed && !node.has_other_way && (node.is_blocked() || has_enders),
    }
}

fn dead_end(node: &Node) -> Root {
    match node.awaited().map(|awaited| &awaited.object) {
        Some(Object::WaitGroup) => Root::NobodyLeft,
        Some(object) if object.is_lock() => Root::NoHolder,
        _ => Root::Abandoned,
    }
}
