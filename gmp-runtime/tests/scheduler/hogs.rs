//! What is woken does not wait for *hogs*: goroutines that compute or block, and so keep their threads.

use crate::subprocess::in_subprocess;
use crate::{Count, MILLISECOND, until, with_ps};
use gmp_runtime::net::UdpSocket;
use gmp_runtime::time::{sleep, sleep_until};
use gmp_runtime::{Handle, blocking, chan, go};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Barrier};
use std::task::{Context, Wake, Waker};
use std::time::Instant;

/// One round of a loop that keeps the thread.
type Round = fn();

/// The kernel counts the first as computing, though it leaves the CPUs to the other tests.
const ROUNDS: [Round; 2] = [std::thread::yield_now, || {
    std::thread::sleep(100 * MILLISECOND);
}];

/// Goroutines that never yield, until this is dropped.
#[derive(Default)]
struct Hogs {
    started: Count,
    dropped: Count,
    stop: Count,
}

impl Hogs {
    fn hog(&self, round: Round) -> impl Future<Output = ()> + use<> {
        let (started, stop) = (self.started.clone(), self.stop.clone());
        let guard = self.dropped.on_drop();
        async move {
            let _guard = guard;
            started.add();
            while stop.get() == 0 {
                round();
            }
        }
    }
}

impl Drop for Hogs {
    fn drop(&mut self) {
        self.stop.add();
    }
}

/// Is woken by a timer, by a socket, and by a channel from a thread and from a goroutine.
async fn be_woken_in_every_way() {
    sleep(MILLISECOND).await;
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let (address, (tx, rx)) = (socket.local_addr().unwrap(), chan::bounded(1));
    let from_thread = tx.clone();
    std::thread::spawn(move || {
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        std::thread::sleep(MILLISECOND);
        sender.send_to(&[0], address).unwrap();
        std::thread::sleep(MILLISECOND);
        from_thread.try_send(()).unwrap();
    });
    socket.recv(&mut [0]).await.unwrap();
    rx.recv().await.unwrap();
    go(async move { (sleep(MILLISECOND).await, tx.try_send(())) });
    rx.recv().await.unwrap();
}

#[test]
fn what_is_woken_goes_before_many_hogs_and_shutdown_drops_the_rest() {
    const SIZE: usize = 5_000;
    for (round, ps) in ROUNDS.into_iter().flat_map(|kind| [(kind, 1), (kind, 2)]) {
        let hogs = Hogs::default();
        let started = with_ps(ps).run(async {
            (0..SIZE).for_each(|_| drop(go(hogs.hog(round))));
            be_woken_in_every_way().await;
            hogs.started.get()
        });
        assert!(started < SIZE / 2, "{started} went first on {ps} Ps");
        let dropped = hogs.dropped.clone();
        drop(hogs);
        testkit::eventually("all are dropped", || (dropped.get() == SIZE).then_some(()));
    }
}

#[test]
fn every_hog_starts_with_or_without_a_timer_beside_it() {
    const SIZE: usize = 50;
    for (ps, has_timer) in [(1, true), (2, true), (2, false)] {
        let hogs = Hogs::default();
        with_ps(ps).run(async {
            let runtime = Handle::current();
            (0..SIZE).for_each(|_| drop(runtime.go(hogs.hog(ROUNDS[0]))));
            let all_run = || hogs.started.get() == SIZE;
            match has_timer {
                true => until("all run", all_run).await,
                false => blocking(|| testkit::eventually("all run", || all_run().then_some(()))),
            }
            hogs.stop.add();
        });
    }
}

#[test]
fn hogs_that_are_woken_all_at_once_stall_no_timer() {
    const SIZE: usize = 30;
    let hogs = Hogs::default();
    with_ps(2).run(async {
        for _ in 0..SIZE {
            let hog = hogs.hog(ROUNDS[0]);
            go(async move { (sleep(MILLISECOND).await, hog.await) });
        }
        until("all run", || hogs.started.get() == SIZE).await;
        be_woken_in_every_way().await;
        hogs.stop.add();
    });
}

#[test]
fn timers_that_fire_together_go_before_goroutines_that_spend_their_slices() {
    const SIZE: usize = 200;
    with_ps(1).preempt(false).run(async {
        let (started, turns) = (Count::default(), Count::default());
        for _ in 0..SIZE {
            let (started, turns) = (started.clone(), turns.clone());
            let mut greedy = Box::pin(async move {
                started.add();
                loop {
                    sleep(Default::default()).await;
                }
            });
            go(poll_fn(move |cx| (turns.add(), greedy.as_mut().poll(cx)).1));
        }
        until("all have run", || started.get() == SIZE).await;
        let deadline = Instant::now() + 20 * MILLISECOND;
        let sleepers = [(); 4].map(|()| {
            let turns = turns.clone();
            go(async move { (sleep_until(deadline).await, turns.get()).1 })
        });
        let before = turns.get();
        for sleeper in sleepers {
            let waited = sleeper.await.unwrap() - before;
            assert!(waited < SIZE / 2, "it waited for {waited} slices");
        }
    });
}

#[test]
fn blocked_threads_are_known_as_such_when_descriptors_have_run_out() {
    const CALLS: usize = 20;
    in_subprocess(|| {
        use rustix::process::{Resource, Rlimit, setrlimit};
        with_ps(1).max_detached(1).run(async {
            let (mut reader, writer) = std::io::pipe().unwrap();
            let (current, maximum) = (Some(64), Some(64));
            setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
            let _all = Vec::from_iter(std::iter::from_fn(|| reader.try_clone().ok()));
            let barrier = Arc::new(Barrier::new(CALLS));
            let start = |_| {
                let barrier = barrier.clone();
                go(async move { barrier.wait().is_leader() })
            };
            for handle in [(); CALLS].map(start) {
                handle.await.unwrap();
            }
            // sysmon has kept no copy of the program's descriptors.
            drop(writer);
            assert_eq!(std::io::Read::read(&mut reader, &mut [0]).unwrap(), 0);
        });
    });
}

#[test]
fn goroutines_that_pass_a_p_from_one_blocking_call_to_the_next_stall_nothing() {
    let hogs = Hogs::default();
    with_ps(1).preempt(false).run(async {
        (0..20).for_each(|_| drop(go(hogs.hog(|| blocking(|| {})))));
        until("all run", || hogs.started.get() == 20).await;
        be_woken_in_every_way().await;
        hogs.stop.add();
    });
}

#[test]
fn a_waker_that_keeps_its_thread_delays_neither_goroutines_nor_other_wakers() {
    struct Slow(Round, Count, Count);
    impl Wake for Slow {
        fn wake(self: Arc<Self>) {
            self.1.add();
            while self.2.get() == 0 {
                (self.0)();
            }
        }
    }
    for (round, ps) in ROUNDS.into_iter().flat_map(|kind| [(kind, 1), (kind, 3)]) {
        with_ps(ps).run(async {
            let hogs = Hogs::default();
            let slow = Slow(round, hogs.started.clone(), hogs.stop.clone());
            let waker = Waker::from(Arc::new(slow));
            let _timers = [(); 4].map(|()| {
                let mut timer = sleep(20 * MILLISECOND);
                let first = Pin::new(&mut timer).poll(&mut Context::from_waker(&waker));
                assert!(first.is_pending());
                timer
            });
            until("all are called", || hogs.started.get() == 4).await;
            be_woken_in_every_way().await;
        });
    }
}
