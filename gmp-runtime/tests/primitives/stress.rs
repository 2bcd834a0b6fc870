//! Seeded mixes of operations on more Ps than cores, from async goroutines, stackful goroutines and
//! plain threads at once. A lost wake-up hangs, and a lost or doubled message spoils a count.

use crate::on;
use fastrand::Rng;
use gmp_runtime::chan::{self, Receiver, Sender};
use gmp_runtime::sync::{CancelToken, Mutex, RwLock, Semaphore};
use gmp_runtime::time::{sleep, timeout};
use gmp_runtime::{Wait, go, go_stackful, gosched, select};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

const PROCS: usize = 8;

/// Runs `count` workers, a third of each kind, and gives their results in order.
fn run_workers<F>(count: u64, worker: impl Fn(u64) -> F) -> Vec<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let workers: Vec<_> = (0..count).map(worker).collect();
    on(PROCS, async move {
        let mut results = Vec::new();
        for (index, worker) in workers.into_iter().enumerate() {
            let (tx, result) = chan::bounded(1);
            let body = async move { assert!(tx.send(worker.await).await.is_ok()) };
            match index % 3 {
                0 => drop(go(body)),
                // SAFETY: the workers use no thread-local and hold no thread's lock.
                1 => drop(unsafe { go_stackful(|| body.wait()) }),
                _ => drop(std::thread::spawn(|| body.wait())),
            }
            results.push(result);
        }
        let mut outputs = Vec::new();
        for result in results {
            outputs.push(result.recv().await.expect("the worker did not panic"));
        }
        outputs
    })
}

/// Starts `future`, lets the others run, and drops it without another look.
async fn impatiently<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = std::pin::pin!(future);
    if let Poll::Ready(output) = poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await {
        return Some(output);
    }
    gosched().await;
    None
}

async fn send_somehow(rng: &mut Rng, [a, b]: [&Sender<Box<u64>>; 2], message: u64) {
    let mut slot = Some(Box::new(message));
    while slot.is_some() {
        match rng.u8(..4) {
            0 => a.send_from(&mut slot).await.unwrap(),
            1 => {
                slot = a
                    .try_send(slot.unwrap())
                    .err()
                    .map(|error| error.into_inner())
            }
            2 => drop(impatiently(a.send_from(&mut slot)).await),
            _ => {
                let mut twin = slot.clone();
                select! {
                    _ = a.send_from(&mut slot) => assert!(twin.is_some()),
                    _ = b.send_from(&mut twin) => assert!(slot.take().is_some()),
                }
            }
        }
    }
}

/// Receives until both channels are closed and empty.
async fn receive_somehow(rng: &mut Rng, [a, b]: [&Receiver<Box<u64>>; 2]) -> Vec<u64> {
    let mut received = Vec::new();
    while !(a.is_closed() && b.is_closed()) {
        let either = async {
            select! { got = a.recv() => got, got = b.recv() => got }
        };
        received.extend(match rng.u8(..4) {
            0 => either.await,
            1 => impatiently(either).await.flatten(),
            2 => impatiently(a.recv()).await.flatten(),
            _ => select! { got = a.recv() => got, got = b.recv() => got, default => None },
        });
    }
    for channel in [a, b] {
        received.extend(std::iter::from_fn(|| channel.try_recv().ok()));
    }
    received.into_iter().map(|message| *message).collect()
}

