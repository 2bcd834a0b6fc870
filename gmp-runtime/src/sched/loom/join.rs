//! A goroutine ends while its handle is used on another thread. The result is taken or dropped
//! once, and the G is freed once. Loom fails a model if two uses of the G's body or joiner are not
//! ordered.

use super::{Drops, explore, go, goroutine, run_one};
use crate::goroutine::G;
use crate::sched::M;
use crate::sync::loom::abandon;
use loom::future::block_on;
use loom::thread::spawn;

/// How often `g` is among the next Gs that are allocated, once `m` has given its free ones back.
fn times_free(g: &G, m: &M) -> usize {
    m.free_gs.flush();
    let next = [(); 3].map(|()| goroutine());
    next.iter().filter(|next| std::ptr::eq(**next, g)).count()
}

#[test]
fn a_joiner_is_woken_and_takes_the_result() {
    explore(4, |world| {
        let (m, drops) = (world.held(world.scheduler(1)).m, Drops::default());
        let result = drops.guard();
        let (g, handle) = go(m, async { result });
        let joiner = spawn(move || block_on(handle).unwrap());
        run_one(m);
        let result = joiner.join().unwrap();
        assert_eq!(drops.count(), 0);
        drop(result);
        assert_eq!(times_free(g, m), 1);
    });
}

#[test]
fn a_handle_that_is_dropped_leaves_one_side_to_drop_the_result() {
    for is_polled in [false, true] {
        explore(4, move |world| {
            let (m, drops) = (world.held(world.scheduler(1)).m, Drops::default());
            let result = drops.guard();
            let (g, handle) = go(m, async { result });
            let dropper = spawn(move || match is_polled {
                true => drop(abandon(handle)),
                false => drop(handle),
            });
            run_one(m);
            dropper.join().unwrap();
            assert_eq!((drops.count(), times_free(g, m)), (1, 1));
        });
    }
}
