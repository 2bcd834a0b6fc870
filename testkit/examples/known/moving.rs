//! Work whose totals the program measures for itself.

use crate::{converse, on_demand};
use gmp_runtime::{Builder, go, gosched};
use rustix::thread::futex;
use serde_json::{Value, json};
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

/// Three threads that are no Ms each wait on a futex `waits` times, for `millis` at a time.
pub fn futex(millis: u64, waits: u64) {
    let _runtime = crate::idle_runtime();
    let timeout = Duration::from_millis(millis)
        .try_into()
        .expect("it is short");
    let wait = || {
        let start = Instant::now();
        let result = futex::wait(&AtomicU32::new(0), futex::Flags::PRIVATE, 0, Some(&timeout));
        assert_eq!(result, Err(rustix::io::Errno::TIMEDOUT));
        start.elapsed()
    };
    converse(|| {
        let (reader, writer) = std::io::pipe().expect("there are descriptors");
        let total = std::sync::Mutex::new(Duration::ZERO);
        std::thread::scope(|scope| {
            for writer in [(); 3].map(|()| writer.try_clone()) {
                scope.spawn(|| {
                    let _open = writer;
                    let waited: Duration = (0..waits).map(|_| wait()).sum();
                    *total.lock().expect("no thread panics") += waited;
                });
            }
            // Waiting for the threads in the usual way would be one more futex wait.
            drop(writer);
            std::io::read_to_string(reader).expect("it is empty");
        });
        let seconds = total.into_inner().expect("no thread panics").as_secs_f64();
        json!({ "waits": 3 * waits, "seconds": seconds })
    })
}

/// Fans out to two Ps and back, `rounds` times.
pub fn steals(rounds: u64) {
    converse(on_demand(Builder::new().maxprocs(2), move || {
        fan_out(rounds)
    }))
}

/// The same, with its exact counts. Each time has a runtime of its own, beside one that
/// sleeps, so that every event lies between the two readings of the counters.
pub fn switches(rounds: u64) {
    let _runtime = crate::idle_runtime();
    converse(|| {
        let before = gmp_runtime::stats();
        Builder::new().maxprocs(2).run(fan_out(rounds));
        let after = gmp_runtime::stats();
        json!({ "schedules": after.schedules - before.schedules, "steals": after.steals - before.steals })
    })
}

async fn fan_out(rounds: u64) -> Value {
    for _ in 0..rounds {
        let child = |_| {
            go(async {
                spin(Instant::now() + Duration::from_micros(20));
                gosched().await;
            })
        };
        for child in Vec::from_iter((0..20).map(child)) {
            child.await.expect("it does not panic");
        }
    }
    Value::Null
}

/// Every `period` µs, `length` goroutines wait on the one P behind a run of `busy` µs.
pub fn periodic(period: u64, busy: u64, length: u64, cycles: u64) {
    let [period, busy] = [period, busy].map(Duration::from_micros);
    let one_p = Builder::new().maxprocs(1).preempt(false);
    converse(on_demand(one_p, move || async move {
        let (start, mut waited) = (Instant::now(), Duration::ZERO);
        for cycle in 1..=cycles as u32 {
            let queued = |_| (Instant::now(), go(async { Instant::now() }));
            let queue: Vec<_> = (0..length).map(queued).collect();
            spin(Instant::now() + busy);
            for (since, goroutine) in queue {
                waited += goroutine.await.expect("it does not panic") - since;
            }
            gmp_runtime::time::sleep_until(start + period * cycle).await;
        }
        json!({ "goroutines": length * cycles, "seconds": waited.as_secs_f64() })
    }))
}

fn spin(until: Instant) {
    while Instant::now() < until {}
}

/// So many goroutines compute for ever on two Ps, and nothing else runs.
pub fn loops(count: u64) {
    let mut start = on_demand(Builder::new().maxprocs(2), move || async move {
        for _ in 0..count {
            go(async {
                loop {
                    std::hint::black_box(());
                }
            });
        }
        Value::Null
    });
    start();
    converse(|| Value::Null)
}
