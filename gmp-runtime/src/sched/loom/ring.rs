//! Every G that enters a run queue leaves it exactly once.

use super::{World, explore, goroutine, sorted};
use crate::goroutine::G;
use crate::sched::P;
use crate::sched::queue::{CAPACITY, Owner};
use loom::thread::{JoinHandle, spawn};

fn owner(p: &'static P) -> Owner<'static> {
    // SAFETY: each model gives a P to one thread at a time.
    unsafe { p.queue.owner() }
}

fn drain(p: &'static P) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || owner(p).pop_next().or_else(|| owner(p).pop())).map(G::id)
}

/// Steals once on another thread, which gives what it got.
fn thief(world: &World, victim: &'static P) -> JoinHandle<Vec<u64>> {
    let p = world.p(1);
    spawn(move || {
        let first = owner(p).steal_half(&victim.queue).map(|(g, _)| g.id());
        first.into_iter().chain(drain(p)).collect()
    })
}

#[test]
fn a_ring_that_wraps_and_overflows_beside_a_thief_loses_and_repeats_nothing() {
    explore(3, |world| {
        let (p, mut out) = (world.p(0), Vec::new());
        let gs = [(); CAPACITY as usize + 1].map(|()| goroutine());
        let (early, late) = gs.split_at(gs.len() - 2);
        owner(p).extend(early.iter().copied());
        let thief = thief(world, p);
        for g in late {
            owner(p).push(g, |spilled| out.extend(spilled.iter().map(|g| g.id())));
        }
        out.extend(thief.join().unwrap());
        out.extend(drain(p));
        assert_eq!(sorted(out), sorted(gs.map(G::id)));
    });
}

#[test]
fn two_thieves_and_the_holder_share_a_ring() {
    explore(2, |world| {
        let (p, gs) = (world.p(0), [(); 3].map(|()| goroutine()));
        let thieves = [thief(world, p), thief(world, p)];
        owner(p).extend(gs.into_iter());
        let mut out = Vec::from_iter(owner(p).pop().map(G::id));
        out.extend(thieves.into_iter().flat_map(|thief| thief.join().unwrap()));
        out.extend(drain(p));
        assert_eq!(sorted(out), sorted(gs.map(G::id)));
    });
}

#[test]
fn runnext_goes_to_the_thief_or_to_the_holder() {
    explore(4, |world| {
        let (p, gs) = (world.p(0), [(); 2].map(|()| goroutine()));
        let thief = spawn(|| p.queue.next().filter(|g| p.queue.steal_next(g)));
        let displaced = gs.map(|g| owner(p).replace_next(g));
        let rest = [owner(p).pop_next(), thief.join().unwrap()];
        let out = displaced.into_iter().chain(rest).flatten().map(G::id);
        assert_eq!(sorted(out), sorted(gs.map(G::id)));
    });
}
