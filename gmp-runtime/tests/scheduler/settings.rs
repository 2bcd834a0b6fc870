//! The number of Ps, and the count of goroutines.

use crate::stackful::stackful;
use crate::subprocess::{in_subprocess, process};
use crate::{Count, MILLISECOND, until, with_ps};
use gmp_runtime::time::sleep;
use gmp_runtime::{Builder, Handle, StartError, Wait, blocking, chan, current_p, go, gosched};
use gmp_runtime::{maxprocs, num_goroutine, run, set_maxprocs};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use std::collections::HashSet;
use testkit::{cgroup::Cgroup, need};

fn print_ps() {
    match Builder::new().try_run(async { maxprocs() }) {
        Ok(count) => println!("<{count} Ps>"),
        Err(error) => println!("<{error}>"),
    }
}

#[test]
fn the_default_follows_the_affinity_mask() {
    in_subprocess(|| {
        let mut one = CpuSet::new();
        one.set(sched_getcpu());
        sched_setaffinity(None, &one).unwrap();
        assert_eq!(run(async { maxprocs() }), 1);
    });
}

#[test]
fn the_default_follows_the_cgroups_quota() {
    let ps = process(|| {
        let group = std::env::var("GROUP").unwrap();
        std::fs::write(format!("{group}/cgroup.procs"), "0").unwrap();
        print_ps();
    });
    let cpus = std::thread::available_parallelism().unwrap().get();
    for (quota, expected) in [(0.5, 1), (1.0, 1), (2.0, cpus.min(2)), (5000.0, cpus)] {
        let group = need!(Cgroup::with_quota(quota));
        let text = ps(&[("GROUP", group.path().to_str().unwrap())]).passed();
        assert!(
            text.contains(&format!("<{expected} Ps>")),
            "{quota}: {text}"
        );
    }
}

#[test]
fn gmp_maxprocs_sets_the_default_and_a_bad_value_is_an_error() {
    let ps = process(|| {
        print_ps();
        assert_eq!(with_ps(3).run(async { maxprocs() }), 3);
    });
    let says = |value, expected: &str| {
        let text = ps(&[("GMP_MAXPROCS", value)]).passed();
        assert!(text.contains(expected), "{value}: {text}");
    };
    says("7", "<7 Ps>");
    says("", " Ps>");
    says("1025", "<cannot have 1025 Ps");
    for bad in ["0", "-1", "two", "1.5", "99999999999999999999", "\x1b[2J"] {
        says(bad, &format!("<GMP_MAXPROCS has {bad:?}; expected"));
    }
}

#[test]
fn a_runtime_for_each_of_64_cpus_starts_at_once() {
    process(|| {
        let all_run = std::sync::Barrier::new(64);
        std::thread::scope(|scope| {
            for _ in 0..63 {
                scope.spawn(|| run(async { blocking(|| all_run.wait()) }));
            }
            // There is room left for one that asks for a number.
            with_ps(16).run(async { blocking(|| all_run.wait()) });
        });
    })(&[("GMP_MAXPROCS", "64")])
    .passed();
}

#[test]
fn no_goroutine_or_timer_is_lost_while_the_number_of_ps_changes() {
    with_ps(2).run(async {
        let stop = Count::default();
        let worker = |n| {
            let stop = stop.clone();
            let body = async move {
                while stop.get() == 0 {
                    match n % 3 {
                        0 => go(gosched()).await.unwrap(),
                        1 => sleep(MILLISECOND).await,
                        _ => blocking(|| std::thread::sleep(MILLISECOND)),
                    }
                }
            };
            if n % 2 == 0 {
                go(body)
            } else {
                stackful(|| body.wait())
            }
        };
        let workers: Vec<_> = (0..30).map(worker).collect();
        let (mut random, mut count) = (fastrand::Rng::with_seed(1), 2);
        for _ in 0..60 {
            let next = random.usize(1..=6);
            assert_eq!(set_maxprocs(next).unwrap(), count);
            count = maxprocs();
            assert_eq!(count, next);
            sleep(MILLISECOND / 4).await;
        }
        stop.add();
        for worker in workers {
            worker.await.unwrap();
        }
    });
}

#[test]
fn added_ps_run_goroutines_and_removed_ones_do_not() {
    async fn ps_used(at_once: usize) -> usize {
        let arrived = Count::default();
        let meet = |_| {
            let arrived = arrived.clone();
            go(async move { (arrived.add(), arrived.spin_until(at_once), current_p()).2 })
        };
        let mut ps = HashSet::new();
        for goroutine in (0..50).map(meet).collect::<Vec<_>>() {
            ps.insert(goroutine.await.unwrap());
        }
        ps.len()
    }
    with_ps(1).preempt(false).run(async {
        set_maxprocs(3).unwrap();
        assert_eq!(ps_used(3).await, 3);
        set_maxprocs(1).unwrap();
        assert_eq!(ps_used(1).await, 1);
    });
}

#[test]
fn the_world_stops_beside_a_goroutine_that_never_yields() {
    with_ps(2).preempt(false).run(async {
        let stage = Count::default();
        let shared = stage.clone();
        let hog = go(async move { (shared.add(), shared.spin_until(2)) });
        stage.spin_until(1);
        assert_eq!(set_maxprocs(1).unwrap(), 2);
        stage.add();
        hog.await.unwrap();
    });
}

#[test]
fn a_refused_number_of_ps_changes_nothing() {
    with_ps(2).run(async {
        assert!(matches!(set_maxprocs(0), Err(StartError::NoPs)));
        assert!(matches!(
            set_maxprocs(usize::MAX),
            Err(StartError::TooManyPs(_))
        ));
        assert_eq!(go(async { maxprocs() }).await.unwrap(), 2);
    });
}

#[test]
fn num_goroutine_counts_every_kind_and_outlives_the_threads_that_counted() {
    with_ps(3).idle_timeout(MILLISECOND).run(async {
        assert_eq!(num_goroutine(), 1);
        let (tx, rx) = chan::bounded::<()>(0);
        let body = || {
            let rx = rx.clone();
            async move { rx.recv().await }
        };
        let mut goroutines = Vec::new();
        for _ in 0..20 {
            let (second, third) = (body(), body());
            let on_a_dying_thread = async { [(gmp_runtime::lock_os_thread(), go(third)).1] };
            goroutines.extend([go(body()), Handle::current().go(body())]);
            goroutines.push(stackful(|| second.wait()));
            goroutines.extend(go(on_a_dying_thread).await.unwrap());
        }
        assert_eq!(num_goroutine(), 81);
        assert_eq!(blocking(|| with_ps(1).run(async { num_goroutine() })), 1);
        tx.close();
        for goroutine in goroutines {
            goroutine.await.unwrap();
        }
        assert_eq!(num_goroutine(), 1);
        go(async { panic!("on purpose") });
        until("the one that panicked has gone", || num_goroutine() == 1).await;
    });
}
