//! A waker that outlives its goroutine does not wake the next goroutine in the same G.

use super::{World, explore, go, run_one};
use crate::goroutine::slab::UnusedGs;
use crate::goroutine::waker::Token;
use crate::goroutine::{G, State};
use crate::sched::M;
use crate::sched::execute::Outcome;
use gmp_abi::GStatus::Waiting;
use loom::thread::spawn;
use std::future::poll_fn;
use std::task::Poll;

/// Starts a goroutine that has no handle and ends at its second poll, and runs it until it parks.
fn parked(m: &'static M) -> &'static G {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    let (g, _) = go(m, poll_fn(move |_| polls.next().unwrap()));
    assert!(run_one(m) == Outcome::Parked);
    g
}

/// A goroutine is woken from two threads. It ends, and after `between` another takes its G.
fn model(world: &World, between: fn(&M)) {
    let m = world.held(world.scheduler(1)).m;
    let first = parked(m);
    let waker = Token::new(first, first.state()).waker();
    let late = waker.clone();
    let late = spawn(move || late.wake_by_ref());
    waker.wake_by_ref();
    assert!(run_one(m) == Outcome::Ended);
    between(m);
    let second = parked(m);
    assert!(std::ptr::eq(first, second), "the G was not reused");
    late.join().unwrap();
    waker.wake_by_ref();
    assert!(second.state().is(Waiting) && !second.state().has(State::NOTIFIED));
}

#[test]
fn an_old_waker_misses_the_next_goroutine_in_its_g() {
    explore(3, |world| model(world, |m| m.free_gs.flush()));
}

#[test]
fn an_old_waker_misses_the_next_goroutine_after_the_page_was_given_back() {
    explore(3, |world| {
        model(world, |m| {
            m.free_gs.flush();
            let mut unused = UnusedGs::collect(true);
            assert_eq!(unused.count(), 1);
            unused.release();
        });
    });
}
