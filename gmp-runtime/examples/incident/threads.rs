//! Six hundred goroutines sit in `nanosleep(2)`, and each needs a thread of its own. An observer
//! should conclude: blocking system calls have inflated the thread count.

use crate::report::thread_count;
use crate::work::{OPS, kernel_sleep, until};
use gmp_runtime::go;
use std::time::Duration;

pub async fn start() {
    for i in 0..600 {
        go(block_in_kernel(Duration::from_millis(2000 + i)));
    }
    until(|| thread_count() > 600).await;
}

async fn block_in_kernel(duration: Duration) {
    loop {
        kernel_sleep(duration);
        OPS.up();
    }
}
