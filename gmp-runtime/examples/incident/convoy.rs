//! Four hundred goroutines take turns at one mutex, each holding it for 200 µs. An observer should
//! conclude: lock contention, in `update_ledger`.

use crate::work::{Counter, OPS, spin};
use gmp_runtime::go;
use gmp_runtime::sync::Mutex;

static LEDGER: Mutex<u64> = Mutex::new(0);
static QUEUED: Counter = Counter::new();

pub async fn start() {
    for _ in 0..400 {
        go(update_ledger());
    }
    QUEUED.reaches(350).await;
}

async fn update_ledger() {
    loop {
        QUEUED.up();
        let mut ledger = LEDGER.lock().await;
        QUEUED.down();
        *ledger ^= spin(200);
        drop(ledger);
        OPS.up();
    }
}
