//! No P is lost or held twice as it passes to and from blocking calls, locked goroutines and a
//! stopped world.

use super::{explore, find_one, goroutine, runnable, running};
use crate::goroutine::State;
use crate::sched::execute::Outcome;
use crate::sched::{M, Scheduler};
use gmp_abi::{MState, PStatus, Source};
use loom::thread::spawn;

/// Each P is free or with one of `ms`, once, and nobody waits for one.
#[track_caller]
fn assert_every_p_is_somewhere(scheduler: &Scheduler, ms: &[&M]) {
    let idle = scheduler.lock_idle();
    let free = idle.ps.iter().chain(&idle.orphans).copied();
    let found = free.chain(ms.iter().filter_map(|m| m.p())).map(|p| p.id);
    assert!(super::sorted(found).into_iter().eq(0..scheduler.maxprocs()));
    assert!(idle.returning.is_empty() && !scheduler.has_global_work());
}

#[test]
fn a_blocking_call_and_a_goroutine_that_needs_its_p_both_get_a_turn() {
    explore(3, |world| {
        let (scheduler, other) = (world.scheduler(1), goroutine());
        let (caller, other_m) = (running(world.held(scheduler)), world.m(scheduler));
        scheduler.inject(&[other]);
        let finder = spawn(move || {
            assert_eq!(find_one(other_m), other.id());
            other_m.enter().unwrap().hand_off(MState::Other);
        });
        drop(caller.entersyscall().unwrap());
        caller.enter().unwrap().hand_off(MState::Other);
        finder.join().unwrap();
        assert_every_p_is_somewhere(scheduler, &[caller, other_m]);
    });
}

#[test]
fn a_p_that_is_taken_as_a_blocking_call_starts_is_passed_on_once() {
    explore(3, |world| {
        let scheduler = world.scheduler(1);
        let held = world.held(scheduler);
        let caller = running(held);
        let taker = spawn(move || scheduler.take_p(held.m, held.p, false, false));
        drop(caller.entersyscall().unwrap());
        taker.join().unwrap();
        assert_every_p_is_somewhere(scheduler, &[caller]);
    });
}

#[test]
fn a_p_may_be_passed_to_a_locked_thread_that_still_holds_one() {
    explore(3, |world| {
        let scheduler = world.scheduler(2);
        let (owner, finder) = (world.held(scheduler), world.held(scheduler));
        let g = runnable(owner);
        owner.m.lock_depth.set(1);
        g.extras().locked_to.set(Some(owner.m));
        g.update(|state| Some(state.with(State::LOCKED))).unwrap();
        let passer = spawn(move || finder.pass_to_owner(g, Source::Global));
        let after = owner.m.serve_locked((Some(owner), Outcome::Parked), g);
        passer.join().unwrap();
        assert!(after.is_none() && g.state().has(State::DONE));
        assert_every_p_is_somewhere(scheduler, &[owner.m, finder.m]);
    });
}

#[test]
fn a_blocking_call_gets_no_p_while_the_world_is_stopped_and_one_afterwards() {
    explore(3, |world| {
        let scheduler = world.scheduler(1);
        let held = world.held(scheduler);
        let caller = running(held);
        let call = spawn(move || drop(caller.entersyscall().unwrap()));
        scheduler.stop_the_world();
        assert!(caller.p().is_none() && held.p.status() == PStatus::Stopped);
        scheduler.start_the_world();
        call.join().unwrap();
        assert_every_p_is_somewhere(scheduler, &[caller]);
    });
}
