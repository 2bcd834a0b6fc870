//! One more endless loop than there are Ps, beside a 1 ms ticker. An observer should conclude: a
//! few goroutines run for long without yielding.
//!
//! In Go the ticker is starved. Here sysmon takes the Ps from the loops, so the ticks are served,
//! and what shows instead is threads that run without a P.

use crate::work::{Counter, OPS, spin};
use gmp_runtime::time::Ticker;
use gmp_runtime::{go, maxprocs};
use std::time::Duration;

static CRUNCHING: Counter = Counter::new();

pub async fn start() {
    for _ in 0..=maxprocs() {
        go(crunch());
    }
    CRUNCHING.reaches(maxprocs() as u64 + 1).await;
    go(serve_ticks());
    OPS.reaches(50).await;
}

async fn crunch() {
    CRUNCHING.up();
    loop {
        spin(1_000_000);
    }
}

/// Counts 1,000 operations a second if it always runs on time.
async fn serve_ticks() {
    let mut ticker = Ticker::new(Duration::from_millis(1));
    loop {
        ticker.tick().await;
        OPS.up();
    }
}
