//! A P with short runs wakes no other P for a short queue. That queue must be run all the same.

use super::{World, explore, find_one, goroutine, running};
use crate::atomic::Ordering::Relaxed;
use crate::clock::{self, MILLISECOND};
use crate::goroutine::G;
use crate::sched::held::Held;
use crate::sched::sysmon::Sysmon;
use gmp_abi::MState;
use loom::thread::{spawn, yield_now};
use std::cell::Cell;

/// The two places in a P's queue.
const PLACES: [fn(Held, &'static G); 2] = [Held::put_next, Held::put_last];

/// Goes through a checkpoint that finds the runs of the last millisecond tiny.
fn checkpoint_after_tiny_runs(held: Held) {
    held.p.ticks.fetch_add(100_000, Relaxed);
    clock::advance(MILLISECOND);
    assert!(held.checkpoint(clock::now()).is_none());
}

/// The holder of one of two Ps, whose runs are tiny. sysmon takes no P in this runtime.
fn with_tiny_runs(world: &World) -> Held {
    let held = world.held(world.scheduler(2));
    held.scheduler().idle.lock().settings.preempt = false;
    (0..2).for_each(|_| checkpoint_after_tiny_runs(held));
    assert!(held.p.has_short_runs() && !held.p.admits_thief());
    held
}

/// Repeats `step` until an M on another thread has found `g`. If none does, loom gives up.
fn until_another_m_finds(world: &World, held: Held, g: &'static G, mut step: impl FnMut()) {
    let (other, found) = (world.m(held.scheduler()), world.keep(Cell::new(None)));
    let finder = spawn(move || found.set(Some(find_one(other))));
    while found.get().is_none() {
        step();
        yield_now();
    }
    finder.join().unwrap();
    assert_eq!(found.get(), Some(g.id()));
}

#[test]
fn work_that_woke_nobody_is_found_when_the_p_is_handed_off() {
    for put in PLACES {
        explore(4, move |world| {
            let (held, g) = (with_tiny_runs(world), goroutine());
            let other = world.m(held.scheduler());
            let finder = spawn(move || find_one(other));
            put(held, g);
            assert!(!held.p.has_surplus());
            held.hand_off(MState::Syscall);
            assert_eq!(finder.join().unwrap(), g.id());
        });
    }
}

#[test]
fn work_that_woke_nobody_is_found_when_sysmon_sees_a_long_run() {
    for put in PLACES {
        explore(4, move |world| {
            let (held, g) = (with_tiny_runs(world), goroutine());
            put(held, g);
            assert!(held.scheduler().wants_spinner(), "the other P was woken");
            running(held);
            let mut sysmon = Sysmon::new(held.scheduler());
            until_another_m_finds(world, held, g, || {
                sysmon.look();
                clock::advance(MILLISECOND);
            });
        });
    }
}

#[test]
fn a_ring_that_stays_queued_is_offered_to_an_idle_p() {
    explore(4, |world| {
        let (held, g) = (with_tiny_runs(world), goroutine());
        held.put_last(g);
        until_another_m_finds(world, held, g, || checkpoint_after_tiny_runs(held));
        assert!(held.p.has_short_runs());
    });
}

#[test]
fn an_offer_admits_one_thief() {
    explore(4, |world| {
        let p = with_tiny_runs(world).p;
        p.offer_queue();
        let other = spawn(|| p.admits_thief());
        assert_ne!(p.admits_thief(), other.join().unwrap());
    });
}
