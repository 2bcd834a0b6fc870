//! A wait that reports a timeout, a cancellation or a lost race has done nothing.

use crate::stepped::{at_once, parked};
use futures_util::future::{Either, select};
use gmp_runtime::chan::{self, Sender, TryRecvError};
use gmp_runtime::select;
use gmp_runtime::sync::{CancelToken, Cancelled, Mutex, RwLock, Semaphore};
use gmp_runtime::time::{Elapsed, timeout};
use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

type Attempt<'a> = Pin<Box<dyn Future<Output = bool> + 'a>>;

/// Ways to send 7 until a token is cancelled. Each says whether it sent.
const WAYS: [for<'a> fn(&'a Sender<u32>, &'a CancelToken) -> Attempt<'a>; 6] = [
    |tx, token| Box::pin(async { token.run(tx.send(7)).await.is_ok() }),
    |tx, token| {
        Box::pin(async {
            select! { _ = tx.send(7) => true, _ = token.cancelled() => false }
        })
    },
    |tx, token| {
        Box::pin(async {
            select! { _ = async { tx.send(7).await } => true, _ = token.cancelled() => false }
        })
    },
    |tx, token| {
        let inner = async {
            select! { _ = tx.send(7) => {}, () = pending() => {} }
        };
        Box::pin(async { token.run(CancelToken::new().run(inner)).await.is_ok() })
    },
    |tx, token| {
        Box::pin(async {
            tokio::select! { biased; _ = token.cancelled() => false, _ = tx.send(7) => true }
        })
    },
    |tx, token| {
        Box::pin(async {
            let (cancelled, send) = (pin!(token.cancelled()), pin!(tx.send(7)));
            matches!(select(cancelled, send).await, Either::Right(_))
        })
    },
];

/// How many of them are this crate's.
const OURS: usize = 4;

#[test]
fn a_send_that_is_cancelled_as_a_receiver_comes_is_delivered_only_if_it_says_so() {
    for (index, way) in WAYS.iter().enumerate() {
        // A select picks among ready arms at random.
        for capacity in [0, 1, 2].repeat(10) {
            let ((tx, rx), token) = (chan::bounded(capacity), CancelToken::new());
            (0..capacity).for_each(|_| tx.try_send(0).unwrap());
            let send = parked(way(&tx, &token));
            (0..capacity).for_each(|_| assert_eq!(rx.try_recv(), Ok(0)));
            let mut receive = parked(rx.recv());
            token.cancel();
            let sent = send.finish();
            assert_eq!(receive.poll().is_ready(), sent, "way {index}");
        }
    }
}

#[test]
fn a_send_that_is_cancelled_after_try_recv_is_delivered_only_if_it_says_so() {
    for (index, way) in WAYS[..OURS].iter().cycle().take(10 * OURS).enumerate() {
        let ((tx, rx), token) = (chan::bounded(0), CancelToken::new());
        let send = parked(way(&tx, &token));
        let early = rx.try_recv();
        token.cancel();
        let sent = send.finish();
        assert_eq!(
            early.or(rx.try_recv()).is_ok(),
            sent,
            "way {}",
            index % OURS
        );
    }
}

#[test]
fn every_way_to_send_reaches_a_receiver_that_only_tries() {
    for way in WAYS {
        let ((tx, rx), token) = (chan::bounded(0), CancelToken::new());
        let send = parked(way(&tx, &token));
        let early = rx.try_recv();
        assert!(send.finish());
        assert_eq!(early.or(rx.try_recv()), Ok(7));
    }
}

/// Calls `meanwhile` after the `nth` poll that leaves `future` waiting, as another thread might.
async fn interrupted<T>(future: impl Future<Output = T>, nth: u32, meanwhile: impl Fn()) -> T {
    let (mut future, mut polls) = (pin!(future), 0);
    poll_fn(|cx| {
        let poll = future.as_mut().poll(cx);
        polls += 1;
        if poll.is_pending() && polls == nth {
            meanwhile();
        }
        poll
    })
    .await
}

#[test]
fn a_send_that_a_receiver_meets_as_the_time_runs_out_is_delivered_only_if_it_says_so() {
    for (capacity, nth) in [(0, 1), (0, 2), (1, 1), (1, 2)] {
        let ((tx, rx), got) = (chan::bounded(capacity), Cell::new(None));
        (0..capacity).for_each(|_| tx.try_send(0).unwrap());
        let send = interrupted(tx.send(7), nth, || got.set(rx.try_recv().ok()));
        let sent = at_once(timeout(Duration::ZERO, send)).is_ok();
        let delivered = [got.get(), rx.try_recv().ok()].contains(&Some(7));
        assert_eq!(delivered, sent, "capacity {capacity}, poll {nth}");
    }
}

#[test]
fn a_send_that_is_kept_after_its_timeout_goes_on() {
    let (tx, rx) = chan::bounded(0);
    let mut send = pin!(tx.send(7));
    assert_eq!(at_once(timeout(Duration::ZERO, &mut send)), Err(Elapsed));
    let send = parked(send);
    assert_eq!((rx.try_recv(), send.finish()), (Ok(7), Ok(())));
}

#[test]
fn cancelled_work_with_no_send_runs_no_more() {
    let (token, polls) = (CancelToken::new(), Cell::new(0));
    let work = parked(token.run(poll_fn(|_| {
        polls.set(polls.get() + 1);
        Poll::<()>::Pending
    })));
    token.cancel();
    assert_eq!((work.finish(), polls.get()), (Err(Cancelled::Requested), 1));
}

#[test]
fn what_is_handed_to_a_wait_as_the_time_runs_out_is_not_lost() {
    /// Frees `held` after the last look that a timeout takes at `wait`.
    fn too_late<H>(held: H, wait: impl Future) {
        let held = Cell::new(Some(held));
        let wait = interrupted(wait, 2, || drop(held.take()));
        assert!(at_once(timeout(Duration::ZERO, wait)).is_err());
    }
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(2));
    too_late(mutex.try_lock(), mutex.lock());
    too_late(lock.try_write(), lock.read());
    too_late(lock.try_read(), lock.write());
    too_late(semaphore.try_acquire(1), semaphore.acquire(2));
    assert!(mutex.try_lock().is_some() && lock.try_write().is_some());
    assert_eq!(semaphore.available(), 2);

    let (tx, rx) = chan::bounded(0);
    let receive = interrupted(rx.recv(), 2, || tx.try_send(7).unwrap());
    assert_eq!(at_once(timeout(Duration::ZERO, receive)), Err(Elapsed));
    assert_eq!(
        [rx.try_recv(), rx.try_recv()],
        [Ok(7), Err(TryRecvError::Empty)]
    );
}
