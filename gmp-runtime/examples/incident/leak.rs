//! Five hundred goroutines a second wait for a reply that nobody will send. An observer should
//! conclude: a goroutine leak, in a receive in `await_reply`.

use crate::work::{OPS, Pace};
use gmp_runtime::chan::{self, Receiver};
use gmp_runtime::go;

pub async fn start() {
    go(send_requests());
    OPS.reaches(250).await;
}

async fn send_requests() {
    let mut pace = Pace::new(500.0);
    // Dropping a sender would end its receiver's wait, so it takes a forgotten table to leak here.
    let mut unanswered = Vec::new();
    loop {
        pace.arrival().await;
        // This bounds the memory of a very long run.
        if unanswered.len() < 500_000 {
            let (tx, reply) = chan::bounded(0);
            unanswered.push(tx);
            OPS.up();
            go(await_reply(reply));
        }
    }
}

async fn await_reply(reply: Receiver<u64>) {
    reply.recv().await;
}
