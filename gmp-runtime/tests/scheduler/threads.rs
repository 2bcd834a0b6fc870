//! Goroutines that keep a thread: blocking calls, the limit on threads, and locking.

use crate::stackful::stackful;
use crate::{Count, HOUR, MILLISECOND, tid, until, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Wait, blocking, current_p, go, gosched, lock_os_thread, unlock_os_thread};
use std::collections::HashSet;
use std::path::Path;

impl Count {
    /// Blocks the thread until the count is `target`.
    fn block_until(&self, target: usize) {
        while self.get() < target {
            std::thread::sleep(MILLISECOND);
        }
    }
}

fn is_alive(tid: &i32) -> bool {
    Path::new(&format!("/proc/self/task/{tid}")).exists()
}

/// Starts a goroutine that keeps a P until `released`, and returns that P.
fn occupy_a_p(released: &Count) -> Option<usize> {
    let ((tx, rx), released) = (std::sync::mpsc::channel(), released.clone());
    go(async move {
        tx.send(current_p()).unwrap();
        released.block_until(1);
    });
    rx.recv().unwrap()
}

#[test]
fn a_blocking_call_hands_its_p_to_other_goroutines() {
    with_ps(1).preempt(false).run(async {
        let (ours, ran) = (current_p(), Count::default());
        let counted = ran.clone();
        let other = go(async move { (counted.add(), current_p()).1 });
        blocking(|| {
            assert_eq!(current_p(), None);
            ran.block_until(1);
        });
        assert_eq!(other.await.unwrap(), ours);
    });
}

#[test]
fn a_blocking_call_returns_to_its_old_p_though_another_went_idle_later() {
    with_ps(2).preempt(false).run(async {
        let released = Count::default();
        let (ours, theirs) = (current_p(), occupy_a_p(&released));
        assert_ne!(ours, theirs);
        blocking(|| {
            released.add();
            crate::status::await_idle([ours, theirs]);
        });
        assert_eq!(current_p(), ours);
    });
}

#[test]
fn a_blocking_call_returns_to_an_idle_p_if_its_old_one_is_taken() {
    with_ps(2).preempt(false).run(async {
        let (first, second) = (Count::default(), Count::default());
        let (ours, other) = (current_p(), occupy_a_p(&first));
        blocking(|| {
            assert_eq!(occupy_a_p(&second), ours);
            first.add();
            crate::status::await_idle([other]);
        });
        assert_eq!(current_p(), other);
        second.add();
    });
}

#[test]
fn a_blocking_call_waits_in_the_global_queue_if_no_p_is_idle() {
    with_ps(1).preempt(false).run(async {
        let (released, ours) = (Count::default(), current_p());
        let release = released.clone();
        blocking(|| {
            occupy_a_p(&released);
            std::thread::spawn(move || {
                crate::status::await_global_queue(ours, 1);
                release.add();
            });
        });
        assert_eq!((released.get(), current_p()), (1, ours));
    });
}

#[test]
fn goroutines_back_from_blocking_calls_get_turns_beside_ones_that_only_yield() {
    with_ps(1).preempt(false).run(async {
        for _ in 0..10 {
            go(async {
                loop {
                    gosched().await;
                }
            });
        }
        let calls = || go(async { (0..20).for_each(|_| blocking(std::thread::yield_now)) });
        for goroutine in [(); 20].map(|()| calls()) {
            goroutine.await.unwrap();
        }
    });
}

#[test]
fn the_thread_limit_holds_back_work_until_a_thread_comes_free() {
    let (entered, released) = (Count::default(), Count::default());
    let threads = std::thread::scope(|scope| {
        scope.spawn(|| {
            entered.block_until(4);
            std::thread::sleep(50 * MILLISECOND);
            let at_once = entered.get();
            released.add();
            assert_eq!(at_once, 4);
        });
        with_ps(2).max_threads(4).run(async {
            let call = |_| {
                let (entered, released) = (entered.clone(), released.clone());
                go(async move { blocking(|| (entered.add(), released.block_until(1), tid()).2) })
            };
            let mut threads = HashSet::new();
            for goroutine in (0..50).map(call).collect::<Vec<_>>() {
                threads.insert(goroutine.await.unwrap());
            }
            threads
        })
    });
    assert_eq!(threads.len(), 4);
}

#[test]
fn timers_and_blocking_calls_work_with_a_single_thread() {
    with_ps(2).max_threads(1).run(async {
        let sleeper = go(sleep(MILLISECOND));
        blocking(|| std::thread::sleep(5 * MILLISECOND));
        sleeper.await.unwrap();
    });
}

