//! A P is used by its M or by whoever took it, never both, whatever the kernel does about
//! `membarrier`.

use super::{explore, find_one, goroutine};
use crate::sched::membarrier::{self, Support};
use loom::cell::Cell;
use loom::thread::spawn;

#[test]
fn a_taken_p_is_used_by_no_later_section() {
    for support in [Support::Works, Support::Missing, Support::Refuses] {
        explore(4, move |world| {
            membarrier::set_support(support);
            let held = world.held(world.scheduler(1));
            // Loom fails the model if two uses of the cell are not ordered.
            let uses = world.keep(Cell::new(0));
            let use_p = || uses.set(uses.get() + 1);
            held.m.lease.leave();
            let taker = spawn(move || {
                let attempt = |_| held.m.lease.claim(held.p).is_some_and(|claim| claim.take());
                (0..2).any(attempt).then(use_p).is_some()
            });
            let sections = [(); 2].map(|()| held.m.with_p(|p| p.map(|_| use_p()).is_some()));
            let taken = taker.join().unwrap();
            assert_eq!(held.m.p().is_none(), taken);
            let users = sections.into_iter().chain([taken]).filter(|&used| used);
            assert_eq!(uses.get(), users.count());
        });
    }
}

#[test]
fn a_goroutine_started_while_the_p_is_taken_is_found() {
    explore(3, |world| {
        let (scheduler, g) = (world.scheduler(1), goroutine());

        let (held, other_m) = (world.held(scheduler), world.m(scheduler));
        held.m.lease.leave();
        let finder = spawn(move || find_one(other_m));
        let starter = spawn(move || held.m.start(g));
        let taken = scheduler.take_p(held.m, held.p, true, false);
        starter.join().unwrap();
        assert!(taken || scheduler.take_p(held.m, held.p, true, false));
        assert_eq!(finder.join().unwrap(), g.id());
    });
}
