//! What a blocking call that is a future promises.

use crate::on;
use futures_lite::FutureExt;
use gmp_runtime::time::{Elapsed, timeout};
use gmp_runtime::{Wait, chan, go, offload};
use std::sync::mpsc;
use std::time::Duration;

#[test]
fn a_timeout_ends_the_wait_and_the_call_runs_on() {
    on(1, async {
        let ((release, released), (tx, rx)) = (mpsc::channel(), chan::unbounded());
        let mut call = Box::pin(offload(move || {
            tx.try_send("begun").unwrap();
            released.recv().unwrap();
            tx.try_send("ended").unwrap();
        }));
        assert_eq!(
            timeout(Duration::from_millis(2), &mut call).await,
            Err(Elapsed)
        );
        assert_eq!(rx.recv().await, Some("begun"));
        drop(call);
        release.send(()).unwrap();
        assert_eq!(rx.recv().await, Some("ended"));
    });
}

#[test]
fn a_panic_reaches_the_caller() {
    let caller = on(1, async { go(offload(|| panic!("in the call"))).await });
    assert!(caller.unwrap_err().to_string().contains("in the call"));
}

#[test]
fn it_works_outside_a_runtime() {
    assert_ne!(
        offload(|| std::thread::current().id()).wait(),
        std::thread::current().id()
    );
}

#[test]
fn a_call_outlives_the_runtime_that_first_polled_it() {
    let mut call = offload(|| 7).boxed();
    let early = gmp_runtime::Builder::new()
        .maxprocs(1)
        .run(futures_lite::future::poll_once(&mut call));
    assert_eq!(early.unwrap_or_else(|| call.wait()), 7);
}
