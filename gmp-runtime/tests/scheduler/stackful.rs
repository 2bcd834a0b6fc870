//! Goroutines with a stack of their own.

use crate::{Count, HOUR, MILLISECOND, until, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{JoinHandle, Wait, go_stackful, gosched};
use std::hint::black_box;
use std::panic::catch_unwind;

/// Starts a stackful goroutine.
#[track_caller]
pub fn stackful<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    // SAFETY: no test holds what belongs to a thread across a wait.
    unsafe { go_stackful(body) }
}

/// Calls `bottom` under `depth` frames of 1 KiB, and checks each frame on the way back.
pub fn descend(depth: usize, bottom: &dyn Fn()) {
    let frame = [depth as u8; 1024];
    black_box(&frame);
    match depth {
        0 => bottom(),
        _ => descend(depth - 1, bottom),
    }
    assert!(black_box(&frame).iter().all(|&byte| byte == depth as u8));
}

#[test]
fn frames_survive_waits_and_changes_of_thread() {
    with_ps(4).run(async {
        let waits = || {
            for _ in 0..20 {
                gosched().wait();
                sleep(MILLISECOND / 10).wait();
            }
        };
        let start = |n| stackful(move || (descend(n % 60, &waits), n).1);
        for (n, goroutine) in (0..500)
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .enumerate()
        {
            assert_eq!(goroutine.await.unwrap(), n);
        }
    });
}

#[test]
fn a_large_body_and_a_large_result_arrive_whole() {
    let large = [7u8; 5000];
    let result = with_ps(1).run(async { stackful(move || (gosched().wait(), large).1).await });
    assert_eq!(result.unwrap(), large);
}

#[test]
fn a_panic_reaches_the_joiner_and_the_thread_goes_on() {
    with_ps(1).run(async {
        let failed = stackful(|| {
            gosched().wait();
            async { panic!("in a poll") }.wait()
        });
        let error = failed.await.unwrap_err();
        assert_eq!(error.to_string(), "the goroutine panicked: in a poll");
        sleep(MILLISECOND).wait();
        assert_eq!(stackful(|| 1).await.unwrap(), 1);
    });
}

#[test]
fn shutdown_drops_parked_frames_and_bodies_that_never_ran() {
    let (parked, dropped) = (Count::default(), Count::default());
    let mut goroutines = Vec::new();
    with_ps(1).preempt(false).run(async {
        for n in 0..200 {
            if n == 100 {
                until("100 are parked", || parked.get() == 100).await;
            }
            let (parked, guard) = (parked.clone(), dropped.on_drop());
            goroutines.push(stackful(move || {
                let _guard = guard;
                parked.add();
                sleep(HOUR).wait();
            }));
        }
    });
    for goroutine in goroutines {
        assert!(!goroutine.wait().unwrap_err().is_panic());
    }
    assert_eq!(dropped.get(), 200);
}

#[test]
fn a_goroutine_that_catches_every_unwinding_does_not_hold_up_shutdown() {
    let rounds = Count::default();
    with_ps(1).run(async {
        let counted = rounds.clone();
        stackful(move || {
            loop {
                counted.add();
                catch_unwind(|| sleep(HOUR).wait()).ok();
            }
        });
        until("it waits", || rounds.get() == 1).await;
    });
    testkit::eventually("it has caught the shutdown", || {
        (rounds.get() == 2).then_some(())
    });
}

#[test]
fn locals_last_as_long_as_a_stack_that_is_leaked() {
    gmp_runtime::goroutine_local! {
        static KEPT: std::cell::Cell<Option<Box<dyn Send>>> = Default::default();
    }
    let (waits, dropped) = (Count::default(), Count::default());
    let [goroutine] = with_ps(1).run(async {
        let (counted, guard) = (waits.clone(), dropped.on_drop());
        let goroutine = stackful(move || {
            // A scoped thread could be using this borrow.
            KEPT.with(|kept| {
                kept.set(Some(Box::new(guard)));
                loop {
                    counted.add();
                    catch_unwind(|| sleep(HOUR).wait()).ok();
                }
            })
        });
        until("it waits", || waits.get() == 1).await;
        [goroutine]
    });
    assert!(!goroutine.wait().unwrap_err().is_panic());
    assert_eq!(dropped.get(), 0);
}
