//! The workloads of `subjects/go/bench` on tokio's multi-threaded scheduler.
//!
//!     bench-tokio NAME[/LIBRARY] PROCS [N]
//!
//! A workload that rests on a channel or a mutex has one variant for each library that can run it,
//! and the comparison takes the fastest. Those with neighbours that never yield would never end.

mod channel;
#[path = "../../../gmp-runtime/examples/bench/harness.rs"]
mod harness;
mod locks;
mod messages;
mod tasks;

use channel::{Kanal, Mpsc};
use harness::{Workload, check};

const WORKLOADS: &[(&str, Workload)] = &[
    ("spawn", |n| Box::pin(tasks::spawns(n, n))),
    ("spawn-batch", |n| Box::pin(tasks::spawns(n, 1000))),
    ("skynet", |n| Box::pin(messages::skynet::<Mpsc>(n))),
    ("skynet/kanal", |n| Box::pin(messages::skynet::<Kanal>(n))),
    ("yield", |n| Box::pin(tasks::yields(n))),
    ("pingpong", |n| Box::pin(messages::pingpong::<Mpsc>(n))),
    ("pingpong/kanal", |n| {
        Box::pin(messages::pingpong::<Kanal>(n))
    }),
    ("mpmc/kanal", |n| Box::pin(messages::mpmc(n))),
    ("select", |n| Box::pin(messages::select(n))),
    ("mutex", |n| {
        Box::pin(locks::mutex::<tokio::sync::Mutex<_>>(n))
    }),
    ("mutex/async-lock", |n| {
        Box::pin(locks::mutex::<async_lock::Mutex<_>>(n))
    }),
    ("mutex/parking_lot", |n| {
        Box::pin(locks::mutex::<parking_lot::Mutex<_>>(n))
    }),
    ("timers", |n| Box::pin(tasks::timers(n))),
    ("echo", |n| Box::pin(tasks::echo(n))),
    ("pipeline", |n| Box::pin(messages::pipeline::<Mpsc>(n))),
    ("pipeline/kanal", |n| {
        Box::pin(messages::pipeline::<Kanal>(n))
    }),
    ("ring", |n| Box::pin(messages::ring::<Mpsc>(n))),
    ("ring/kanal", |n| Box::pin(messages::ring::<Kanal>(n))),
    ("forkjoin", |n| Box::pin(messages::fork_join::<Mpsc>(n))),
    ("forkjoin/kanal", |n| {
        Box::pin(messages::fork_join::<Kanal>(n))
    }),
    ("request", |n| Box::pin(messages::request::<Mpsc>(n))),
    ("request/kanal", |n| Box::pin(messages::request::<Kanal>(n))),
    ("parked/kanal", |n| Box::pin(tasks::parked(n))),
    ("late-syscalls", |n| Box::pin(tasks::late_syscalls(n))),
];

fn run(procs: usize, workload: Workload, n: u64) -> f64 {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = check(builder.worker_threads(procs).enable_all().build());
    let value = check(runtime.block_on(runtime.spawn(workload(n))));
    // Some workloads leave tasks behind that never end.
    std::mem::forget(runtime);
    value
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    harness::main(&args, "bench-tokio NAME PROCS [N]", WORKLOADS, run)
}
