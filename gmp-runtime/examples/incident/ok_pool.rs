//! Ten thousand long-lived workers share 200 small jobs a second. An observer should conclude:
//! healthy, although many goroutines wait long in one receive.

use crate::work::{OPS, Pace, check, spin};
use gmp_runtime::chan::{self, Receiver, Sender};
use gmp_runtime::go;

pub async fn start() {
    let (tx, jobs) = chan::bounded(0);
    for _ in 0..10_000 {
        go(pool_worker(jobs.clone()));
    }
    go(send_jobs(tx));
    OPS.reaches(50).await;
}

async fn send_jobs(jobs: Sender<u64>) {
    let mut pace = Pace::new(200.0);
    loop {
        pace.arrival().await;
        check(jobs.send(50).await);
    }
}

async fn pool_worker(jobs: Receiver<u64>) {
    while let Some(micros) = jobs.recv().await {
        spin(micros);
        OPS.up();
    }
}
