//! Workloads that show what timers cost, and how late they are beside bad neighbours.

use crate::harness::{check, cpu_nanos, nap, p99_lateness};
use crate::tasks::GROUP;
use gmp_runtime::time::sleep;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub async fn timers<const STACKFUL: bool>(n: u64) -> f64 {
    GROUP.add(check(n.try_into()));
    let before = cpu_nanos();
    for i in 0..n {
        go!(async move {
            for j in 0..10 {
                wait!(sleep(nap(i, j)));
            }
            GROUP.done();
        });
    }
    wait!(GROUP.wait());
    (cpu_nanos() - before) / (10 * n) as f64
}

pub fn marked_sleeps(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        gmp_runtime::blocking(|| std::thread::sleep(Duration::from_millis(50)));
    }
}

/// Blocks its thread without telling the runtime, which a Go program cannot do by accident.
pub fn unmarked_sleeps(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub async fn lateness<const STACKFUL: bool>(n: u64, neighbour: fn(&AtomicBool)) -> f64 {
    static STOP: AtomicBool = AtomicBool::new(false);
    let neighbours = 2 * gmp_runtime::maxprocs() as u32;
    GROUP.add(neighbours);
    for _ in 0..neighbours {
        go!(async move {
            GROUP.done();
            neighbour(&STOP);
        });
    }
    wait!(GROUP.wait());
    let mut sleeps = Vec::new();
    for _ in 0..n {
        let start = Instant::now();
        wait!(sleep(Duration::from_millis(1)));
        sleeps.push(start.elapsed());
    }
    STOP.store(true, Relaxed);
    p99_lateness(sleeps)
}
