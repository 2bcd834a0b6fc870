//! Seeded mixes of operations on more Ps than cores, from async goroutines, stackful goroutines and
//! plain threads at once. A lost wake-up hangs, and a lost or doubled message spoils a count.

use crate::on;
use fastrand::Rng;
use gmp_runtime::chan::{self, Receiver, Sender};
use gmp_runtime::sync::{Mutex, RwLock, Semaphore};
use gmp_runtime::{Wait, go, go_stackful, gosched, select};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Poll;

const PROCS: usize = 8;

/// Runs `count` workers, a third of each kind, and gives their results in order.
fn crowd<F>(count: u64, worker: impl Fn(u64) -> F) -> Vec<F::Output>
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
        let received = crowd(2 * SENDERS, |index| {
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

#[test]
fn each_senders_messages_stay_in_order_for_a_receiver_that_keeps_giving_up() {
    for capacity in [0, 3] {
        let (tx, rx) = chan::bounded(capacity);
        crowd(4, |index| {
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
    let counted = crowd(12, |seed| {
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
    crowd(12, |seed| {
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
    crowd(12, |seed| {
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
