//! Loom models of the locks. A lost wake-up shows as a deadlock, and a broken lock as a race on
//! one of loom's cells.

use super::{Mutex, RwLock, Semaphore, WaitGroup};
use loom::cell::Cell;
use loom::future::block_on;
use loom::thread::{JoinHandle, spawn};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

/// Explores the interleavings of `model` that have at most `preemptions` forced switches.
/// `LOOM_MAX_PREEMPTIONS` overrides that number, for a deeper run.
pub(crate) fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(model);
}

/// Polls `future` once and drops it.
pub(crate) fn abandon<T>(future: impl Future<Output = T>) -> Option<T> {
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Runs `body` on another of loom's threads, which are all one real thread.
fn beside<S: 'static>(shared: &Rc<S>, body: impl FnOnce(&S) + 'static) -> JoinHandle<()> {
    let shared = Rc::clone(shared);
    spawn(move || body(&shared))
}

fn increment(mutex: &Mutex<Cell<u32>>) {
    let count = block_on(mutex.lock());
    count.set(count.get() + 1);
}

#[test]
fn a_mutex_excludes_and_wakes_every_waiter() {
    explore(2, || {
        let mutex = Rc::new(Mutex::new(Cell::new(0)));
        let others = [beside(&mutex, increment), beside(&mutex, increment)];
        increment(&mutex);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(mutex.try_lock().unwrap().get(), 3);
    });
}

#[test]
fn a_starving_waiter_is_handed_the_mutex() {
    explore(4, || {
        let mutex = Rc::new(Mutex::new(Cell::new(0)));
        let other = beside(&mutex, increment);
        (0..3).for_each(|_| increment(&mutex));
        other.join().unwrap();
        assert_eq!(mutex.try_lock().unwrap().get(), 4);
    });
}

#[test]
fn a_dropped_lock_passes_its_turn_on() {
    explore(3, || {
        let mutex = Rc::new(Mutex::new(Cell::new(0)));
        let held = mutex.try_lock();
        let others = [
            beside(&mutex, |mutex| drop(abandon(mutex.lock()))),
            beside(&mutex, increment),
        ];
        drop(held);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(mutex.try_lock().unwrap().get(), 1);
    });
}

#[test]
fn a_dropped_acquisition_keeps_no_permit_and_holds_nobody_back() {
    explore(3, || {
        let semaphore = Rc::new(Semaphore::new(1));
        let others = [
            beside(&semaphore, |semaphore| drop(abandon(semaphore.acquire(2)))),
            beside(&semaphore, |semaphore| drop(block_on(semaphore.acquire(1)))),
        ];
        semaphore.release(1);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert!(
            semaphore
                .try_acquire(2)
                .is_some_and(|_| semaphore.available() == 0)
        );
    });
}

#[test]
fn a_writer_excludes_readers() {
    explore(2, || {
        let lock = Rc::new(RwLock::new(Cell::new(0)));
        let read = |lock: &RwLock<Cell<u32>>| assert!(block_on(lock.read()).get() < 2);
        let readers = [beside(&lock, read), beside(&lock, read)];
        block_on(lock.write()).set(1);
        readers
            .into_iter()
            .for_each(|reader| reader.join().unwrap());
    });
}

#[test]
fn a_wait_group_publishes_the_work_of_its_members() {
    explore(3, || {
        let shared = Rc::new((WaitGroup::new(), [Cell::new(false), Cell::new(false)]));
        shared.0.add(2);
        for member in 0..2 {
            beside(&shared, move |(group, finished)| {
                finished[member].set(true);
                group.done();
            });
        }
        block_on(shared.0.wait());
        assert!(shared.1.iter().all(Cell::get));
    });
}
