//! The races that `sched::shutdown` lists. In each, the goroutine is dropped exactly once, its
//! handle gets an error, and the scheduler is freed for another runtime.

use super::{Drops, World, create, explore, go, run_one};
use crate::atomic::Ordering::Relaxed;
use crate::goroutine::JoinHandle;
use crate::goroutine::waker::Token;
use crate::sched::{Scheduler, blocking, gosched, lock_os_thread};
use crate::sync::loom::abandon;
use loom::thread::{current, spawn, yield_now};
use std::cell::Cell;
use std::future::pending;

#[track_caller]
fn assert_ended(scheduler: &Scheduler, handle: JoinHandle<()>, drops: &Drops) {
    assert_eq!(drops.count(), 1);
    assert!(
        abandon(handle)
            .unwrap()
            .is_err_and(|error| !error.is_panic())
    );
    assert_eq!(scheduler.record.claimed.load(Relaxed), 0);
}

/// A future that holds `guard` and never ends.
async fn holding<T>(_guard: T) {
    pending().await
}

#[test]
fn a_goroutine_that_is_being_woken_is_dropped_before_shutdown_returns() {
    explore(3, |world| {
        let (scheduler, drops) = (world.scheduler(1), Drops::default());
        let held = world.held(scheduler);
        scheduler.add_member(held.m);
        let (g, handle) = go(held.m, holding(drops.guard()));
        run_one(held.m);
        held.give_up();
        let waker = Token::new(g, g.state()).waker();
        let waker = spawn(move || waker.wake_by_ref());
        scheduler.shut_down(None);
        assert_ended(scheduler, handle, &drops);
        waker.join().unwrap();
    });
}

#[test]
fn a_goroutine_that_is_being_started_is_dropped_by_one_side() {
    explore(3, |world| {
        let (scheduler, drops) = (world.scheduler(1), Drops::default());
        let (epoch, (g, handle)) = (scheduler.epoch(), create(holding(drops.guard())));
        let starter = spawn(move || scheduler.start(epoch, g));
        scheduler.shut_down(None);
        starter.join().unwrap();
        assert_ended(scheduler, handle, &drops);
    });
}

/// Shuts down a runtime with one thread, once that has begun to run `body`.
fn shut_down_beside(world: &World, body: impl Future<Output = ()> + 'static) {
    let (scheduler, drops) = (world.scheduler(1), Drops::default());
    let (guard, has_begun) = (drops.guard(), world.keep(Cell::new(false)));
    let (g, handle) = create(async move {
        let _guard = guard;
        has_begun.set(true);
        body.await;
    });
    scheduler.start(scheduler.epoch(), g);
    scheduler.count_new_thread();
    let thread = spawn(|| scheduler.thread_main());
    while !has_begun.get() {
        yield_now();
    }
    scheduler.shut_down(None);
    thread.join().unwrap();
    assert_ended(scheduler, handle, &drops);
}

/// Lets the other thread run, as code that computes for a while would.
fn compute() {
    (0..3).for_each(|_| yield_now());
}

#[test]
fn a_goroutine_that_runs_is_dropped_when_it_parks_or_yields() {
    for yields in [false, true] {
        explore(2, move |world| {
            shut_down_beside(world, async move {
                compute();
                if yields {
                    gosched().await;
                }
                pending().await
            });
        });
    }
}

#[test]
fn a_goroutine_in_a_blocking_call_goes_on_and_is_dropped_at_its_next_wait() {
    explore(2, |world| {
        shut_down_beside(world, async {
            blocking(yield_now);
            pending().await
        });
    });
}

#[test]
fn a_locked_goroutine_is_dropped_on_its_own_thread() {
    struct OnThread(loom::thread::ThreadId, &'static Cell<bool>);
    impl Drop for OnThread {
        fn drop(&mut self) {
            self.1.set(current().id() == self.0);
        }
    }
    explore(2, |world| {
        let is_own_thread = world.keep(Cell::new(false));
        shut_down_beside(world, async {
            lock_os_thread();
            let guard = OnThread(current().id(), is_own_thread);
            yield_now();
            holding(guard).await;
        });
        assert!(is_own_thread.get());
    });
}
