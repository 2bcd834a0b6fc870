//! Goroutines that are held up by other goroutines, while the CPUs are idle.

use crate::work::{Counter, OPS, check};
use gmp_runtime::sync::{Mutex, RwLock, Semaphore};
use gmp_runtime::time::sleep;
use gmp_runtime::{blocking, chan, go};
use std::io::{PipeWriter, Write};
use std::sync::Arc;
use std::time::Duration;

static MEMBERS: Mutex<u64> = Mutex::new(0);
static TEAMS: RwLock<u64> = RwLock::new(0);
static BEGUN: Counter = Counter::new();

const MOMENT: Duration = Duration::from_millis(20);

/// Two goroutines take two locks in opposite orders.
pub async fn lock_order() {
    go(attach_member());
    go(review_member());
    BEGUN.reaches(2).await;
    sleep(MOMENT).await;
}

async fn attach_member() {
    let members = MEMBERS.lock().await;
    BEGUN.up();
    BEGUN.reaches(2).await;
    *TEAMS.write().await += *members;
}

async fn review_member() {
    let teams = TEAMS.write().await;
    BEGUN.up();
    BEGUN.reaches(2).await;
    *MEMBERS.lock().await += *teams;
}

/// The holder of the log's lock writes to a pipe that nobody reads.
pub async fn log_pipe() {
    let (reader, writer) = check(std::io::pipe());
    std::mem::forget(reader);
    let log = Arc::new(Mutex::new(writer));
    go(dump_state(log.clone()));
    BEGUN.reaches(1).await;
    (0..40).for_each(|_| drop(go(confirm_booking(log.clone()))));
    sleep(MOMENT).await;
}

async fn dump_state(log: Arc<Mutex<PipeWriter>>) {
    let mut log = log.lock().await;
    BEGUN.up();
    check(blocking(|| log.write_all(&vec![b'.'; 1 << 21])));
}

async fn confirm_booking(log: Arc<Mutex<PipeWriter>>) {
    let mut log = log.lock().await;
    check(blocking(|| writeln!(log, "confirmed")));
}

/// Sixty callers share four permits.
pub async fn full_gate() {
    let gate = Arc::new(Semaphore::new(4));
    (0..60).for_each(|_| drop(go(gather_stores(gate.clone()))));
    OPS.reaches(8).await;
}

async fn gather_stores(gate: Arc<Semaphore>) {
    loop {
        let _permit = gate.acquire(1).await;
        sleep(5 * MOMENT).await;
        OPS.up();
    }
}

/// Fifty producers send to one consumer.
pub async fn slow_consumer() {
    pipeline(50).await;
}

/// One producer is behind a working consumer, and another feeds a pool that is mostly idle.
pub async fn ok_workers() {
    pipeline(1).await;
    let (jobs, queue) = chan::bounded(16);
    (0..200).for_each(|_| drop(go(ship_entries(queue.clone()))));
    go(async move {
        while jobs.send(0).await.is_ok() {
            sleep(MOMENT / 4).await;
        }
    });
}

async fn pipeline(producers: u32) {
    let (entries, queue) = chan::bounded(16);
    go(ship_entries(queue));
    (0..producers).for_each(|_| drop(go(record_entries(entries.clone()))));
    OPS.reaches(5).await;
}

async fn record_entries(entries: chan::Sender<u64>) {
    while entries.send(0).await.is_ok() {}
}

async fn ship_entries(queue: chan::Receiver<u64>) {
    while queue.recv().await.is_some() {
        sleep(MOMENT).await;
        OPS.up();
    }
}
