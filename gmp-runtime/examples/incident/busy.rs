//! Plain CPU work on one goroutine for each P, to be run under a CPU quota or beside a noisy
//! neighbour. An observer should conclude: the cause is outside the process.

use crate::work::{OPS, spin};
use gmp_runtime::{go, gosched, maxprocs};

pub async fn start() {
    for _ in 0..maxprocs() {
        go(compute());
    }
    OPS.reaches(10).await;
}

async fn compute() {
    loop {
        spin(1000);
        OPS.up();
        gosched().await;
    }
}
