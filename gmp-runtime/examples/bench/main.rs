//! Runs one workload of `subjects/go/bench`, whose README defines them, and prints its cost as JSON.
//!
//!     bench NAME PROCS [N] [--stackful]
//!
//! Each workload is written once for both kinds of goroutine. With `STACKFUL`, `go!` starts a
//! stackful goroutine and `wait!` calls `.wait()`, so its `async` blocks never suspend and run as
//! plain code on the goroutine's stack.

/// Starts a goroutine of the kind under test.
macro_rules! go {
    ($body:expr) => {
        if STACKFUL {
            // SAFETY: no workload uses a thread-local or holds a thread's lock across a wait.
            drop(unsafe { gmp_runtime::go_stackful(move || crate::run_through($body)) })
        } else {
            drop(gmp_runtime::go($body))
        }
    };
}

/// Waits as that kind of goroutine does.
macro_rules! wait {
    (select $arms:tt) => {
        if STACKFUL { gmp_runtime::select_wait! $arms } else { gmp_runtime::select! $arms }
    };
    ($future:expr) => {
        if STACKFUL { gmp_runtime::Wait::wait($future) } else { $future.await }
    };
}

mod channels;
mod echo;
mod harness;
mod late;
mod shapes;
mod tasks;
mod time;

use harness::Workload;
use std::task::{Context, Poll, Waker};

fn workloads<const STACKFUL: bool>() -> [(&'static str, Workload); 27] {
    [
        ("spawn", |n| Box::pin(tasks::spawn::<STACKFUL>(n, n))),
        ("spawn-batch", |n| {
            Box::pin(tasks::spawn::<STACKFUL>(n, 1000))
        }),
        ("skynet", |n| Box::pin(tasks::skynet::<STACKFUL>(n))),
        ("yield", |n| Box::pin(tasks::yields::<STACKFUL>(n))),
        ("pingpong", |n| Box::pin(channels::pingpong::<STACKFUL>(n))),
        ("mpmc", |n| Box::pin(channels::mpmc::<STACKFUL>(n))),
        ("select", |n| Box::pin(channels::select::<STACKFUL>(n))),
        ("mutex", |n| Box::pin(tasks::mutex::<STACKFUL>(n))),
        ("timers", |n| Box::pin(time::timers::<STACKFUL>(n))),
        ("echo", |n| Box::pin(echo::echo::<STACKFUL>(n))),
        ("pipeline", |n| Box::pin(shapes::pipeline::<STACKFUL>(n))),
        ("ring", |n| Box::pin(shapes::ring::<STACKFUL>(n))),
        ("forkjoin", |n| Box::pin(shapes::fork_join::<STACKFUL>(n))),
        ("request", |n| Box::pin(shapes::request::<STACKFUL>(n))),
        ("parked", |n| Box::pin(tasks::parked::<STACKFUL>(n))),
        ("ended", |n| Box::pin(tasks::ended::<STACKFUL>(n))),
        ("late-hogs", |n| {
            Box::pin(late::beside_few::<STACKFUL>(n, harness::hog))
        }),
        ("late-syscalls", |n| {
            Box::pin(late::beside_few::<STACKFUL>(n, late::marked_sleeps))
        }),
        ("late-unmarked", |n| {
            Box::pin(late::beside_few::<STACKFUL>(n, late::unmarked_sleeps))
        }),
        ("sleep-hogs", |n| {
            Box::pin(late::sleep_in::<STACKFUL>(n, late::HOGS))
        }),
        ("sleep-ready", |n| {
            Box::pin(late::sleep_in::<STACKFUL>(n, late::READY))
        }),
        ("sleep-blockers", |n| {
            Box::pin(late::sleep_in::<STACKFUL>(n, late::BLOCKERS))
        }),
        ("sleep-no-fds", |n| {
            Box::pin(late::sleep_without_descriptors::<STACKFUL>(n))
        }),
        ("socket-hogs", |n| {
            Box::pin(late::message_in::<STACKFUL, true>(n, late::HOGS))
        }),
        ("socket-blockers", |n| {
            Box::pin(late::message_in::<STACKFUL, true>(n, late::BLOCKERS))
        }),
        ("chan-hogs", |n| {
            Box::pin(late::message_in::<STACKFUL, false>(n, late::HOGS))
        }),
        ("chan-blockers", |n| {
            Box::pin(late::message_in::<STACKFUL, false>(n, late::BLOCKERS))
        }),
    ]
}

/// Runs a body that never suspends.
#[inline]
fn run_through<T>(body: impl Future<Output = T>) -> T {
    match std::pin::pin!(body).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("a stackful workload awaited something"),
    }
}

fn run<const STACKFUL: bool>(procs: usize, workload: Workload, n: u64) -> f64 {
    gmp_runtime::Builder::new().maxprocs(procs).run(async move {
        let (tx, rx) = gmp_runtime::chan::bounded(1);
        go!(async move { tx.try_send(workload(n).await) });
        rx.recv()
            .await
            .unwrap_or_else(|| harness::fail("the workload panicked"))
    })
}

fn main() {
    const USAGE: &str = "bench NAME PROCS [N] [--stackful]";
    let (flags, args): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|arg| arg == "--stackful");
    if flags.is_empty() {
        harness::main(&args, USAGE, &workloads::<false>(), run::<false>)
    } else {
        harness::main(&args, USAGE, &workloads::<true>(), run::<true>)
    }
}