#[test]
fn every_message_arrives_once_through_selects_and_drops() {
    const SENDERS: u64 = 6;
    const EACH: u64 = 3000;
    for (seed, capacities) in [
        (1, [0, 0]),
        (2, [0, 1]),
        (3, [2, 100]),
        (4, [usize::MAX, 0]),
    ] {
        let [(a_tx, a), (b_tx, b)] = capacities.map(chan::bounded);
        let senders = std::cell::RefCell::new(vec![(a_tx, b_tx); SENDERS as usize]);
        let received = run_workers(2 * SENDERS, |index| {
            let (sender, a, b) = (senders.borrow_mut().pop(), a.clone(), b.clone());
            async move {
                let mut rng = Rng::with_seed(seed * 100 + index);
                let Some((a_tx, b_tx)) = sender else {
                    return receive_somehow(&mut rng, [&a, &b]).await;
                };
                for message in index * EACH..(index + 1) * EACH {
                    let ends = if rng.bool() {
                        [&a_tx, &b_tx]
                    } else {
                        [&b_tx, &a_tx]
                    };
                    send_somehow(&mut rng, ends, message).await;
                }
                Vec::new()
            }
        });
        let mut received = received.concat();
        received.sort();
        assert!(received.into_iter().eq(0..SENDERS * EACH), "seed {seed}");
    }
}

/// Tries once to send `message`, and says whether the send reported success.
async fn send_or_give_up(rng: &mut Rng, tx: &Sender<u64>, message: u64, foreign: bool) -> bool {
    let limit = Duration::from_micros(rng.u64(..40));
    let nested = async { tx.send(message).await };
    let token = CancelToken::new().with_timeout(limit);
    match rng.u8(..if foreign { 10 } else { 6 }) {
        0 => timeout(limit, tx.send(message)).await.is_ok(),
        1 => token.run(nested).await.is_ok(),
        2 => select! { _ = tx.send(message) => true, timeout(limit) => false },
        3 => select! { _ = nested => true, () = gosched() => false },
        4 => {
            let either = async {
                select! { _ = tx.send(message) => true, _ = token.cancelled() => false }
            };
            timeout(limit / 2, either).await == Ok(true)
        }
        5 => token
            .run(timeout(limit * 2, nested))
            .await
            .is_ok_and(|sent| sent.is_ok()),
        6 => impatiently(nested).await.is_some(),
        7 => tokio::select! { biased; () = sleep(limit) => false, _ = nested => true },
        8 => {
            let late = async { tokio::time::timeout(Duration::ZERO, nested).await };
            async_compat::Compat::new(late).await.is_ok()
        }
        _ => {
            let nested = std::pin::pin!(nested);
            let race = futures_util::future::select(sleep(limit), nested).await;
            matches!(race, futures_util::future::Either::Right(_))
        }
    }
}

/// Receives until the channel is closed and empty, slowly enough that sends have to wait.
async fn receive_or_give_up(rng: &mut Rng, rx: &Receiver<u64>, peeks: bool) -> Vec<u64> {
    let mut received = Vec::new();
    while !rx.is_closed() {
        let limit = Duration::from_micros(rng.u64(..40));
        received.extend(match rng.u8(..if peeks { 8 } else { 5 }) {
            0 => rx.recv().await,
            1 => timeout(limit, rx.recv()).await.ok().flatten(),
            2 => select! { got = rx.recv() => got, timeout(limit) => None },
            3 => impatiently(rx.recv()).await.flatten(),
            4 => {
                sleep(limit).await;
                None
            }
            5 => select! { got = rx.recv() => got, got = rx.recv() => got, default => None },
            _ => rx.try_recv().ok(),
        });
    }
    received.extend(std::iter::from_fn(|| rx.try_recv().ok()));
    received
}

