//! What a channel promises, one state at a time.

use crate::stepped::{at_once, parked};
use gmp_runtime::chan::{self, SendError, TryRecvError, TrySendError};
use std::rc::Rc;

#[test]
fn a_send_waits_exactly_when_the_buffer_is_full() {
    for capacity in [0, 1, 2, 15, 16, 17, 200] {
        let (tx, rx) = chan::bounded(capacity);
        (0..capacity).for_each(|n| at_once(tx.send(n)).unwrap());
        assert_eq!((rx.len(), rx.capacity()), (capacity, Some(capacity)));
        assert_eq!(tx.try_send(0), Err(TrySendError::Full(0)));
        let last = parked(tx.send(capacity));
        assert_eq!(rx.try_recv(), Ok(0));
        assert_eq!(last.finish(), Ok(()));
        (1..=capacity).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
    }
}

#[test]
fn an_unbounded_send_never_waits() {
    let (tx, rx) = chan::unbounded();
    (0..100_000).for_each(|n| at_once(tx.send(n)).unwrap());
    assert!((0..100_000).eq(std::iter::from_fn(|| rx.try_recv().ok())));
    assert_eq!(tx.capacity(), None);
}

#[test]
fn a_huge_capacity_allocates_nothing_ahead() {
    let (tx, rx) = chan::bounded(usize::MAX / 2);
    tx.try_send([1u8; 1024]).unwrap();
    assert_eq!(rx.try_recv(), Ok([1; 1024]));
}

#[test]
fn waiters_are_served_in_the_order_that_they_came() {
    let (tx, rx) = chan::bounded(0);
    let receives = [(); 3].map(|()| parked(rx.recv()));
    (0..3).for_each(|n| tx.try_send(n).unwrap());
    assert_eq!(
        receives.map(|receive| receive.finish()),
        [Some(0), Some(1), Some(2)]
    );
    let _sends = [3, 4, 5].map(|n| parked(tx.send(n)));
    assert_eq!([(); 3].map(|()| rx.try_recv()), [Ok(3), Ok(4), Ok(5)]);
}

#[test]
fn waiting_senders_deliver_in_order_whichever_is_polled_first() {
    for capacity in [0, 1, 3] {
        let (tx, rx) = chan::bounded(capacity);
        (0..capacity).for_each(|n| tx.try_send(n).unwrap());
        let mut sends: Vec<_> = (capacity..capacity + 3)
            .map(|n| parked(tx.send(n)))
            .collect();
        (0..capacity).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
        let receives = [(); 3].map(|()| parked(rx.recv()));
        for (n, receive) in (capacity..).zip(receives) {
            assert!(sends[1..].iter_mut().all(|send| send.poll().is_pending()));
            assert_eq!(sends.remove(0).finish(), Ok(()));
            assert_eq!(receive.finish(), Some(n));
        }
    }
}

#[test]
fn a_new_sender_takes_only_room_that_no_waiting_one_needs() {
    let (tx, rx) = chan::bounded(2);
    (0..2).for_each(|n| tx.try_send(n).unwrap());
    let waiting = parked(tx.send(2));
    assert_eq!(rx.try_recv(), Ok(0));
    assert_eq!(tx.try_send(3), Err(TrySendError::Full(3)));
    assert_eq!(rx.try_recv(), Ok(1));
    assert_eq!((tx.try_send(3), waiting.finish()), (Ok(()), Ok(())));
}

#[test]
fn a_receiver_that_never_stays_still_gets_the_message() {
    let (tx, rx) = chan::bounded(0);
    let send = parked(tx.send(1));
    drop(parked(rx.recv()));
    assert_eq!((send.finish(), at_once(rx.recv())), (Ok(()), Some(1)));
}

#[test]
fn a_sender_that_has_the_turn_learns_of_a_close() {
    let (tx, rx) = chan::bounded(0);
    let [first, second] = [1, 2].map(|n| parked(tx.send(n)));
    let receive = parked(rx.recv());
    rx.close();
    assert_eq!(
        [first.finish(), second.finish()],
        [1, 2].map(|n| Err(SendError(n)))
    );
    assert_eq!(receive.finish(), None);
}

#[test]
fn polling_again_keeps_the_place_and_takes_the_new_waker() {
    let (tx, rx) = chan::bounded(0);
    let (mut first, _second) = (parked(rx.recv()), parked(rx.recv()));
    assert!(first.poll().is_pending());
    tx.try_send(1).unwrap();
    assert_eq!(first.finish(), Some(1));
}

