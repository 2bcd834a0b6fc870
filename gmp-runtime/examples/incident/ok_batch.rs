//! Exactly one worker for each P computes, yielding between its jobs, and nothing else wants to
//! run. An observer should conclude: healthy, although every P is in use.

use crate::work::{OPS, spin};
use gmp_runtime::{go, gosched, maxprocs};

pub async fn start() {
    for _ in 0..maxprocs() {
        go(batch_worker());
    }
    OPS.reaches(10).await;
}

async fn batch_worker() {
    loop {
        spin(5000);
        OPS.up();
        gosched().await;
    }
}
