//! CPU-bound jobs arrive at twice the rate that the Ps can serve, whether or not earlier ones have
//! finished. An observer should conclude: too many runnable goroutines.

use crate::report::finish_if_due;
use crate::work::{Counter, OPS, check, spin, until};
use gmp_runtime::{go, maxprocs};
use rustix::time::{ClockId, clock_gettime};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const JOB_MICROS: u64 = 2000;

struct Arrivals {
    start: Instant,
    gap: Duration,
    /// Arrivals beyond this backlog are dropped.
    limit: u64,
    seen: AtomicU64,
    backlog: Counter,
}

pub async fn start() {
    // On a busy host a job's wall time is longer, and arrivals set by that would be too few.
    let cpu_time = || check(Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)));
    let time_job = |_| {
        let start = cpu_time();
        spin(JOB_MICROS);
        cpu_time() - start
    };
    let cost = (0..5).map(time_job).fold(Duration::MAX, Duration::min);
    let procs = maxprocs() as u64;
    let arrivals = &*Box::leak(Box::new(Arrivals {
        start: Instant::now(),
        gap: cost / (2 * procs as u32),
        limit: 1000 * procs,
        seen: AtomicU64::new(0),
        backlog: Counter::new(),
    }));
    until(|| {
        arrivals.admit();
        arrivals.backlog.get() >= 100 * procs
    })
    .await;
}

impl Arrivals {
    /// Starts the jobs that are due by the clock. Every job calls it, because a lone generator
    /// would itself be stuck in the run queue.
    fn admit(&'static self) {
        let due = self.start.elapsed().div_duration_f64(self.gap) as u64;
        for _ in self.seen.fetch_max(due, Relaxed)..due {
            if self.backlog.get() < self.limit {
                self.backlog.up();
                go(run_job(self));
            }
        }
    }
}

async fn run_job(arrivals: &'static Arrivals) {
    finish_if_due();
    spin(JOB_MICROS);
    arrivals.backlog.down();
    OPS.up();
    arrivals.admit();
}
