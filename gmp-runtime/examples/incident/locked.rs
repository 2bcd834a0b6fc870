//! Sixteen goroutines, each locked to a thread, pass a token round a ring. An observer should
//! conclude: `lock_os_thread` turns every hand-off into a switch of threads.

use crate::work::{OPS, check};
use gmp_runtime::chan::{self, Receiver, Sender};
use gmp_runtime::{go, lock_os_thread};

pub async fn start() {
    let (outputs, inputs): (Vec<_>, Vec<_>) = (0..16).map(|_| chan::bounded(0)).unzip();
    for (input, output) in inputs.into_iter().zip(outputs.iter().cycle().skip(1)) {
        go(pinned_relay(input, output.clone()));
    }
    check(outputs[0].send(()).await);
    OPS.reaches(1000).await;
}

async fn pinned_relay(input: Receiver<()>, output: Sender<()>) {
    lock_os_thread();
    while let Some(token) = input.recv().await {
        OPS.up();
        check(output.send(token).await);
    }
}
