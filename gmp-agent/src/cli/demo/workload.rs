//! The demo's workload: a small service on gmp-runtime that gets into one kind of trouble after
//! another, and recovers. Nothing else in the agent links the runtime.

use gmp_runtime::sync::Mutex;
use gmp_runtime::time::sleep;
use gmp_runtime::{Builder, blocking, chan, go};
use std::sync::Arc;
use std::time::{Duration, Instant};

const HEALTHY_FOR: Duration = Duration::from_secs(6);
const TROUBLED_FOR: Duration = Duration::from_secs(10);

/// More would only take more of the user's machine.
const MOST_PS: usize = 4;

/// Runs for ever, and calls `announce` as each phase begins.
pub fn run(announce: fn(&str)) -> ! {
    let ps = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, MOST_PS));
    Builder::new().maxprocs(ps).run(async move {
        go(take_requests());
        loop {
            let phase = async |name| {
                announce("healthy");
                sleep(HEALTHY_FOR).await;
                announce(name);
                Instant::now() + TROUBLED_FOR
            };
            let until = phase("overload: reports come faster than the Ps can work").await;
            all(3 * ps, || build_reports(until)).await;

            let until = phase("lock contention: 200 goroutines queue for one ledger").await;
            let ledger = Arc::new(Mutex::new(0));
            all(200, || update_ledger(ledger.clone(), until)).await;

            let until = phase("goroutine leak: replies that nobody will send").await;
            leak_replies(until).await;

            let until = phase("thread growth: 300 calls that block their threads").await;
            all(300, || call_slow_disk(until)).await;
        }
    });
    unreachable!("the phases have no end")
}

/// Runs `count` goroutines to their ends.
async fn all<F: Future<Output = ()> + Send + 'static>(count: usize, mut body: impl FnMut() -> F) {
    let handles: Vec<_> = (0..count).map(|_| go(body())).collect();
    for handle in handles {
        handle.await.expect("the demo's goroutines do not panic");
    }
}

/// The service's everyday load, of about a tenth of a core.
async fn take_requests() {
    loop {
        go(all(fastrand::usize(2..10), || compute(60)));
        sleep(Duration::from_micros(fastrand::u64(1000..6000))).await;
    }
}

async fn build_reports(until: Instant) {
    while Instant::now() < until {
        all(fastrand::usize(20..200), || compute(300)).await;
    }
}

async fn update_ledger(ledger: Arc<Mutex<u64>>, until: Instant) {
    while Instant::now() < until {
        let mut entries = ledger.lock().await;
        sleep(Duration::from_micros(500)).await;
        *entries += 1;
    }
}

/// They end when the phase does, as leaked goroutines never would.
async fn leak_replies(until: Instant) {
    let (_never_sent, replies) = chan::bounded(0);
    while Instant::now() < until {
        go(await_reply(replies.clone()));
        sleep(Duration::from_millis(2)).await;
    }
}

async fn await_reply(replies: chan::Receiver<()>) {
    replies.recv().await;
}

async fn call_slow_disk(until: Instant) {
    blocking(|| std::thread::sleep(until.saturating_duration_since(Instant::now())));
}

async fn compute(micros: u64) {
    let end = Instant::now() + Duration::from_micros(micros);
    while Instant::now() < end {}
}