#[test]
fn exactly_the_sends_that_report_success_are_delivered() {
    const SENDERS: u64 = 6;
    const EACH: u64 = 1500;
    // At capacity 0, only our own ways to give up can answer to a receive that does not wait.
    for (seed, capacity, foreign, peeks) in [
        (1, 0, true, false),
        (2, 0, false, true),
        (3, 1, true, true),
        (4, 3, true, true),
    ] {
        let (tx, rx) = chan::bounded(capacity);
        let senders = std::cell::RefCell::new(vec![tx; SENDERS as usize]);
        let lists = run_workers(SENDERS + 2, |index| {
            let (sender, rx) = (senders.borrow_mut().pop(), rx.clone());
            async move {
                let mut rng = Rng::with_seed(seed * 100 + index);
                let Some(tx) = sender else {
                    return receive_or_give_up(&mut rng, &rx, peeks).await;
                };
                let mut sent = Vec::new();
                for message in index * EACH..(index + 1) * EACH {
                    if send_or_give_up(&mut rng, &tx, message, foreign).await {
                        sent.push(message);
                    }
                }
                sent
            }
        });
        let (sent, received) = lists.split_at(SENDERS as usize);
        let (sent, mut received) = (sent.concat(), received.concat());
        received.sort();
        assert_eq!(received.len(), sent.len(), "seed {seed}");
        assert!(received == sent, "seed {seed}");
        assert!(
            (1..SENDERS * EACH).contains(&(sent.len() as u64)),
            "both outcomes are tried"
        );
    }
}

#[test]
fn each_senders_messages_stay_in_order_for_a_receiver_that_keeps_giving_up() {
    for capacity in [0, 3] {
        let (tx, rx) = chan::bounded(capacity);
        run_workers(4, |index| {
            let (tx, rx) = (tx.clone(), rx.clone());
            async move {
                if index > 0 {
                    for n in 0..2000 {
                        tx.send((index as usize - 1, n)).await.unwrap();
                    }
                    return;
                }
                let mut next = [0; 3];
                while next != [2000; 3] {
                    if let Some(Some((sender, n))) = impatiently(rx.recv()).await {
                        assert_eq!(n, next[sender]);
                        next[sender] += 1;
                    }
                }
            }
        });
    }
}

#[test]
fn a_mutex_excludes_across_waits_and_drops() {
    let mutex = Arc::new(Mutex::new(0u64));
    let counted = run_workers(12, |seed| {
        let mutex = Arc::clone(&mutex);
        async move {
            let (mut rng, mut counted) = (Rng::with_seed(seed), 0);
            for _ in 0..5000 {
                let guard = match rng.u8(..3) {
                    0 => mutex.try_lock(),
                    1 => impatiently(mutex.lock()).await,
                    _ => Some(mutex.lock().await),
                };
                let Some(mut total) = guard else { continue };
                let before = *total;
                if rng.u8(..8) == 0 {
                    gosched().await;
                }
                *total = before + 1;
                counted += 1;
            }
            counted
        }
    });
    assert_eq!(*mutex.try_lock().unwrap(), counted.into_iter().sum::<u64>());
}

#[test]
fn no_reader_sees_half_a_write() {
    let lock = Arc::new(RwLock::new((0, 0)));
    run_workers(12, |seed| {
        let lock = Arc::clone(&lock);
        async move {
            let mut rng = Rng::with_seed(seed);
            for _ in 0..1500 {
                if rng.u8(..4) > 0 {
                    let pair = lock.read().await;
                    assert_eq!(pair.0, pair.1);
                } else if let Some(mut pair) = impatiently(lock.write()).await {
                    pair.0 += 1;
                    gosched().await;
                    pair.1 += 1;
                }
            }
        }
    });
    assert!(lock.try_write().is_some());
}

#[test]
fn a_semaphore_never_lends_more_than_it_has() {
    let shared = Arc::new((Semaphore::new(5), AtomicU32::new(0)));
    run_workers(12, |seed| {
        let shared = Arc::clone(&shared);
        async move {
            let ((semaphore, lent), mut rng) = (&*shared, Rng::with_seed(seed));
            for _ in 0..1500 {
                let count = rng.u32(1..=4);
                let permit = match rng.bool() {
                    true => Some(semaphore.acquire(count).await),
                    false => impatiently(semaphore.acquire(count)).await,
                };
                if permit.is_some() {
                    assert!(lent.fetch_add(count, Relaxed) + count <= 5);
                    gosched().await;
                    lent.fetch_sub(count, Relaxed);
                }
            }
        }
    });
    assert_eq!(shared.0.available(), 5);
}
