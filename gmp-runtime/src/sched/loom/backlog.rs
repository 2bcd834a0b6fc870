//! Goroutines that move to the backlog, while another M looks for work, are each found once.

use super::{explore, find_one, goroutine, sorted};
use crate::goroutine::G;
use loom::thread::spawn;

#[test]
fn what_moves_to_the_backlog_beside_a_thief_is_found_once() {
    explore(2, |world| {
        let (scheduler, gs) = (world.scheduler(2), [goroutine(), goroutine()]);
        let (held, thief) = (world.held(scheduler), world.held(scheduler).m);
        held.put_last(gs[0]);
        scheduler.push_global(&gs[1..]);
        // The first call only notes what is queued.
        held.fill_backlog();
        let finder = spawn(move || find_one(thief));
        held.fill_backlog();
        let found = [find_one(held.m), finder.join().unwrap()];
        assert_eq!(sorted(found), sorted(gs.map(G::id)));
    });
}
