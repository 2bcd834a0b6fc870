//! Empty tasks arrive just far enough apart that a thread parks after each and is woken for the
//! next. An observer should conclude: CPU is spent on wake-ups.

use crate::work::{OPS, check, kernel_sleep};
use gmp_runtime::chan::{self, Receiver, Sender};
use gmp_runtime::{go, maxprocs};
use std::time::Duration;

pub async fn start() {
    let (tx, tasks) = chan::bounded(0);
    for _ in 0..64 {
        go(run_tiny(tasks.clone()));
    }
    for _ in 0..maxprocs().div_ceil(2) {
        go(trickle(tx.clone()));
    }
    OPS.reaches(1000).await;
}

async fn trickle(tasks: Sender<()>) {
    loop {
        check(tasks.send(()).await);
        kernel_sleep(Duration::from_micros(10));
    }
}

async fn run_tiny(tasks: Receiver<()>) {
    while tasks.recv().await.is_some() {
        OPS.up();
    }
}
