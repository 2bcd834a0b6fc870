//! Workloads that create, switch, lock and park goroutines.

use crate::harness::{
    batches, check, per, require_power_of_ten, resident_bytes, share, sum_below, verify, xorshift,
};
use gmp_runtime::chan::{self, Sender};
use gmp_runtime::gosched;
use gmp_runtime::sync::{Mutex, WaitGroup};
use gmp_runtime::time::{sleep, timeout};
use std::time::{Duration, Instant};

/// A process runs one workload, so they can share this.
pub static GROUP: WaitGroup = WaitGroup::new();

pub async fn spawn<const STACKFUL: bool>(n: u64, batch: u64) -> f64 {
    let start = Instant::now();
    for count in batches(n, batch) {
        GROUP.add(check(count.try_into()));
        for _ in 0..count {
            go!(async { GROUP.done() });
        }
        wait!(GROUP.wait());
    }
    per(start, n)
}

pub async fn skynet<const STACKFUL: bool>(n: u64) -> f64 {
    require_power_of_ten(n);
    let (tx, root) = chan::bounded(1);
    let start = Instant::now();
    start_node::<STACKFUL>(tx, 0, n);
    verify("sum", wait!(root.recv()).unwrap_or(0), sum_below(n));
    per(start, n)
}

fn start_node<const STACKFUL: bool>(parent: Sender<u64>, first: u64, size: u64) {
    go!(async move {
        let mut sum = first;
        if size > 1 {
            let (tx, children) = chan::bounded(10);
            for i in 0..10 {
                start_node::<STACKFUL>(tx.clone(), first + i * (size / 10), size / 10);
            }
            sum = 0;
            for _ in 0..10 {
                sum += wait!(children.recv()).unwrap_or(0);
            }
        }
        check(wait!(parent.send(sum)));
    });
}

pub async fn yields<const STACKFUL: bool>(n: u64) -> f64 {
    GROUP.add(100);
    let start = Instant::now();
    for i in 0..100 {
        go!(async move {
            for _ in 0..share(n, 100, i) {
                wait!(gosched());
            }
            GROUP.done();
        });
    }
    wait!(GROUP.wait());
    per(start, n)
}

pub async fn mutex<const STACKFUL: bool>(n: u64) -> f64 {
    static STATE_AND_COUNT: Mutex<(u64, u64)> = Mutex::new((1, 0));
    GROUP.add(100);
    let start = Instant::now();
    for i in 0..100 {
        go!(async move {
            for _ in 0..share(n, 100, i) {
                let mut shared = wait!(STATE_AND_COUNT.lock());
                *shared = (xorshift(shared.0, 32), shared.1 + 1);
            }
            GROUP.done();
        });
    }
    wait!(GROUP.wait());
    verify("count", wait!(STATE_AND_COUNT.lock()).1, n);
    per(start, n)
}

pub async fn parked<const STACKFUL: bool>(n: u64) -> f64 {
    // Leaked, so that the goroutines stay parked until the process ends.
    let (_, gate) = &*Box::leak(Box::new(chan::bounded::<()>(0)));
    let before = resident_bytes();
    GROUP.add(check(n.try_into()));
    for _ in 0..n {
        go!(async move {
            GROUP.done();
            wait!(gate.recv());
        });
    }
    wait!(GROUP.wait());
    wait!(sleep(Duration::from_millis(50)));
    (resident_bytes() - before) / n as f64
}

pub async fn ended<const STACKFUL: bool>(n: u64) -> f64 {
    static GATE: WaitGroup = WaitGroup::new();
    let before = resident_bytes();
    GATE.add(1);
    GROUP.add(check(n.try_into()));
    for _ in 0..n {
        go!(async move {
            GROUP.done();
            check(wait!(timeout(Duration::from_secs(3600), GATE.wait())));
        });
    }
    wait!(GROUP.wait());
    GATE.done();
    wait!(sleep(Duration::from_secs(5)));
    (resident_bytes() - before) / 1e6
}
