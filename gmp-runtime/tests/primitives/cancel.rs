//! What cancellation promises.

use crate::on;
use crate::stepped::{at_once, parked};
use gmp_runtime::sync::{CancelToken, Cancelled};
use gmp_runtime::{chan, select};
use std::time::{Duration, Instant};

#[test]
fn cancellation_goes_down_the_tree_and_not_up() {
    let root = CancelToken::new();
    let (child, sibling) = (root.child(), root.child());
    // The token between them is dropped at once.
    let descendant = child.child().child();
    let waiter = parked(descendant.cancelled());
    drop(child.cancel_on_drop());
    assert_eq!(waiter.finish(), Cancelled::Requested);
    assert_eq!(child.child().check(), Err(Cancelled::Requested));
    assert_eq!((root.check(), sibling.check()), (Ok(()), Ok(())));
}

#[test]
fn a_child_born_during_a_cancellation_is_cancelled() {
    for _ in 0..200 {
        let root = CancelToken::new();
        let children: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| root.cancel());
            (0..500).map(|_| root.child()).collect()
        });
        assert!(children.iter().all(|child| child.check().is_err()));
    }
}

#[test]
fn the_earliest_deadline_holds_and_the_first_cause_stays() {
    on(1, async {
        let deadline = Instant::now() + Duration::from_millis(5);
        let parent = CancelToken::new().with_deadline(deadline);
        let child = parent
            .with_timeout(Duration::MAX)
            .with_timeout(Duration::from_secs(3600));
        assert_eq!(child.deadline(), Some(deadline));
        let (_open, never) = chan::bounded::<()>(0);
        select! {
            _ = never.recv() => unreachable!(),
            cause = child.cancelled() => assert_eq!(cause, Cancelled::DeadlineExceeded),
        }
        assert!(Instant::now() >= deadline);
        parent.cancel();
        assert_eq!(parent.check(), Err(Cancelled::DeadlineExceeded));
    });
}

#[test]
fn run_gives_the_output_or_drops_the_work() {
    let token = CancelToken::new();
    assert_eq!(at_once(token.run(async { 1 })), Ok(1));
    let (tx, rx) = chan::bounded(0);
    let work = parked(token.run(rx.recv()));
    token.cancel();
    tx.try_send(1).unwrap();
    assert_eq!(work.finish(), Err(Cancelled::Requested));
    assert_eq!(rx.try_recv(), Ok(1));
}

#[test]
fn a_long_chain_is_cancelled_and_freed_without_recursion() {
    let root = CancelToken::new();
    let leaf = (0..200_000).fold(root.clone(), |token, _| token.child());
    root.cancel();
    assert!(leaf.check().is_err());
}
