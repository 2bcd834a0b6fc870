//! Work reaches idle Ps, and no wake-up is lost. No P is taken here.

use crate::{Count, MILLISECOND, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Handle, Wait, blocking, current_p, go, gosched};
use std::collections::HashSet;
use std::future::poll_fn;
use std::sync::mpsc;
use std::task::{Poll, Waker};

#[test]
fn as_many_goroutines_as_ps_run_at_once() {
    const PS: usize = 5;
    with_ps(PS).preempt(false).run(async {
        for round in 0..20 {
            // Quick switches first, after which a P is slow to share its queue.
            for _ in 0..round % 2 * 500 {
                gosched().await;
            }
            let arrived = Count::default();
            let meet = |_| {
                let arrived = arrived.clone();
                go(async move {
                    arrived.add();
                    arrived.spin_until(PS);
                    current_p().unwrap()
                })
            };
            let mut ps = HashSet::new();
            for handle in [(); PS].map(meet) {
                ps.insert(handle.await.unwrap());
            }
            assert_eq!(ps.len(), PS);
        }
    });
}

#[test]
fn runnext_is_stolen_from_a_p_that_computes() {
    with_ps(2).preempt(false).run(async {
        let ran = Count::default();
        for round in 1..=50 {
            let counter = ran.clone();
            go(async move { counter.add() });
            ran.spin_until(round);
        }
    });
}

#[test]
fn another_p_runs_the_timers_of_one_that_computes() {
    with_ps(2).preempt(false).run(async {
        for _ in 0..20 {
            let fired = Count::default();
            let mut timer = sleep(MILLISECOND);
            let waker = fired.waker();
            let mut cx = std::task::Context::from_waker(&waker);
            if std::pin::Pin::new(&mut timer).poll(&mut cx).is_pending() {
                fired.spin_until(1);
            }
        }
    });
}

#[test]
fn a_wake_from_a_thread_is_not_lost_whenever_it_comes() {
    for ps in [1, 3] {
        let (wakers, requests) = mpsc::channel::<(Waker, Count)>();
        let thread = std::thread::spawn(move || {
            let mut random = fastrand::Rng::with_seed(1);
            for (waker, woken) in requests {
                // Up to the time that an M takes to go to sleep.
                (0..random.u32(..500)).for_each(|_| std::hint::spin_loop());
                woken.add();
                waker.wake();
            }
        });
        with_ps(ps).preempt(false).run(async move {
            for _ in 0..2_000 {
                let woken = Count::default();
                let mut asked = false;
                poll_fn(|cx| {
                    if !std::mem::replace(&mut asked, true) {
                        wakers.send((cx.waker().clone(), woken.clone())).unwrap();
                    }
                    [Poll::Pending, Poll::Ready(())][woken.get()]
                })
                .await;
            }
        });
        thread.join().unwrap();
    }
}

#[test]
fn runtimes_in_one_process_have_their_own_ps_and_wake_each_other() {
    with_ps(1).run(async {
        let (outer, outer_p) = (Handle::current(), current_p());
        let inner = move |ps| {
            let outer = outer.clone();
            std::thread::spawn(move || {
                with_ps(ps).preempt(false).run(async move {
                    assert_eq!(gmp_runtime::maxprocs(), ps);
                    for n in 0..300 {
                        assert_eq!(outer.go(async move { n }).await.unwrap(), n);
                        assert_ne!(current_p(), outer_p);
                    }
                    assert_eq!(gmp_runtime::num_goroutine(), 1);
                })
            })
        };
        for thread in [1, 2, 3].map(inner) {
            blocking(|| thread.join()).unwrap();
        }
    });
}

#[test]
fn a_runtime_runs_inside_a_goroutine_of_another() {
    let sum = with_ps(1).preempt(false).run(async {
        let outer = Handle::current();
        with_ps(1).run(async move { outer.go(async { 2 }).wait().unwrap() + 1 })
    });
    assert_eq!(sum, 3);
}
