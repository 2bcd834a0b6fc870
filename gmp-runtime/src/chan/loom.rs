//! Loom models of channels and `select!`. A lost wake-up shows as a deadlock.

use super::{Receiver, bounded, scope};
use crate::select;
use crate::sync::loom::{abandon, explore};
use loom::future::block_on;
use loom::sync::{Condvar, Mutex};
use loom::thread::spawn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

#[derive(Default)]
struct Signal(Mutex<bool>, Condvar);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.0.lock().unwrap() = true;
        self.1.notify_one();
    }
}

/// `block_on` without its spurious polls, for the models whose runs they would multiply most.
fn poll_when_woken<T>(future: impl Future<Output = T>) -> T {
    let (signal, mut future) = (Arc::<Signal>::default(), std::pin::pin!(future));
    let waker = Waker::from(Arc::clone(&signal));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let mut woken = signal.0.lock().unwrap();
        while !std::mem::take(&mut *woken) {
            woken = signal.1.wait(woken).unwrap();
        }
    }
}

fn drain(rx: &Receiver<u32>) -> Vec<u32> {
    std::iter::from_fn(|| block_on(rx.recv())).collect()
}

#[test]
fn messages_arrive_once_and_in_order() {
    for capacity in [0, 1] {
        explore(4, move || {
            let (tx, rx) = bounded(capacity);
            spawn(move || (0..2).for_each(|n| block_on(tx.send(n)).unwrap()));
            assert_eq!(drain(&rx), [0, 1]);
        });
    }
}

#[test]
fn a_send_that_races_a_close_is_delivered_or_given_back() {
    for capacity in [0, 1] {
        explore(3, move || {
            let (tx, rx) = bounded(capacity);
            let closer = tx.clone();
            spawn(move || closer.close());
            let sender = spawn(move || block_on(tx.send(7)));
            let received = drain(&rx);
            match sender.join().unwrap() {
                Ok(()) => assert_eq!(received, [7]),
                Err(error) => assert_eq!((error.0, received), (7, vec![])),
            }
        });
    }
}

#[test]
fn a_dropped_receive_passes_its_message_to_another() {
    explore(3, || {
        let (tx, rx) = bounded(0);
        let (quitter_rx, quitter_tx) = (rx.clone(), tx.clone());
        // If it does get the message it sends it again, so the other always has one to wait for.
        let quitter = spawn(move || {
            if let Some(Some(message)) = abandon(quitter_rx.recv()) {
                block_on(quitter_tx.send(message)).unwrap();
            }
        });
        let sender = tx.clone();
        spawn(move || block_on(sender.send(7)).unwrap());
        assert_eq!(block_on(rx.recv()), Some(7));
        quitter.join().unwrap();
        assert!(rx.try_recv().is_err());
    });
}

#[test]
fn a_dropped_send_is_delivered_or_kept_and_never_both() {
    explore(5, || {
        let (tx, rx) = bounded(0);
        let sender = spawn(move || {
            let mut slot = Some(7);
            abandon(tx.send_from(&mut slot));
            slot
        });
        let mut all = drain(&rx);
        all.extend(sender.join().unwrap());
        assert_eq!(all, [7]);
    });
}

#[test]
fn a_dropped_send_delivers_nothing_and_passes_its_turn_on() {
    for capacity in [0, 1] {
        explore(3, move || {
            let (tx, rx) = bounded(capacity);
            (0..capacity).for_each(|_| tx.try_send(0).unwrap());
            let patient = tx.clone();
            let quitter = spawn(move || abandon(tx.send(1)).is_some());
            spawn(move || poll_when_woken(patient.send(2)).unwrap());
            let received: Vec<_> = std::iter::from_fn(|| poll_when_woken(rx.recv())).collect();
            assert_eq!(received.contains(&1), quitter.join().unwrap());
            assert!(received.contains(&2));
        });
    }
}

/// What a timeout that has passed does. True if `future` ended.
fn time_out(future: impl Future) -> bool {
    let (mut future, mut cx) = (std::pin::pin!(future), Context::from_waker(Waker::noop()));
    future.as_mut().poll(&mut cx).is_ready() || scope::poll_sealed(future, &mut cx).is_ready()
}

