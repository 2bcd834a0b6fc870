//! Workloads shaped like parts of real programs.

use crate::channels::{start_adder, start_producer, sum};
use crate::harness::{batches, check, fail, per, share, sum_below, verify, xorshift};
use crate::tasks::GROUP;
use gmp_runtime::chan::{self, Sender};
use std::time::{Duration, Instant};

pub async fn pipeline<const STACKFUL: bool>(n: u64) -> f64 {
    let (source, mut last) = chan::bounded(16);
    let start = Instant::now();
    start_producer::<STACKFUL>(source, 0, 1, n);
    for _ in 0..8 {
        let (output, next) = chan::bounded(16);
        start_adder::<STACKFUL>(std::mem::replace(&mut last, next), output);
    }
    verify("sum", sum::<STACKFUL>(last).await, sum_below(n) + 8 * n);
    per(start, n)
}

pub async fn ring<const STACKFUL: bool>(n: u64) -> f64 {
    let (outputs, inputs): (Vec<_>, Vec<_>) = (0..1000).map(|_| chan::bounded::<u64>(0)).unzip();
    let (stopped_tx, stopped) = chan::bounded(1);
    let start = Instant::now();
    for (i, input) in inputs.into_iter().enumerate() {
        let (output, stopped_tx) = (outputs[(i + 1) % 1000].clone(), stopped_tx.clone());
        go!(async move {
            while let Some(left) = wait!(input.recv()) {
                match left {
                    0 => check(stopped_tx.try_send(i as u64)),
                    _ => check(wait!(output.send(left - 1))),
                }
            }
        });
    }
    check(wait!(outputs[0].send(n)));
    verify(
        "last holder",
        wait!(stopped.recv()).unwrap_or(u64::MAX),
        n % 1000,
    );
    per(start, n)
}

pub async fn fork_join<const STACKFUL: bool>(n: u64) -> f64 {
    let (results_tx, results) = chan::bounded(16);
    let want = xorshift(1, 2048);
    let start = Instant::now();
    for forked in batches(n, 16) {
        for _ in 0..forked {
            let results_tx = results_tx.clone();
            go!(async move { check(wait!(results_tx.send(xorshift(1, 2048)))) });
        }
        for _ in 0..forked {
            verify("a result", wait!(results.recv()).unwrap_or(0), want);
        }
    }
    per(start, n)
}

pub async fn request<const STACKFUL: bool>(n: u64) -> f64 {
    GROUP.add(64);
    let start = Instant::now();
    let servers = [(); 4].map(|()| {
        let (tx, queue) = chan::bounded::<(u64, Sender<u64>)>(16);
        go!(async move {
            while let Some((v, reply)) = wait!(queue.recv()) {
                check(wait!(reply.send(v + 1)));
            }
        });
        tx
    });
    for i in 0..64 {
        let server = servers[i as usize % 4].clone();
        go!(async move {
            for v in 0..share(n, 64, i) {
                let (reply_tx, reply) = chan::bounded(1);
                check(wait!(server.send((v, reply_tx))));
                wait!(select {
                    got = reply.recv() => verify("reply", got.unwrap_or(0), v + 1),
                    timeout(Duration::from_secs(10)) => fail("a request timed out"),
                });
            }
            GROUP.done();
        });
    }
    wait!(GROUP.wait());
    per(start, n)
}
