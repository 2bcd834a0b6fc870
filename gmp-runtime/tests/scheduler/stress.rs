//! Seeded random programs that do a little of everything, on more Ps than there are cores.

use crate::{Count, HOUR, until, with_ps};
use fastrand::Rng;
use gmp_runtime::time::{sleep, timeout};
use gmp_runtime::{Handle, JoinHandle, Wait, blocking, go, gosched, num_goroutine, set_maxprocs};
use std::future::pending;
use std::time::{Duration, Instant};

/// Starts a tree of `size` goroutines, whose root gives how many of them have run.
fn tree(mut random: Rng, size: usize, dropped: Count) -> JoinHandle<usize> {
    let (global, guard) = (random.u8(..8) == 0, dropped.on_drop());
    let body = async move {
        let _guard = guard;
        let (mut left, mut children) = (size - 1, Vec::new());
        while left > 0 {
            let size = random.usize(1..=left.div_ceil(2));
            left -= size;
            children.push(tree(random.fork(), size, dropped.clone()));
            dawdle(&mut random).await;
        }
        let mut ran = 1;
        for child in children {
            ran += match random.u8(..100) {
                0 => child.wait().unwrap(),
                _ => child.await.unwrap(),
            };
        }
        dawdle(&mut random).await;
        ran
    };
    match global {
        true => Handle::current().go(body),
        false => go(body),
    }
}

async fn dawdle(random: &mut Rng) {
    let (start, time) = (Instant::now(), Duration::from_micros(random.u64(..300)));
    match random.u32(..2_000) {
        0 => drop(set_maxprocs(random.usize(1..10)).unwrap()),
        1 => while start.elapsed() < 30 * time {},
        2..5 => std::thread::sleep(10 * time),
        5..20 => blocking(|| std::thread::sleep(time)),
        20..200 => {
            sleep(time).await;
            assert!(start.elapsed() >= time);
        }
        200..300 => assert!(timeout(time, pending::<()>()).await.is_err()),
        300..400 => timeout(HOUR, gosched()).await.unwrap(),
        400..1_000 => gosched().await,
        _ => {}
    }
}

#[test]
fn every_goroutine_of_a_random_program_runs_once() {
    const SIZE: usize = 5_000;
    for seed in 0..12 {
        let dropped = Count::default();
        with_ps(2 + seed % 8).preempt(seed % 3 != 0).run(async {
            let root = tree(Rng::with_seed(seed as u64), SIZE, dropped.clone());
            assert_eq!(root.await.unwrap(), SIZE, "seed {seed}");
            assert_eq!((dropped.get(), num_goroutine()), (SIZE, 1), "seed {seed}");
        });
    }
}

#[test]
fn shutdown_at_any_moment_drops_every_goroutine() {
    for seed in 0..30 {
        let dropped = Count::default();
        with_ps(1 + seed % 6).run(async {
            tree(Rng::with_seed(seed as u64), 2_000, dropped.clone());
            until("some have ended", || dropped.get() >= 20 * seed).await;
        });
        let alone = || (std::sync::Arc::strong_count(&dropped.0) == 1).then_some(());
        testkit::eventually("every goroutine is dropped", alone);
    }
}
