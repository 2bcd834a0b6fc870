//! Workloads on channels.

use crate::channel::{Channel, Kanal, Mpsc, Received, sent};
use crate::harness::{
    batches, check, per, require_power_of_ten, share, sum_below, verify, xorshift,
};
use crate::locks::GROUP;
use std::time::{Duration, Instant};
use tokio::spawn;
use tokio::sync::oneshot;

fn start_adder<C: Channel>(mut input: C::Rx<u64>, output: C::Tx<u64>) {
    spawn(async move {
        while let Some(v) = { C::recv(&mut input).await.message() } {
            sent(C::send(&output, v + 1).await);
        }
    });
}

fn start_producer<C: Channel>(output: C::Tx<u64>, first: u64, stride: usize, n: u64) {
    spawn(async move {
        for v in (first..n).step_by(stride) {
            sent(C::send(&output, v).await);
        }
    });
}

async fn sum<C: Channel>(mut input: C::Rx<u64>) -> u64 {
    let mut sum = 0;
    while let Some(v) = C::recv(&mut input).await.message() {
        sum += v;
    }
    sum
}

pub async fn skynet<C: Channel>(n: u64) -> f64 {
    require_power_of_ten(n);
    let (tx, root) = C::bounded(1);
    let start = Instant::now();
    start_node::<C>(tx, 0, n);
    verify("sum", sum::<C>(root).await, sum_below(n));
    per(start, n)
}

fn start_node<C: Channel>(parent: C::Tx<u64>, first: u64, size: u64) {
    spawn(async move {
        let mut sum = first;
        if size > 1 {
            let (tx, mut children) = C::bounded(10);
            for i in 0..10 {
                start_node::<C>(tx.clone(), first + i * (size / 10), size / 10);
            }
            sum = 0;
            for _ in 0..10 {
                sum += C::recv(&mut children).await.message().unwrap_or(0);
            }
        }
        sent(C::send(&parent, sum).await);
    });
}

pub async fn pingpong<C: Channel>(n: u64) -> f64 {
    let ((ping, input), (output, mut pong)) = (C::bounded(0), C::bounded(0));
    let start = Instant::now();
    start_adder::<C>(input, output);
    let mut v = 0;
    for _ in 0..n {
        sent(C::send(&ping, v).await);
        v = C::recv(&mut pong).await.message().unwrap_or(0);
    }
    verify("count", v, n);
    per(start, n)
}

/// tokio has no queue with several receivers of its own.
pub async fn mpmc(n: u64) -> f64 {
    let ((queue_tx, queue), (sums_tx, sums)) = (Kanal::bounded(1024), Kanal::bounded(4));
    let start = Instant::now();
    for i in 0..4 {
        start_producer::<Kanal>(queue_tx.clone(), i, 4, n);
        let (queue, sums_tx) = (queue.clone(), sums_tx.clone());
        spawn(async move { sent(sums_tx.send(sum::<Kanal>(queue).await).await) });
    }
    drop((queue_tx, sums_tx));
    verify("sum", sum::<Kanal>(sums).await, sum_below(n));
    per(start, n)
}

/// kanal cannot run this: a receive that loses a select may take a message with it.
pub async fn select(n: u64) -> f64 {
    let start = Instant::now();
    let [(_a, mut a), (_b, mut b), (_c, mut c), (_d, mut d)] = [0, 1, 2, 3].map(|i| {
        let (tx, rx) = Mpsc::bounded(0);
        start_producer::<Mpsc>(tx.clone(), i, 4, n);
        (tx, rx)
    });
    let mut sum = 0;
    for _ in 0..n {
        let v = tokio::select! {
            v = a.recv() => v,
            v = b.recv() => v,
            v = c.recv() => v,
            v = d.recv() => v,
        };
        sum += v.unwrap_or(0);
    }
    verify("sum", sum, sum_below(n));
    per(start, n)
}

pub async fn pipeline<C: Channel>(n: u64) -> f64 {
    let (source, mut last) = C::bounded(16);
    let start = Instant::now();
    start_producer::<C>(source, 0, 1, n);
    for _ in 0..8 {
        let (output, next) = C::bounded(16);
        start_adder::<C>(std::mem::replace(&mut last, next), output);
    }
    verify("sum", sum::<C>(last).await, sum_below(n) + 8 * n);
    per(start, n)
}

pub async fn ring<C: Channel>(n: u64) -> f64 {
    let (outputs, inputs): (Vec<_>, Vec<_>) = (0..1000).map(|_| C::bounded::<u64>(0)).unzip();
    let (stopped_tx, mut stopped) = C::bounded(1);
    let start = Instant::now();
    for (i, mut input) in inputs.into_iter().enumerate() {
        let (output, stopped_tx) = (outputs[(i + 1) % 1000].clone(), stopped_tx.clone());
        spawn(async move {
            while let Some(left) = { C::recv(&mut input).await.message() } {
                match left {
                    0 => sent(C::send(&stopped_tx, i as u64).await),
                    _ => sent(C::send(&output, left - 1).await),
                }
            }
        });
    }
    sent(C::send(&outputs[0], n).await);
    verify(
        "last holder",
        C::recv(&mut stopped).await.message().unwrap_or(u64::MAX),
        n % 1000,
    );
    per(start, n)
}

pub async fn fork_join<C: Channel>(n: u64) -> f64 {
    let (results_tx, mut results) = C::bounded(16);
    let want = xorshift(1, 2048);
    let start = Instant::now();
    for forked in batches(n, 16) {
        for _ in 0..forked {
            let results_tx = results_tx.clone();
            spawn(async move { sent(C::send(&results_tx, xorshift(1, 2048)).await) });
        }
        for _ in 0..forked {
            verify(
                "a result",
                C::recv(&mut results).await.message().unwrap_or(0),
                want,
            );
        }
    }
    per(start, n)
}

/// Replies come over tokio's one-shot channel, which is made for them.
pub async fn request<C: Channel>(n: u64) -> f64 {
    GROUP.add(64);
    let start = Instant::now();
    let servers = [(); 4].map(|()| {
        let (tx, mut queue) = C::bounded::<(u64, oneshot::Sender<u64>)>(16);
        spawn(async move {
            while let Some((v, reply)) = C::recv(&mut queue).await.message() {
                sent(reply.send(v + 1));
            }
        });
        tx
    });
    for i in 0..64 {
        let server = servers[i as usize % 4].clone();
        spawn(async move {
            for v in 0..share(n, 64, i) {
                let (reply_tx, reply) = oneshot::channel();
                sent(C::send(&server, (v, reply_tx)).await);
                let got = check(tokio::time::timeout(Duration::from_secs(10), reply).await);
                verify("reply", check(got), v + 1);
            }
            GROUP.done();
        });
    }
    GROUP.wait().await;
    per(start, n)
}