#[test]
fn a_send_that_times_out_is_not_taken_by_a_receive_that_cannot_wait() {
    for in_select in [false, true] {
        explore(4, move || {
            let (tx, rx) = bounded(0);
            let sender = spawn(move || match in_select {
                true => time_out(async {
                    select! { _ = tx.send(7) => {} }
                }),
                false => time_out(tx.send(7)),
            });
            let early = rx.try_recv().ok();
            let sent = sender.join().unwrap();
            assert_eq!(early.or(rx.try_recv().ok()), sent.then_some(7));
        });
    }
}

#[test]
fn a_send_inside_an_arm_that_loses_is_not_delivered() {
    explore(3, || {
        let [(a_tx, a), (b_tx, b)] = [bounded(0), bounded(0)];
        let chooser = spawn(move || {
            block_on(async {
                select! { _ = async { a_tx.send(1).await } => true, _ = b.recv() => false }
            })
        });
        let early = a.try_recv().ok();
        block_on(b_tx.send(2)).ok();
        let sent = chooser.join().unwrap();
        assert_eq!(early.or(a.try_recv().ok()), sent.then_some(1));
    });
}

#[test]
fn a_select_takes_one_of_two_racing_sends() {
    explore(2, || {
        let [(a_tx, a), (b_tx, b)] = [bounded(0), bounded(0)];
        let senders = [(a_tx.clone(), 1), (b_tx.clone(), 2)]
            .map(|(tx, n)| spawn(move || poll_when_woken(tx.send(n))));
        let first = poll_when_woken(async {
            select! { n = a.recv() => n, n = b.recv() => n }
        });
        let second = poll_when_woken(if first == Some(1) { b.recv() } else { a.recv() });
        assert_eq!(first.unwrap() + second.unwrap(), 3);
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap().unwrap());
    });
}

#[test]
fn two_selects_agree_on_exactly_one_exchange() {
    // A third preemption takes as long as all the other models together.
    explore(2, || {
        let [(a_tx, a), (b_tx, b)] = [bounded(0), bounded(0)];
        let _open = (a_tx.clone(), a.clone(), b_tx.clone(), b.clone());
        let other = spawn(move || {
            poll_when_woken(async {
                select! { _ = b_tx.send(2) => None, n = a.recv() => n }
            })
        });
        let got = poll_when_woken(async {
            select! { _ = a_tx.send(1) => None, n = b.recv() => n }
        });
        assert!(matches!(
            (got, other.join().unwrap()),
            (Some(2), None) | (None, Some(1))
        ));
    });
}

#[test]
fn a_select_dropped_against_another_loses_and_doubles_nothing() {
    explore(2, || {
        let channels = Rc::new([bounded(0), bounded(0)]);
        let theirs = Rc::clone(&channels);
        let quitter = spawn(move || {
            let ([(_, a), (b_tx, _)], mut slot) = (&*theirs, Some(2));
            let got = abandon(async {
                select! { _ = b_tx.send_from(&mut slot) => None, n = a.recv() => n }
            });
            a.close();
            [slot, got.flatten()]
        });
        let ([(a_tx, a), (_, b)], mut slot) = (&*channels, Some(1));
        let got = poll_when_woken(async {
            select! { sent = a_tx.send_from(&mut slot) => sent.err().map(|error| error.0), n = b.recv() => n }
        });
        let held = quitter.join().unwrap().into_iter().chain([slot, got]);
        let mut all: Vec<_> = held
            .chain([a.try_recv().ok(), b.try_recv().ok()])
            .flatten()
            .collect();
        all.sort();
        assert_eq!(all, [1, 2]);
    });
}

#[test]
fn default_is_not_chosen_while_some_arm_is_always_ready() {
    explore(5, || {
        let [(a_tx, a), (b_tx, b)] = [bounded(1), bounded(1)];
        b_tx.try_send(2).unwrap();
        let (their_a_tx, their_b) = (a_tx.clone(), b.clone());
        let mover = spawn(move || {
            their_a_tx.try_send(1).unwrap();
            their_b.try_recv().ok();
        });
        let got = block_on(async {
            select! { n = a.recv() => n, n = b.recv() => n, default => None }
        });
        assert!(got.is_some());
        mover.join().unwrap();
    });
}
