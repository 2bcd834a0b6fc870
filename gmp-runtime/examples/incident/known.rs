//! A fixed number of goroutines wait in each of five ways, and none ever moves. An observer should
//! find exactly these counts, states and names, and the main goroutine on a wait group.

use crate::work::{Counter, check};
use gmp_runtime::chan::{self, Receiver};
use gmp_runtime::sync::Mutex;
use gmp_runtime::time::sleep;
use gmp_runtime::{blocking, go, select};
use std::io::{PipeReader, Read};
use std::time::Duration;

static HELD: Mutex<()> = Mutex::new(());
/// The goroutines that have got as far as their wait.
static ARRIVED: Counter = Counter::new();

pub async fn start() {
    let ((_, never), (_, neither)) = &*Box::leak(Box::new((chan::bounded(0), chan::bounded(0))));
    let (silent, _) = &*Box::leak(Box::new(check(std::io::pipe())));
    std::mem::forget(HELD.lock().await);

    (0..1000).for_each(|_| drop(go(wait_recv(never))));
    (0..200).for_each(|_| drop(go(wait_select(never, neither))));
    (0..30).for_each(|_| drop(go(wait_sleep())));
    (0..7).for_each(|_| drop(go(wait_mutex())));
    (0..5).for_each(|_| drop(go(wait_syscall(silent))));
    ARRIVED.reaches(1242).await;
}

async fn wait_recv(channel: &Receiver<()>) {
    ARRIVED.up();
    channel.recv().await;
}

async fn wait_select(a: &Receiver<()>, b: &Receiver<()>) {
    ARRIVED.up();
    select! {
        _ = a.recv() => {}
        _ = b.recv() => {}
    }
}

async fn wait_sleep() {
    ARRIVED.up();
    sleep(Duration::from_hours(48)).await;
}

async fn wait_mutex() {
    ARRIVED.up();
    drop(HELD.lock().await);
}

async fn wait_syscall(mut pipe: &PipeReader) {
    check(blocking(|| {
        ARRIVED.up();
        pipe.read_exact(&mut [0])
    }));
}
