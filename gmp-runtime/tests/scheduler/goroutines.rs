//! Starting, joining, panics and shutdown.

use crate::{Count, HOUR, MILLISECOND, until, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Handle, StartError, Wait, blocking, go, gosched, num_goroutine};
use std::future::{pending, poll_fn};
use std::task::Poll;

#[test]
fn every_goroutine_runs_once_and_its_result_reaches_the_joiner() {
    for ps in [1, 2, 7] {
        let sum = with_ps(ps).run(async {
            let start = |n: u64| {
                go(async move {
                    gosched().await;
                    n
                })
            };
            let mut sum = 0;
            for handle in (0..20_000).map(start).collect::<Vec<_>>() {
                sum += handle.await.unwrap();
            }
            assert_eq!(num_goroutine(), 1);
            sum
        });
        assert_eq!(sum, 20_000 * 19_999 / 2);
    }
}

#[test]
fn futures_and_results_of_any_size_and_alignment_survive() {
    #[repr(align(256))]
    struct Aligned(u8);
    with_ps(2).run(async {
        let (large, aligned) = ([7u8; 10_000], Aligned(9));
        let large = go(async move { large });
        let aligned = go(async move {
            gosched().await;
            assert!((&raw const aligned).is_aligned());
            aligned
        });
        assert_eq!(large.await.unwrap(), [7; 10_000]);
        assert_eq!(aligned.await.unwrap().0, 9);
    });
}

#[test]
fn a_panic_ends_its_goroutine_alone() {
    with_ps(1).run(async {
        let error = go(async { panic!("no {}", 7) }).await.unwrap_err();
        assert_eq!(error.to_string(), "the goroutine panicked: no 7");
        assert_eq!(go(async { 1 }).await.unwrap(), 1);
    });
}

#[test]
#[should_panic(expected = "from main")]
fn a_panic_of_the_first_goroutine_comes_out_of_run() {
    with_ps(1).run(async { panic!("from main") })
}

#[test]
fn a_result_is_dropped_once_whenever_its_handle_goes() {
    let dropped = Count::default();
    with_ps(3).run(async {
        for n in 0..3_000 {
            let guard = dropped.on_drop();
            let handle = go(async move { guard });
            for _ in 0..n % 3 {
                gosched().await;
            }
            drop(handle);
        }
        until("all have ended", || num_goroutine() == 1).await;
    });
    assert_eq!(dropped.get(), 3_000);
}

#[test]
fn a_stale_waker_does_not_reach_the_next_goroutine_in_its_g() {
    with_ps(1).preempt(false).run(async {
        let stale = go(poll_fn(|cx| Poll::Ready(cx.waker().clone())));
        let stale = stale.await.unwrap();
        let polls = Count::default();
        let counter = polls.clone();
        go(poll_fn(move |_| {
            counter.add();
            Poll::<()>::Pending
        }));
        gosched().await;
        stale.wake();
        sleep(MILLISECOND).await;
        assert_eq!(polls.get(), 1);
    });
}

#[test]
fn shutdown_drops_parked_sleeping_and_runnable_goroutines() {
    let dropped = Count::default();
    let sleeper = with_ps(2).run(async {
        let start = |n| {
            let guard = dropped.on_drop();
            go(async move {
                let _guard = guard;
                match n % 3 {
                    0 => pending().await,
                    1 => sleep(HOUR).await,
                    _ => loop {
                        gosched().await;
                    },
                }
            })
        };
        let mut handles: Vec<_> = (0..900).map(start).collect();
        sleep(MILLISECOND).await;
        [handles.remove(1)]
    });
    testkit::eventually("all are dropped", || (dropped.get() == 900).then_some(()));
    let [sleeper] = sleeper;
    assert!(!sleeper.wait().unwrap_err().is_panic());
}

#[test]
fn shutdown_leaves_a_loop_to_its_thread_which_drops_it_later() {
    let (stage, dropped) = (Count::default(), Count::default());
    with_ps(2).run(async {
        let (shared, guard) = (stage.clone(), dropped.on_drop());
        go(async move {
            let _guard = guard;
            shared.add();
            shared.spin_until(2);
            pending::<()>().await;
        });
        until("the loop runs", || stage.get() == 1).await;
    });
    assert_eq!(dropped.get(), 0);
    stage.add();
    testkit::eventually("it is dropped", || (dropped.get() == 1).then_some(()));
}

#[test]
fn a_handle_starts_goroutines_until_its_runtime_ends() {
    let runtime = with_ps(1).run(async {
        let runtime = Handle::current();
        let thread = std::thread::spawn(move || runtime.go(async { 5 }).wait());
        assert_eq!(blocking(|| thread.join()).unwrap().unwrap(), 5);
        Handle::current()
    });
    // A later runtime may have the same scheduler.
    with_ps(1).run(async { assert!(runtime.go(async {}).await.is_err()) });
}

#[test]
fn an_impossible_number_of_ps_is_refused() {
    let start = |ps| with_ps(ps).try_run(async {}).unwrap_err();
    assert!(matches!(start(0), StartError::NoPs));
    assert!(matches!(start(usize::MAX), StartError::TooManyPs(_)));
}
