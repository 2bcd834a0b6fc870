//! The scheduler, through its public interface.

mod fairness;
mod goroutines;
mod hogs;
mod idle;
mod locals;
mod memory;
mod reports;
mod settings;
mod stackful;
mod stacks;
mod status;
mod stress;
mod subprocess;
mod sysmon;
mod threads;
mod waits;
mod waking;

use gmp_runtime::Builder;
use gmp_runtime::time::sleep;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);

fn with_ps(count: usize) -> Builder {
    Builder::new().maxprocs(count)
}

/// A count that goroutines share.
#[derive(Clone, Default)]
struct Count(Arc<AtomicUsize>);

impl Count {
    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// Adds 1, and returns what the count was.
    fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    /// Adds 1 when woken.
    fn waker(&self) -> Waker {
        Arc::new(self.clone()).into()
    }

    /// Adds 1 when dropped.
    fn on_drop(&self) -> impl Drop + Send + use<> {
        struct Guard(Count);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.add();
            }
        }
        Guard(self.clone())
    }

    /// Computes, without yielding, until the count is `target`.
    fn spin_until(&self, target: usize) {
        while self.get() < target {
            std::hint::spin_loop();
        }
    }
}

impl Wake for Count {
    fn wake(self: Arc<Self>) {
        self.add();
    }
}

/// Sleeps until `condition` holds.
async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed().as_secs() < 60,
            "gave up waiting until {what}"
        );
        sleep(MILLISECOND).await;
    }
}

/// The calling thread's id.
fn tid() -> i32 {
    rustix::thread::gettid().as_raw_pid()
}
