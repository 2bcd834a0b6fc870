//! Workloads that pass integers over channels.

use crate::harness::{check, per, sum_below, verify};
use gmp_runtime::chan::{self, Receiver, Sender};
use std::time::Instant;

/// Starts a goroutine that passes on each value plus one.
pub fn start_adder<const STACKFUL: bool>(input: Receiver<u64>, output: Sender<u64>) {
    go!(async move {
        while let Some(v) = wait!(input.recv()) {
            check(wait!(output.send(v + 1)));
        }
    });
}

/// Starts a goroutine that sends every `stride`th integer from `first` up to `n`.
pub fn start_producer<const STACKFUL: bool>(
    output: Sender<u64>,
    first: u64,
    stride: usize,
    n: u64,
) {
    go!(async move {
        for v in (first..n).step_by(stride) {
            check(wait!(output.send(v)));
        }
    });
}

/// The sum of what comes until the channel closes.
pub async fn sum<const STACKFUL: bool>(input: Receiver<u64>) -> u64 {
    let mut sum = 0;
    while let Some(v) = wait!(input.recv()) {
        sum += v;
    }
    sum
}

pub async fn pingpong<const STACKFUL: bool>(n: u64) -> f64 {
    let ((ping, input), (output, pong)) = (chan::bounded(0), chan::bounded(0));
    let start = Instant::now();
    start_adder::<STACKFUL>(input, output);
    let mut v = 0;
    for _ in 0..n {
        check(wait!(ping.send(v)));
        v = wait!(pong.recv()).unwrap_or(0);
    }
    verify("count", v, n);
    per(start, n)
}

pub async fn mpmc<const STACKFUL: bool>(n: u64) -> f64 {
    let ((queue_tx, queue), (sums_tx, sums)) = (chan::bounded(1024), chan::bounded(4));
    let start = Instant::now();
    for i in 0..4 {
        start_producer::<STACKFUL>(queue_tx.clone(), i, 4, n);
        let (queue, sums_tx) = (queue.clone(), sums_tx.clone());
        go!(async move { check(sums_tx.try_send(sum::<STACKFUL>(queue).await)) });
    }
    drop((queue_tx, sums_tx));
    verify("sum", sum::<STACKFUL>(sums).await, sum_below(n));
    per(start, n)
}

pub async fn select<const STACKFUL: bool>(n: u64) -> f64 {
    let start = Instant::now();
    // The senders are kept, since a closed channel is always ready.
    let [(_a, a), (_b, b), (_c, c), (_d, d)] = [0, 1, 2, 3].map(|i| {
        let (tx, rx) = chan::bounded(0);
        start_producer::<STACKFUL>(tx.clone(), i, 4, n);
        (tx, rx)
    });
    let mut sum = 0;
    for _ in 0..n {
        let v = wait!(select {
            v = a.recv() => v,
            v = b.recv() => v,
            v = c.recv() => v,
            v = d.recv() => v,
        });
        sum += v.unwrap_or(0);
    }
    verify("sum", sum, sum_below(n));
    per(start, n)
}
