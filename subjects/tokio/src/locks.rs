//! A wait group, and the mutex workload on three libraries' mutexes.

use crate::harness::{per, share, verify, xorshift};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::AcqRel;
use std::time::Instant;
use tokio::sync::Notify;

/// The cheapest wait group there is: it has one waiter, which waits once for each `add`.
pub struct WaitGroup(AtomicU64, Notify);

pub static GROUP: WaitGroup = WaitGroup(AtomicU64::new(0), Notify::const_new());

impl WaitGroup {
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, AcqRel);
    }

    pub fn done(&self) {
        if self.0.fetch_sub(1, AcqRel) == 1 {
            self.1.notify_one();
        }
    }

    pub async fn wait(&self) {
        self.1.notified().await;
    }
}

type StateAndCount = (u64, u64);

pub trait Lock: From<StateAndCount> + Sync + 'static {
    /// Does one round under the lock, and gives the count before it.
    fn round(&self) -> impl Future<Output = u64> + Send;
}

fn round(shared: &mut StateAndCount) -> u64 {
    std::mem::replace(shared, (xorshift(shared.0, 32), shared.1 + 1)).1
}

impl Lock for tokio::sync::Mutex<StateAndCount> {
    async fn round(&self) -> u64 {
        round(&mut *self.lock().await)
    }
}

impl Lock for async_lock::Mutex<StateAndCount> {
    async fn round(&self) -> u64 {
        round(&mut *self.lock().await)
    }
}

/// It blocks the thread, as tokio's documentation advises when no await happens under the lock.
impl Lock for parking_lot::Mutex<StateAndCount> {
    async fn round(&self) -> u64 {
        round(&mut self.lock())
    }
}

pub async fn mutex<L: Lock>(n: u64) -> f64 {
    let lock = &*Box::leak(Box::new(L::from((1, 0))));
    GROUP.add(100);
    let start = Instant::now();
    for i in 0..100 {
        tokio::spawn(async move {
            for _ in 0..share(n, 100, i) {
                lock.round().await;
            }
            GROUP.done();
        });
    }
    GROUP.wait().await;
    verify("count", lock.round().await, n);
    per(start, n)
}
