//! Whatever is runnable gets its turn, wherever it is queued. No P is taken here, so these hold by
//! the order of the queues alone.

use crate::{Count, MILLISECOND, until, with_ps};
use gmp_runtime::sync::Mutex;
use gmp_runtime::time::{sleep, timeout};
use gmp_runtime::{Handle, Wait, blocking, go, gosched, select};
use std::time::{Duration, Instant};

/// Keeps `runnext` full until `stop` is counted: each child hands the P back to its parent.
async fn monopolise_runnext(stop: Count) {
    while stop.get() == 0 {
        go(async {}).await.unwrap();
    }
}

/// Keeps the ring from running empty until `stop` is counted.
async fn keep_yielding(stop: Count) {
    while stop.get() == 0 {
        gosched().await;
    }
}

async fn spend_every_slice() {
    loop {
        sleep(Duration::ZERO).await;
    }
}

#[test]
fn the_newest_goroutine_runs_next_and_the_rest_in_order() {
    // sysmon's look may come in between, and give the ring a turn.
    testkit::eventually("a run is undisturbed", || {
        let order = with_ps(1).preempt(false).run(async {
            let turns = Count::default();
            let start = |_| {
                let turns = turns.clone();
                go(async move { turns.add() })
            };
            let mut order = Vec::new();
            for handle in [(); 4].map(start) {
                order.push(handle.await.unwrap());
            }
            order
        });
        (order == [1, 2, 3, 0]).then_some(())
    });
}

#[test]
fn goroutines_that_yield_take_turns() {
    // The second number does not fit in a ring.
    for goroutines in [10, 1_000] {
        let (turns, stop) = (Count::default(), Count::default());
        let shares = with_ps(1).preempt(false).run(async {
            let start = |_| {
                let (turns, stop) = (turns.clone(), stop.clone());
                go(async move {
                    let mut own = 0;
                    while stop.get() == 0 {
                        own += 1;
                        if turns.add() == 200 * goroutines {
                            stop.add();
                        }
                        gosched().await;
                    }
                    own
                })
            };
            let mut shares = Vec::new();
            for handle in (0..goroutines).map(start).collect::<Vec<_>>() {
                shares.push(handle.await.unwrap());
            }
            shares
        });
        let (least, most) = (shares.iter().min().unwrap(), shares.iter().max().unwrap());
        assert!(*least >= 150 && *most <= 250, "from {least} to {most}");
    }
}

#[test]
fn a_pair_in_runnext_starves_neither_the_ring_nor_the_global_queue_nor_timers() {
    with_ps(1).preempt(false).run(async {
        let stop = Count::default();
        let pair = go(monopolise_runnext(stop.clone()));
        gosched().await;
        Handle::current().go(async {}).await.unwrap();
        sleep(MILLISECOND).await;
        stop.add();
        pair.await.unwrap();
    });
}

#[test]
fn a_chain_of_spawns_does_not_starve_the_ring() {
    fn link(stop: Count) {
        if stop.get() == 0 {
            go(async { link(stop) });
        }
    }
    with_ps(1).preempt(false).run(async {
        let stop = Count::default();
        link(stop.clone());
        gosched().await;
        stop.add();
    });
}

#[test]
fn a_ring_that_never_empties_starves_neither_the_global_queue_nor_a_returning_call() {
    with_ps(1).preempt(false).run(async {
        let stop = Count::default();
        for _ in 0..200 {
            go(keep_yielding(stop.clone()));
        }
        for _ in 0..10 {
            Handle::current().go(async {}).await.unwrap();
            blocking(|| std::thread::sleep(MILLISECOND));
        }
        stop.add();
    });
}

#[test]
fn a_ring_that_never_empties_does_not_starve_the_backlog() {
    for yielders in [10, 200, 256, 1_000] {
        with_ps(1).preempt(false).run(async {
            let stop = Count::default();
            (0..yielders).for_each(|_| drop(go(keep_yielding(stop.clone()))));
            // Each time that it is made to yield, it joins the backlog.
            let (mut greedy, mut turns) = (Box::pin(spend_every_slice()), 0);
            std::future::poll_fn(|cx| {
                turns += 1;
                match turns {
                    ..10 => greedy.as_mut().poll(cx),
                    _ => std::task::Poll::Ready(()),
                }
            })
            .await;
            stop.add();
        });
    }
}

#[test]
fn a_global_queue_that_never_empties_does_not_starve_the_ring() {
    fn link(stop: Count) {
        if stop.get() == 0 {
            Handle::current().go(async { link(stop) });
        }
    }
    with_ps(1).preempt(false).run(async {
        let stop = Count::default();
        (0..500).for_each(|_| link(stop.clone()));
        for _ in 0..100 {
            go(gosched()).await.unwrap();
        }
        stop.add();
    });
}

#[test]
fn timers_that_are_always_due_do_not_starve_the_global_queue() {
    with_ps(1).preempt(false).run(async {
        for _ in 0..1_000 {
            go(async {
                loop {
                    sleep(Duration::from_nanos(100)).await;
                }
            });
        }
        let runtime = Handle::current();
        (0..10).for_each(|_| runtime.go(async {}).wait().unwrap());
    });
}

#[test]
fn a_wait_that_is_always_ready_yields() {
    with_ps(1).preempt(false).run(async {
        let stop = Count::default();
        let seen = stop.clone();
        let greedy = go(async move {
            while seen.get() == 0 {
                sleep(Duration::ZERO).await;
            }
        });
        sleep(MILLISECOND).await;
        stop.add();
        until("it ends", || greedy.is_finished()).await;
    });
}

#[test]
fn a_spent_slice_does_not_make_a_ready_future_lose_to_its_timeout() {
    with_ps(1).preempt(false).run(async {
        let lock = Mutex::new(());
        // Each round ends when the loop has been made to yield.
        for _ in 0..5 {
            let other = go(async {});
            while !other.is_finished() {
                assert!(timeout(Duration::ZERO, lock.lock()).await.is_ok());
            }
        }
    });
}

#[test]
fn a_timeout_ends_a_future_that_spends_every_slice() {
    with_ps(1).preempt(false).run(async {
        for limit in [Duration::ZERO, MILLISECOND] {
            assert!(timeout(limit, spend_every_slice()).await.is_err());
        }
    });
}

#[test]
fn a_spent_slice_does_not_make_a_ready_arm_lose_to_default() {
    with_ps(1).preempt(false).run(async {
        let (lock, start) = (Mutex::new(()), Instant::now());
        // The slice ends while the arm is polled, before its wait.
        let slow = async {
            while start.elapsed() < 100 * MILLISECOND {}
            lock.lock().await
        };
        select! {
            _ = slow => {}
            default => panic!("the lock was free"),
        }
        select! {
            _ = spend_every_slice() => unreachable!(),
            default => {}
        }
    });
}
