//! A tuning loop changes the number of Ps without rest, beside real work. An observer should
//! conclude: frequent stop-the-world pauses.
//!
//! Go's twin reads the collector's statistics. This runtime has no collector, and stops the world
//! only to change the number of Ps.

use crate::work::{Counter, OPS, check, spin};
use gmp_runtime::{go, gosched, maxprocs, set_maxprocs};
use std::time::Instant;

pub static PAUSES: Counter = Counter::new();
/// The time spent in the calls that stop the world.
pub static PAUSE_NANOS: Counter = Counter::new();

pub async fn start() {
    for _ in 0..maxprocs() {
        go(build_records());
    }
    go(tune_procs(maxprocs()));
    PAUSES.reaches(50).await;
}

async fn tune_procs(procs: usize) {
    for procs in [procs + 1, procs].into_iter().cycle() {
        let start = Instant::now();
        check(set_maxprocs(procs));
        PAUSE_NANOS.add(start.elapsed().as_nanos() as u64);
        PAUSES.up();
        gosched().await;
    }
}

async fn build_records() {
    let mut recent = vec![Vec::new(); 1024];
    for slot in (0..recent.len()).cycle() {
        recent[slot] = vec![0u8; 16 + spin(100) as usize % 512];
        OPS.up();
        gosched().await;
    }
}
