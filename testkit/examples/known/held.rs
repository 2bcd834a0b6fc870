//! Schedulers that hold still.

use crate::converse;
use gmp_runtime::{Builder, blocking, chan, current_p, go, time};
use serde_json::Value;
use std::future::poll_fn;
use std::sync::{Arc, Barrier};
use std::task::Poll;
use std::time::Duration;

const FOR_EVER: Duration = Duration::from_secs(1 << 30);

fn hold() -> ! {
    converse(|| Value::Null)
}

/// One P for each length. A goroutine keeps each P, with that many others runnable behind it.
pub fn queues(lengths: &[u64]) {
    let (lengths, ps) = (Arc::<[u64]>::from(lengths), lengths.len());
    let barrier = Arc::new(Barrier::new(ps));
    let keep_a_p = move || {
        // Once every P is kept, none is left to steal.
        barrier.wait();
        for _ in 0..lengths[current_p().expect("no P is taken away")] {
            go(async {});
        }
        if barrier.wait().is_leader() {
            hold();
        }
        std::thread::sleep(FOR_EVER);
    };
    Builder::new().maxprocs(ps).preempt(false).run(async move {
        for keep_a_p in std::iter::repeat_n(keep_a_p.clone(), ps - 1) {
            go(async move { keep_a_p() });
        }
        keep_a_p();
    });
}

/// A goroutine keeps the one P, whose timer is due 50 ms after `ready`.
pub fn overdue() {
    Builder::new().maxprocs(1).preempt(false).run(async {
        loop {
            // Its first poll sets the timer, unless the machine is so slow that it is due already.
            let mut sleep = std::pin::pin!(time::sleep(Duration::from_millis(50)));
            if poll_fn(|context| Poll::Ready(sleep.as_mut().poll(context).is_pending())).await {
                hold()
            }
        }
    });
}

/// This many goroutines are in calls that block their threads, and one wakes 100 times a second.
pub fn threads(count: u64) {
    gmp_runtime::run(async move {
        let (started, starts) = chan::unbounded();
        for started in std::iter::repeat_n(started, count as usize) {
            let block = move || started.try_send(()).map(|()| std::thread::sleep(FOR_EVER));
            go(async { blocking(block) });
        }
        for _ in 0..count {
            starts.recv().await;
        }
        tick().await;
    });
}

/// This many goroutines wait on a channel, and one wakes 100 times a second.
pub fn goroutines(count: u64) {
    gmp_runtime::run(async move {
        let (_open, gate) = chan::bounded::<()>(0);
        for gate in std::iter::repeat_n(gate, count as usize) {
            go(async move { gate.recv().await });
        }
        tick().await;
    });
}

async fn tick() {
    std::thread::spawn(|| hold());
    loop {
        time::sleep(Duration::from_millis(10)).await;
    }
}
