//! `.wait()` in every context. There is one P and sysmon may not take it, so a wait that kept the
//! P would never end.

use crate::stackful::stackful;
use crate::{Count, HOUR, MILLISECOND, tid, until, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Handle, Wait, blocking, current_p, go, gosched};
use std::panic::catch_unwind;

fn with_one_p<T: Send>(main: impl Future<Output = T> + Send) -> T {
    with_ps(1).preempt(false).run(main)
}

/// Waits for a goroutine that needs the P, and returns whether that got this thread.
fn frees_the_thread() -> bool {
    let ours = tid();
    go(async { tid() }).wait().unwrap() == ours
}

/// The same, inside another wait's poll.
fn frees_the_thread_in_a_poll() -> bool {
    async { frees_the_thread() }.wait()
}

#[test]
fn directly_in_a_stackful_goroutine_it_frees_the_thread() {
    assert!(with_one_p(async { stackful(frees_the_thread).await }).unwrap());
}

#[test]
fn in_an_async_goroutine_it_parks_the_thread_and_comes_back_with_a_p() {
    with_one_p(async {
        assert!(!frees_the_thread());
        assert!(!frees_the_thread_in_a_poll());
        sleep(MILLISECOND).wait();
        gosched().wait();
        assert!(current_p().is_some());
    });
}

#[test]
fn in_a_nested_poll_or_a_blocking_call_it_parks_the_thread_and_then_switches_again() {
    let body = || {
        assert!(!frees_the_thread_in_a_poll());
        assert!(frees_the_thread());
        assert!(!blocking(frees_the_thread));
        assert!(frees_the_thread());
        blocking(|| blocking(|| sleep(MILLISECOND).wait()));
        assert!(frees_the_thread());
    };
    with_one_p(async { stackful(body).await }).unwrap();
}

#[test]
fn in_an_unwinding_it_parks_the_thread_and_no_other_goroutine_sees_the_panic() {
    struct Waits(Count);
    impl Drop for Waits {
        fn drop(&mut self) {
            let seen = go(async { std::thread::panicking() }).wait().unwrap();
            if !seen && !frees_the_thread() && std::thread::panicking() {
                self.0.add();
            }
        }
    }
    let right = Count::default();
    let waits = Waits(right.clone());
    let body = move || {
        let fail = move || {
            let _waits = waits;
            panic!("on purpose");
        };
        assert!(catch_unwind(fail).is_err());
        assert!(frees_the_thread());
    };
    with_one_p(async { stackful(body).await }).unwrap();
    assert_eq!(right.get(), 1);
}

#[test]
fn after_a_caught_panic_in_a_poll_or_a_blocking_call_it_switches_again() {
    let body = || {
        assert!(catch_unwind(|| async { panic!("on purpose") }.wait()).is_err());
        assert!(frees_the_thread());
        assert!(catch_unwind(|| blocking(|| panic!("on purpose"))).is_err());
        assert!(frees_the_thread());
    };
    with_one_p(async { stackful(body).await }).unwrap();
}

#[test]
fn on_a_plain_thread_it_works_with_a_runtime_and_without() {
    sleep(MILLISECOND).wait();
    with_one_p(async {
        let runtime = Handle::current();
        let thread = std::thread::spawn(move || runtime.go(async { 7 }).wait());
        assert_eq!(blocking(|| thread.join()).unwrap().unwrap(), 7);
    });
}

#[test]
fn a_stackful_goroutine_can_run_a_runtime_of_its_own() {
    let body = || {
        assert!(with_one_p(async { stackful(frees_the_thread).await }).unwrap());
        assert!(frees_the_thread());
    };
    with_one_p(async { stackful(body).await }).unwrap();
}

#[test]
fn in_a_destructor_at_shutdown_it_comes_back() {
    struct Sleeps(Count);
    impl Drop for Sleeps {
        fn drop(&mut self) {
            sleep(MILLISECOND).wait();
            self.0.add();
        }
    }
    let (parked, dropped) = (Count::default(), Count::default());
    let body = || {
        let (parked, sleeps) = (parked.clone(), Sleeps(dropped.clone()));
        move || {
            parked.add();
            sleeps
        }
    };
    let goroutines = with_one_p(async {
        let (first, second) = (body(), body());
        let goroutines = [
            go(async { drop((first(), sleep(HOUR).await)) }),
            stackful(|| drop((second(), sleep(HOUR).wait()))),
        ];
        until("both are parked", || parked.get() == 2).await;
        goroutines
    });
    assert!(
        goroutines
            .into_iter()
            .all(|goroutine| goroutine.wait().is_err())
    );
    assert_eq!(dropped.get(), 2);
}
