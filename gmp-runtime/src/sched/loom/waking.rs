//! Work that is queued for any P is found, however the Ms are placed on their way to sleep.

use super::{explore, find_one, goroutine, sorted};
use crate::goroutine::{G, waker::Token};
use crate::sched::execute::Outcome;
use crate::sched::held::Unheld;
use gmp_abi::GStatus::{Dead, Runnable, Running};
use gmp_abi::MState;
use loom::thread::spawn;

#[test]
fn an_m_on_its_way_to_sleep_finds_new_work() {
    // With a second P it spins first.
    for ps in [1, 2] {
        explore(5, move |world| model(world, ps));
    }

    fn model(world: &super::World, ps: usize) {
        let (scheduler, g) = (world.scheduler(ps), goroutine());
        let m = world.held(scheduler).m;
        let finder = spawn(move || find_one(m));
        scheduler.inject(&[g]);
        assert_eq!(finder.join().unwrap(), g.id());
    }
}

#[test]
fn a_spinning_m_that_finds_work_passes_the_search_on() {
    explore(2, |world| {
        let (scheduler, gs) = (world.scheduler(2), [goroutine(), goroutine()]);
        let ms = [world.m(scheduler), world.m(scheduler)];
        let finders = ms.map(|m| spawn(move || find_one(m)));
        gs.iter().for_each(|g| scheduler.inject(&[g]));
        let found = finders.map(|finder| finder.join().unwrap());
        assert_eq!(sorted(found), sorted(gs.map(G::id)));
    });
}

#[test]
fn a_p_that_is_handed_off_finds_new_work() {
    explore(3, |world| {
        let (scheduler, g) = (world.scheduler(1), goroutine());
        let (held, other_m) = (world.held(scheduler), world.m(scheduler));
        let finder = spawn(move || find_one(other_m));
        let caller = spawn(move || held.hand_off(MState::Syscall));
        scheduler.inject(&[g]);
        assert_eq!(finder.join().unwrap(), g.id());
        caller.join().unwrap();
    });
}

#[test]
fn wakes_that_race_a_park_make_the_goroutine_runnable_once() {
    explore(3, |world| {
        let (scheduler, g) = (world.scheduler(1), goroutine());
        let (held, foreign) = (world.held(scheduler), Unheld { m: None, scheduler });
        g.casgstatus(Dead, Runnable, &held, |state| state.born(0));
        let token = Token::new(g, g.casgstatus(Runnable, Running, &held, |state| state));
        let wake = move || token.wake_with(|g, _| foreign.unpark(g, token));
        let wakers = [spawn(wake), spawn(wake)];
        let yielded = held.m.end_run(g, false, &held) == Outcome::Yielded;
        wakers.into_iter().for_each(|waker| waker.join().unwrap());
        let queued = std::iter::from_fn(|| scheduler.pop_global()).count();
        assert!(g.state().is(Runnable));
        assert_eq!(queued + usize::from(yielded), 1);
    });
}
