//! What Mutex, RwLock, Semaphore, WaitGroup and Once promise.

use crate::on;
use crate::stepped::{at_once, parked};
use gmp_runtime::sync::{Mutex, Once, RwLock, Semaphore, WaitGroup};
use gmp_runtime::{go, gosched};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

const PAST_STARVATION: Duration = Duration::from_millis(2);

#[test]
fn a_runner_overtakes_a_waiter_until_the_waiter_starves() {
    let mutex = Mutex::new(());
    let held = mutex.try_lock();
    let mut waiter = parked(mutex.lock());
    drop(held);
    let overtaken = mutex
        .try_lock()
        .expect("the mutex is free until the waiter runs");
    std::thread::sleep(PAST_STARVATION);
    assert!(waiter.is_woken() && waiter.poll().is_pending());
    drop(overtaken);
    assert!(mutex.try_lock().is_none(), "it was handed over");
    drop(waiter.finish());
    assert!(mutex.try_lock().is_some());
}

#[test]
fn a_dropped_waiter_passes_on_its_wake_up_or_the_mutex() {
    for handed_over in [false, true] {
        let mutex = Mutex::new(());
        let mut held = mutex.try_lock();
        let (mut first, second) = (parked(mutex.lock()), parked(mutex.lock()));
        if handed_over {
            drop(held);
            held = mutex.try_lock();
            std::thread::sleep(PAST_STARVATION);
            assert!(first.poll().is_pending());
        }
        drop(held);
        assert!(first.is_woken() && !second.is_woken());
        drop(first);
        drop(second.finish());
        assert!(mutex.try_lock().is_some());
    }
}

#[test]
fn a_holder_that_relocks_at_once_starves_nobody() {
    for procs in [1, 2] {
        on(procs, async {
            let turns = Arc::new(Mutex::new(0));
            let greedy = Arc::clone(&turns);
            let greedy = go(async move {
                loop {
                    let turns = greedy.lock().await;
                    gosched().await;
                    if *turns == 10 {
                        break;
                    }
                }
            });
            for _ in 0..10 {
                gosched().await;
                *turns.lock().await += 1;
            }
            greedy.await.unwrap();
        });
    }
}

#[test]
fn a_panic_unlocks() {
    let mutex = Mutex::new(1);
    let panicked = catch_unwind(AssertUnwindSafe(|| assert_eq!(*at_once(mutex.lock()), 0)));
    assert!(panicked.is_err());
    assert_eq!(*at_once(mutex.lock()), 1);
}

#[test]
fn readers_share_and_a_waiting_writer_holds_back_later_ones() {
    let lock = RwLock::new(0);
    let early = [at_once(lock.read()), at_once(lock.read())];
    let writer = parked(lock.write());
    let late = [parked(lock.read()), parked(lock.read())];
    assert!(lock.try_read().is_none() && lock.try_write().is_none());
    drop(early);
    assert!(!late[0].is_woken());
    *writer.finish() = 1;
    assert!(late.iter().all(|reader| reader.is_woken()));
    assert_eq!(late.map(|reader| *reader.finish()), [1, 1]);
}

#[test]
fn a_large_request_is_not_overtaken_and_dropping_it_frees_the_queue() {
    let semaphore = Semaphore::new(2);
    let (large, small) = (parked(semaphore.acquire(3)), parked(semaphore.acquire(1)));
    assert!(semaphore.try_acquire(1).is_none());
    drop(large);
    let permit = small.finish();
    assert_eq!(semaphore.available(), 1);
    permit.forget();
    assert_eq!(semaphore.available(), 1);
}

#[test]
fn permits_granted_to_a_dropped_waiter_go_back() {
    let semaphore = Arc::new(Semaphore::new(0));
    let (first, second) = (
        parked(semaphore.acquire(2)),
        parked(semaphore.acquire_owned(2)),
    );
    semaphore.release(2);
    drop(first);
    let permit = second.finish();
    assert_eq!(semaphore.available(), 0);
    drop(permit);
    assert_eq!(semaphore.available(), 2);
}

#[test]
fn a_wait_group_releases_its_waiters_even_if_it_is_reused_before_they_run() {
    let group = WaitGroup::new();
    at_once(group.wait());
    group.add(2);
    let waiters = [parked(group.wait()), parked(group.wait())];
    group.done();
    assert!(!waiters[0].is_woken());
    group.done();
    group.add(1);
    let next = parked(group.wait());
    waiters.into_iter().for_each(|waiter| waiter.finish());
    assert!(!next.is_woken());
}

#[test]
fn misusing_a_wait_group_panics_and_leaves_it_as_it_was() {
    let group = AssertUnwindSafe(WaitGroup::new());
    assert!(catch_unwind(|| group.done()).is_err());
    assert!(catch_unwind(|| group.add(u32::MAX)).is_err());
    at_once(group.wait());
}

#[test]
fn a_member_that_panics_counts_as_done() {
    on(2, async {
        let group = Arc::new(WaitGroup::new());
        let member = group.member();
        let worker = go(async move {
            let _member = member;
            panic!("on purpose");
        });
        group.wait().await;
        assert!(worker.await.is_err());
    });
}

#[test]
fn callers_of_once_wait_for_the_initialiser_and_take_over_if_it_is_dropped() {
    let once = Once::new();
    let stuck = parked(once.get_or_init(std::future::pending()));
    let second = parked(once.get_or_init(async { 2 }));
    let third = parked(once.get_or_init(async { unreachable!() }));
    assert_eq!(once.get(), None);
    drop(stuck);
    assert_eq!((second.finish(), third.finish()), (&2, &2));
}
