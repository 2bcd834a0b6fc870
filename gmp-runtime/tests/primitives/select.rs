//! What `select!` promises.

use crate::on;
use crate::stepped::{at_once, parked};
use gmp_runtime::chan::{self, SendError, TryRecvError, TrySendError};
use gmp_runtime::{go, gosched, select, select_wait};
use std::time::{Duration, Instant};

#[test]
fn ready_arms_are_chosen_equally_often_wherever_they_stand() {
    let [(_, a), (_, b)] = [(); 2].map(|()| chan::bounded::<()>(0));
    let (_open, never) = chan::bounded::<()>(0);
    let mut chosen = [0u32; 3];
    for _ in 0..30_000 {
        chosen[select_wait! {
            _ = never.recv() => unreachable!(),
            _ = never.recv() => unreachable!(),
            _ = a.recv() => 0,
            _ = b.recv() => 1,
            () = async {} => 2,
        }] += 1;
    }
    // Ten standard deviations.
    assert!(
        chosen.iter().all(|count| count.abs_diff(10_000) < 820),
        "{chosen:?}"
    );
}

#[test]
fn a_waiting_sender_is_chosen_as_often_as_an_arm_that_is_always_ready() {
    // With and without other work on the P, which decides how the select waits for the sender.
    for bystanders in [0, 3] {
        let from_sender = on(1, async move {
            let ((tx, rx), (_, closed)) = (chan::bounded(0), chan::bounded::<()>(0));
            go(async move { while tx.send(()).await.is_ok() {} });
            for _ in 0..bystanders {
                go(async {
                    loop {
                        gosched().await
                    }
                });
            }
            gosched().await;
            let mut from_sender = 0u32;
            for _ in 0..4000 {
                from_sender += select! { _ = rx.recv() => 1, _ = closed.recv() => 0 };
                gosched().await;
            }
            from_sender
        });
        // Ten standard deviations.
        assert!(from_sender.abs_diff(2000) < 320, "{from_sender}");
    }
}

#[test]
fn a_sender_that_is_not_polled_holds_up_no_other_arm() {
    for _ in 0..20 {
        let ((tx, rx), (_, closed)) = (chan::bounded(0), chan::bounded::<()>(0));
        let _send = parked(tx.send(1));
        select_wait! { _ = rx.recv() => unreachable!(), _ = closed.recv() => {} }
    }
}

#[test]
fn a_select_that_would_meet_itself_lets_the_next_sender_by() {
    let (tx, rx) = chan::bounded(0);
    let first = parked(tx.send(1));
    let mut both = parked(async {
        select! { _ = tx.send(2) => None, got = rx.recv() => got }
    });
    while both.is_woken() {
        assert!(both.poll().is_pending());
    }
    let last = parked(tx.send(3));
    assert!(first.is_woken());
    drop(first);
    assert_eq!((last.finish(), both.finish()), (Ok(()), Some(3)));
}

#[test]
fn a_waiting_select_is_served_once() {
    let [(a_tx, a), (b_tx, b)] = [(); 2].map(|()| chan::bounded(0));
    let mut slot = Some(String::from("mine"));
    let waiting = parked(async {
        select! {
            got = a.recv() => got,
            _ = b_tx.send_from(&mut slot) => None,
            got = a.recv() => got,
        }
    });
    a_tx.try_send("first".into()).unwrap();
    assert!(matches!(
        a_tx.try_send("second".into()),
        Err(TrySendError::Full(_))
    ));
    assert_eq!(b.try_recv(), Err(TryRecvError::Empty));
    assert_eq!(waiting.finish().as_deref(), Some("first"));
    assert_eq!(slot.as_deref(), Some("mine"));
}

#[test]
fn a_served_channel_arm_beats_a_future_that_became_ready_too() {
    for _ in 0..50 {
        let ((tx, rx), (other_tx, other)) = (chan::bounded(0), chan::bounded(0));
        let waiting = parked(async {
            select! {
                sent = tx.send(1) => sent.is_ok(),
                _ = async { other.recv().await } => false,
            }
        });
        other_tx.try_send(2).unwrap();
        assert_eq!(rx.try_recv(), Ok(1));
        assert!(waiting.finish());
        assert_eq!(other.try_recv(), Ok(2));
    }
}

#[test]
fn a_select_does_not_meet_itself() {
    let (tx, rx) = chan::bounded(0);
    let waiting = parked(async {
        select! {
            _ = tx.send(1) => None,
            got = rx.recv() => got,
        }
    });
    tx.try_send(2).unwrap();
    assert_eq!(waiting.finish(), Some(2));
}

#[test]
fn a_dropped_select_gives_back_what_it_was_handed() {
    let [(a_tx, a), (_b_tx, b)] = [(); 2].map(|()| chan::bounded(0));
    let waiting = parked(async {
        select! { got = a.recv() => got, got = b.recv() => got }
    });
    a_tx.try_send(1).unwrap();
    drop(waiting);
    assert_eq!(a.try_recv(), Ok(1));
}

#[test]
fn a_close_wakes_a_select_and_returns_its_message() {
    let ((tx, rx), (_open, never)) = (chan::bounded(0), chan::bounded::<()>(0));
    let waiting = parked(async {
        select! { sent = tx.send(1) => sent, _ = never.recv() => Ok(()) }
    });
    rx.close();
    assert_eq!(waiting.finish(), Err(SendError(1)));
}

#[test]
fn default_is_chosen_only_when_nothing_is_ready_and_leaves_no_waiter() {
    let [(a_tx, a), (b_tx, b)] = [(); 2].map(|()| chan::bounded(0));
    let poll = || {
        at_once(async {
            select! { got = a.recv() => got, got = b.recv() => got, default => Some(0) }
        })
    };
    assert_eq!(poll(), Some(0));
    assert_eq!(a_tx.try_send(1), Err(TrySendError::Full(1)));
    let _send = parked(b_tx.send(2));
    assert_eq!(poll(), Some(2));
}

#[test]
fn a_false_guard_or_an_empty_slot_leaves_an_arm_out() {
    let (tx, rx) = chan::unbounded::<u32>();
    let (none, mut empty) = (None::<u32>, None);
    select_wait! {
        _ = tx.send(none.unwrap()), if none.is_some() => unreachable!(),
        _ = tx.send_from(&mut empty) => unreachable!(),
        timeout(Duration::ZERO), if none.is_some() => unreachable!(),
        default => assert!(rx.is_empty()),
    }
}

#[test]
fn a_timeout_ends_the_wait_and_the_unsent_message_is_kept() {
    on(1, async {
        let (tx, _rx) = chan::bounded(0);
        let (mut slot, start) = (Some(vec![1]), Instant::now());
        select! {
            _ = tx.send_from(&mut slot) => unreachable!(),
            timeout(Duration::from_millis(5)) => assert_eq!(slot, Some(vec![1])),
        }
        assert!(start.elapsed() >= Duration::from_millis(5));
    });
}

#[test]
fn a_loop_over_default_lets_the_sender_run_on_one_p() {
    on(1, async {
        let (tx, rx) = chan::bounded(0);
        go(async move { tx.send(1).await });
        let got = loop {
            select! {
                got = rx.recv() => break got,
                default => continue,
            }
        };
        assert_eq!(got, Some(1));
    });
}