#[test]
fn closing_fails_the_senders_and_lets_the_buffer_drain() {
    let (tx, rx) = chan::bounded(1);
    tx.try_send(1).unwrap();
    let waiting = parked(tx.send(2));
    assert!(tx.close() && !rx.close() && rx.is_closed());
    assert_eq!(at_once(tx.send(3)), Err(SendError(3)));
    assert_eq!([at_once(rx.recv()), at_once(rx.recv())], [Some(1), None]);
    assert_eq!(waiting.finish(), Err(SendError(2)));
    assert_eq!(rx.try_recv(), Err(TryRecvError::Closed));
}

#[test]
fn the_last_sender_to_go_wakes_every_receiver() {
    let (tx, rx) = chan::bounded::<()>(0);
    let receives: Vec<_> = (0..100).map(|_| parked(rx.recv())).collect();
    drop(tx.clone());
    assert!(!receives[0].is_woken());
    drop(tx);
    assert!(
        receives
            .into_iter()
            .all(|receive| receive.finish().is_none())
    );
}

#[test]
fn the_last_receiver_to_go_releases_whoever_awaits_a_reply() {
    let (requests, server) = chan::bounded(1);
    let (reply_tx, reply) = chan::bounded::<()>(1);
    requests.try_send(reply_tx).unwrap();
    let client = parked(reply.recv());
    drop(server);
    assert_eq!(client.finish(), None);
    assert!(requests.is_closed());
}

#[test]
fn a_message_handed_to_a_dropped_receive_returns_to_the_front() {
    for capacity in [0, 1, 4] {
        let (tx, rx) = chan::bounded(capacity);
        let dropped = parked(rx.recv());
        (0..=capacity).for_each(|n| tx.try_send(n).unwrap());
        let last = parked(tx.send(capacity + 1));
        drop(dropped);
        assert_eq!(rx.try_recv(), Ok(0));
        assert!(!last.is_woken(), "the buffer is still full");
        (1..=capacity).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
        let receive = parked(rx.recv());
        assert_eq!(
            (last.finish(), receive.finish()),
            (Ok(()), Some(capacity + 1))
        );
    }
}

#[test]
fn a_returned_message_goes_to_a_receiver_that_waits_and_survives_a_close() {
    let (tx, rx) = chan::bounded(0);
    let [first, second, third] = [(); 3].map(|()| parked(rx.recv()));
    tx.try_send(1).unwrap();
    drop(first);
    assert!(second.is_woken());
    drop(tx);
    drop(second);
    assert_eq!(third.finish(), Some(1));
}

#[test]
fn a_dropped_send_delivers_at_most_once() {
    let (tx, rx) = chan::bounded(0);
    let mut slot = Some(1);
    drop(parked(tx.send_from(&mut slot)));
    assert_eq!((slot, rx.try_recv()), (Some(1), Err(TryRecvError::Empty)));

    let taken = parked(tx.send_from(&mut slot));
    assert_eq!(rx.try_recv(), Ok(1));
    drop(taken);
    assert_eq!((slot, rx.try_recv()), (None, Err(TryRecvError::Empty)));
}

#[test]
fn every_message_is_dropped_once() {
    let message = Rc::new(());
    let (tx, rx) = chan::bounded(1);
    let handed = parked(rx.recv());
    (0..2).for_each(|_| tx.try_send(message.clone()).unwrap());
    let unsent = parked(tx.send(message.clone()));
    assert_eq!(Rc::strong_count(&message), 4);
    drop((handed, unsent));
    drop((tx, rx));
    assert_eq!(Rc::strong_count(&message), 1);
}

#[test]
fn a_message_may_use_its_channel_as_it_is_dropped() {
    struct Loop(#[expect(dead_code)] chan::Sender<Loop>);
    let (tx, rx) = chan::bounded(1);
    assert!(tx.try_send(Loop(tx.clone())).is_ok());
    drop(parked(tx.send(Loop(tx.clone()))));
    drop(tx);
    assert!(!rx.is_closed());
}

#[test]
fn a_forgotten_operation_leaves_the_channel_usable() {
    let (tx, rx) = chan::bounded(0);
    std::mem::forget(parked(tx.send(1)));
    assert_eq!(rx.try_recv(), Ok(1));
    std::mem::forget(parked(rx.recv()));
    let next = parked(rx.recv());
    (2..4).for_each(|n| tx.try_send(n).unwrap());
    assert_eq!(next.finish(), Some(3));
    std::mem::forget(parked(rx.recv()));
}