#[test]
fn surplus_threads_end_when_idle_and_come_back_when_needed() {
    with_ps(1).idle_timeout(20 * MILLISECOND).run(async {
        for _ in 0..2 {
            let entered = Count::default();
            let call = |_| {
                let entered = entered.clone();
                go(async move { blocking(|| (entered.add(), entered.block_until(30), tid()).2) })
            };
            let mut threads = Vec::new();
            for goroutine in (0..30).map(call).collect::<Vec<_>>() {
                threads.push(goroutine.await.unwrap());
            }
            let left = || threads.iter().filter(|tid| is_alive(tid)).count();
            until("the surplus has ended", || left() <= 3).await;
        }
    });
}

#[test]
fn a_locked_goroutine_has_its_thread_to_itself() {
    async fn alone_on_its_thread() {
        lock_os_thread();
        lock_os_thread();
        unlock_os_thread();
        let ours = tid();
        for _ in 0..30 {
            assert_ne!(go(async { tid() }).await.unwrap(), ours);
            gosched().await;
            sleep(MILLISECOND / 10).await;
            blocking(std::thread::yield_now);
            assert_eq!(tid(), ours);
        }
        unlock_os_thread();
    }
    for ps in [1, 4] {
        with_ps(ps).run(async {
            let pair = |_| {
                [
                    go(alone_on_its_thread()),
                    stackful(|| alone_on_its_thread().wait()),
                ]
            };
            for goroutine in (0..4).flat_map(pair).collect::<Vec<_>>() {
                goroutine.await.unwrap();
            }
        });
    }
}

#[test]
fn an_unlocked_thread_serves_others_again_and_one_left_locked_ends() {
    with_ps(1).preempt(false).run(async {
        unlock_os_thread();
        lock_os_thread();
        let ours = tid();
        gosched().await;
        unlock_os_thread();
        assert_eq!(go(async { tid() }).await.unwrap(), ours);

        let left_locked = go(async { (lock_os_thread(), tid()).1 }).await.unwrap();
        until("its thread has ended", || !is_alive(&left_locked)).await;
    });
}

#[test]
fn a_locked_goroutine_that_computes_loses_its_p_and_keeps_its_thread() {
    with_ps(1).run(async {
        lock_os_thread();
        let (ours, ran) = (tid(), Count::default());
        let counted = ran.clone();
        go(async move { counted.add() });
        ran.spin_until(1);
        gosched().await;
        assert_eq!(tid(), ours);
    });
}

#[test]
fn shutdown_drops_a_locked_goroutine_on_its_own_thread() {
    struct SameThread(i32, Count);
    impl Drop for SameThread {
        fn drop(&mut self) {
            if tid() == self.0 {
                self.1.add();
            }
        }
    }
    let (parked, right) = (Count::default(), Count::default());
    with_ps(1).run(async {
        let body = || {
            let (parked, right) = (parked.clone(), right.clone());
            async move {
                lock_os_thread();
                let _same = SameThread(tid(), right);
                parked.add();
                sleep(HOUR).await;
            }
        };
        let second = body();
        go(body());
        stackful(|| second.wait());
        until("both are parked", || parked.get() == 2).await;
    });
    testkit::eventually("both are dropped", || (right.get() == 2).then_some(()));
}

#[test]
fn shutdown_does_not_wait_for_a_blocking_call_whose_goroutine_is_dropped_afterwards() {
    let (entered, released, dropped) = (Count::default(), Count::default(), Count::default());
    with_ps(1).run(async {
        let (counted, released, guard) = (entered.clone(), released.clone(), dropped.on_drop());
        stackful(move || {
            let _guard = guard;
            blocking(|| (counted.add(), released.block_until(1)));
            sleep(HOUR).wait();
        });
        until("it is in the call", || entered.get() == 1).await;
    });
    assert_eq!(dropped.get(), 0);
    released.add();
    testkit::eventually("it is dropped", || (dropped.get() == 1).then_some(()));
}

#[test]
fn a_locked_goroutine_can_be_picked_up_before_its_thread_has_given_up_its_p() {
    with_ps(16).run(async {
        let restless = |_| {
            go(async {
                lock_os_thread();
                for _ in 0..2000 {
                    go(async {}).await.unwrap();
                    gosched().await;
                }
                unlock_os_thread();
            })
        };
        for goroutine in Vec::from_iter((0..8).map(restless)) {
            goroutine.await.unwrap();
        }
    });
}
