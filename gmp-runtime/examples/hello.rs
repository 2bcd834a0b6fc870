//! Two goroutines meet on a channel.

use gmp_runtime::{chan, go};

fn main() {
    gmp_runtime::run(async {
        let (tx, rx) = chan::bounded(0);
        go(async move { tx.send("hello").await });
        println!("{:?}", rx.recv().await);
    });
}
