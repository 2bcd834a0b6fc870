//! The memory of goroutines that have ended goes back to the kernel.

use crate::status::live_goroutines;
use crate::subprocess::{in_subprocess, own_status};
use crate::{Count, HOUR, MILLISECOND, until, with_ps};
use gmp_runtime::sync::WaitGroup;
use gmp_runtime::time::{sleep, timeout};
use gmp_runtime::{go, gosched, num_goroutine};
use std::future::poll_fn;
use std::hint::black_box;
use std::task::Poll;

fn resident_kib() -> usize {
    own_status("RssAnon")
}

#[test]
fn a_burst_leaves_only_the_pages_of_its_survivors_which_go_on_working() {
    const COUNT: usize = 400_000;
    const SURVIVORS: usize = 100;
    static GATES: [WaitGroup; 2] = [const { WaitGroup::new() }; _];
    in_subprocess(|| {
        with_ps(2).run(async {
            let before = resident_kib();
            // The second round reuses what the first gave back.
            for _ in 0..2 {
                let parked = Count::default();
                GATES.iter().for_each(|gate| gate.add(1));
                let start = |n: usize| {
                    let (parked, survives) = (parked.clone(), n.is_multiple_of(COUNT / SURVIVORS));
                    let goroutine = go(async move {
                        let heap = black_box(vec![n; 30]);
                        parked.add();
                        let gate = &GATES[usize::from(survives)];
                        timeout(HOUR, gate.wait()).await.unwrap();
                        assert_eq!(heap, [n; 30]);
                    });
                    survives.then_some(goroutine)
                };
                let survivors = Vec::from_iter((0..COUNT).filter_map(start));
                until("all are parked", || parked.get() == COUNT).await;
                assert!(resident_kib() > before + 100_000);
                GATES[0].done();
                let is_back = || resident_kib() < before + 10_000;
                until("the memory has gone back", is_back).await;
                assert_eq!(live_goroutines(), SURVIVORS + 1);
                GATES[1].done();
                for survivor in survivors {
                    survivor.await.unwrap();
                }
            }
        });
    });
}

#[test]
fn memory_goes_back_when_the_runtime_ends() {
    in_subprocess(|| {
        let before = resident_kib();
        with_ps(2).run(async {
            (0..400_000).for_each(|_| drop(go(sleep(HOUR))));
            assert!(resident_kib() > before + 40_000);
        });
        assert!(resident_kib() < before + 10_000);
    });
}

#[test]
fn a_timer_that_outlives_a_burst_still_fires() {
    with_ps(1).run(async {
        let mut burst = Vec::from_iter((0..10_000).map(|_| sleep(HOUR)));
        for timer in &mut burst {
            assert!(timeout(Default::default(), timer).await.is_err());
        }
        drop(burst);
        // The wheel is replaced within a second.
        sleep(1_500 * MILLISECOND).await;
    });
}

#[test]
fn an_old_waker_reaches_no_goroutine_in_a_g_whose_page_was_given_back() {
    const COUNT: usize = 5_000;
    in_subprocess(|| {
        let wakers = with_ps(1).preempt(false).run(async {
            let own_waker = |_| go(poll_fn(|cx| Poll::Ready(cx.waker().clone())));
            let mut wakers = Vec::new();
            for goroutine in Vec::from_iter((0..COUNT).map(own_waker)) {
                wakers.push(goroutine.await.unwrap());
            }
            wakers
        });
        wakers.iter().for_each(std::task::Waker::wake_by_ref);
        with_ps(1).preempt(false).run(async {
            let polls = Count::default();
            for _ in 0..COUNT {
                let polls = polls.clone();
                go(poll_fn(move |_| (polls.add(), Poll::<()>::Pending).1));
            }
            until("all are parked", || polls.get() == COUNT).await;
            wakers.iter().for_each(std::task::Waker::wake_by_ref);
            gosched().await;
            assert_eq!((polls.get(), num_goroutine()), (COUNT, COUNT + 1));
        });
    });
}
