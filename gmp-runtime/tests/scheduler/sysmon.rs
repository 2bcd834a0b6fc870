//! When a P is taken from its thread, and when it is not.

use crate::{Count, HOUR, MILLISECOND, until, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Handle, current_p, go, gosched};
use std::time::Instant;

/// A way to keep the thread until a condition holds.
type Hog = fn(&dyn Fn() -> bool);

const HOGS: [Hog; 2] = [
    |done| while !done() {},
    |done| {
        while !done() {
            std::thread::sleep(5 * MILLISECOND);
        }
    },
];

fn hog_for_many_slices(hog: Hog) {
    let start = Instant::now();
    hog(&|| start.elapsed() > 60 * MILLISECOND);
}

#[test]
fn a_p_is_taken_for_a_goroutine_in_its_queue_or_the_global_one() {
    for hog in HOGS {
        for global in [false, true] {
            with_ps(1).run(async {
                let ran = Count::default();
                let counter = ran.clone();
                let work = async move { counter.add() };
                match global {
                    true => Handle::current().go(work),
                    false => go(work),
                };
                hog(&|| ran.get() == 1);
                assert_eq!(current_p(), None);
                gosched().await;
                assert!(current_p().is_some());
            });
        }
    }
}

#[test]
fn a_p_is_taken_for_a_timer() {
    for (hog, ps) in HOGS
        .into_iter()
        .zip([1, 2])
        .chain(HOGS.into_iter().zip([2, 1]))
    {
        with_ps(ps).run(async {
            let (started, stop) = (Count::default(), Count::default());
            for _ in 0..2 * ps {
                let (started, stop) = (started.clone(), stop.clone());
                go(async move {
                    started.add();
                    hog(&|| stop.get() == 1);
                });
            }
            until("all have started", || started.get() == 2 * ps).await;
            sleep(MILLISECOND).await;
            stop.add();
        });
    }
}

#[test]
fn a_p_is_left_alone_while_nothing_waits() {
    for hog in HOGS {
        with_ps(1).run(async {
            let asleep = Count::default();
            let counter = asleep.clone();
            go(async move {
                counter.add();
                sleep(HOUR).await;
            });
            until("it sleeps", || asleep.get() == 1).await;
            hog_for_many_slices(hog);
            assert!(current_p().is_some());
        });
    }
}

#[test]
fn a_p_is_left_alone_while_another_is_idle() {
    for hog in HOGS {
        with_ps(3).run(async {
            let ran = Count::default();
            let counter = ran.clone();
            go(async move { counter.add() });
            hog(&|| ran.get() == 1);
            assert!(current_p().is_some());
        });
    }
}

#[test]
fn no_p_is_taken_with_preemption_off() {
    for hog in HOGS {
        with_ps(1).preempt(false).run(async {
            let waiting = go(async {});
            hog_for_many_slices(hog);
            assert!(current_p().is_some() && !waiting.is_finished());
        });
    }
}

#[test]
fn a_thousand_loops_stay_under_the_cap_and_all_end() {
    const CAP: usize = 3;
    let (started, stop) = (Count::default(), Count::default());
    // No goroutine can run once the cap is reached, so a thread is the judge.
    let at_once = std::thread::scope(|scope| {
        let judge = scope.spawn(|| {
            testkit::eventually("the cap is reached", || (started.get() > CAP).then_some(()));
            std::thread::sleep(300 * MILLISECOND);
            let at_once = started.get();
            stop.add();
            at_once
        });
        with_ps(1).max_detached(CAP).run(async {
            let start = |_| {
                let (started, stop) = (started.clone(), stop.clone());
                go(async move {
                    started.add();
                    stop.spin_until(1);
                })
            };
            for handle in (0..1_000).map(start).collect::<Vec<_>>() {
                handle.await.unwrap();
            }
        });
        judge.join().unwrap()
    });
    // A loop that waits for a page at the moment when sysmon looks counts as blocked.
    assert!(at_once <= 2 * CAP, "{at_once} ran at once");
    assert_eq!(started.get(), 1_000);
}

#[test]
fn blocked_threads_do_not_count_against_the_cap() {
    const CALLS: usize = 20;
    let barrier = std::sync::Arc::new(std::sync::Barrier::new(CALLS));
    with_ps(1).max_detached(1).run(async {
        let start = |_| {
            let barrier = barrier.clone();
            go(async move { barrier.wait().is_leader() })
        };
        for handle in [(); CALLS].map(start) {
            handle.await.unwrap();
        }
    });
}

#[test]
fn a_goroutine_without_its_p_can_spawn_sleep_and_join() {
    with_ps(1).run(async {
        go(async {});
        while current_p().is_some() {}
        let children = [1, 2, 3].map(|n| go(async move { n }));
        sleep(MILLISECOND).await;
        for (child, n) in children.into_iter().zip(1..) {
            assert_eq!(child.await.unwrap(), n);
        }
    });
}
