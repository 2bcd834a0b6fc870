//! The wakers that wait for one direction of a socket.
//!
//! A waker may keep its whole task alive, and on an idle socket no event comes to clear it away. So
//! a future of ours has a [`Key`] of its own, with which it removes its waker when it is dropped.
//!
//! The `futures-io` traits do not say when a wait is given up. When too many of their wakers have
//! gathered, all are woken, and those that still wait come back. The limit rises a little each
//! time, so that any number of real waiters comes to rest.

use std::collections::BTreeMap;
use std::task::Waker;

/// What the limit starts at, and rises by.
const STEP: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    /// A future of ours, by its place in the order of arrival.
    Future(u64),
    /// A caller of a trait, by the two words of its waker.
    Task(usize, usize),
}

#[derive(Default)]
pub(super) struct Waiters {
    /// Most sockets have one waiter, which costs no allocation.
    first: Option<(Key, Waker)>,
    rest: BTreeMap<Key, Waker>,
    arrivals: u64,
    /// How many of `rest` are tasks, and how many more than [`STEP`] may be.
    tasks: u32,
    allowance: u32,
}

impl Waiters {
    /// The number of a future that starts to wait. It is never given twice.
    pub(super) fn arrive(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    /// Sets the waker of `key`, and gives its old one, to drop after the lock.
    pub(super) fn set(&mut self, key: Key, waker: Waker) -> Option<Waker> {
        let old = self.remove(key);
        if self.first.is_none() {
            self.first = Some((key, waker));
        } else {
            self.tasks += u32::from(matches!(key, Key::Task(..)));
            self.rest.insert(key, waker);
        }
        old
    }

    /// Gives the waker of `key`, to drop after the lock.
    pub(super) fn remove(&mut self, key: Key) -> Option<Waker> {
        if let Some((_, waker)) = self.first.take_if(|first| first.0 == key) {
            return Some(waker);
        }
        let waker = self.rest.remove(&key)?;
        self.tasks -= u32::from(matches!(key, Key::Task(..)));
        Some(waker)
    }

    /// Takes the tasks' wakers if there are too many, to wake after the lock.
    pub(super) fn take_surplus(&mut self) -> BTreeMap<Key, Waker> {
        if self.tasks < STEP + self.allowance {
            return BTreeMap::new();
        }
        self.tasks = 0;
        self.allowance += STEP;
        self.rest.split_off(&Key::Task(0, 0))
    }

    /// Starts afresh for another socket, and gives the wakers, to drop after the lock.
    pub(super) fn reset(&mut self) -> impl Sized + use<> {
        self.allowance = 0;
        self.take_all()
    }

    /// Takes every waker, to wake after the lock.
    pub(super) fn take_all(&mut self) -> impl Iterator<Item = Waker> + use<> {
        self.tasks = 0;
        let all = self.first.take().into_iter();
        all.chain(std::mem::take(&mut self.rest))
            .map(|(_, waker)| waker)
    }
}
