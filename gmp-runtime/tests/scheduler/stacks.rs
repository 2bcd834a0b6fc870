//! The memory of stackful goroutines: reuse, guards, limits and release.

use crate::stackful::{descend, stackful};
use crate::subprocess::{in_subprocess, own_status, process};
use crate::{Count, until, with_ps};
use gmp_runtime::sync::WaitGroup;
use gmp_runtime::{JoinHandle, Wait, blocking, gosched};
use std::collections::HashSet;
use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::ptr::null_mut;
use testkit::need::Missing;

const MADV_GUARD_INSTALL: i32 = 102;

/// Makes this thread, and those that it starts, see a kernel older than 6.13.
fn pretend_an_old_kernel() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, 0, offset);
    let skip_unless = |value, steps| step(BPF_JMP | BPF_JEQ, steps, value);
    let (number, third_argument) = (0, 32);
    let mut steps = [
        load(number),
        skip_unless(libc::SYS_madvise as u32, 3),
        load(third_argument),
        skip_unless(MADV_GUARD_INSTALL as u32, 1),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    rustix::thread::set_no_new_privs(true).unwrap();
    // SAFETY: the filter is valid during the call.
    let result = unsafe {
        libc::prctl(
            libc::PR_SET_SECCOMP,
            libc::SECCOMP_MODE_FILTER,
            &raw const filter,
        )
    };
    assert_eq!(result, 0);
    assert!(guard_markers().is_err());
}

fn guard_markers() -> Result<(), Missing> {
    // SAFETY: the range is empty, so the kernel only checks that it knows the advice.
    let known = unsafe { libc::madvise(null_mut(), 0, MADV_GUARD_INSTALL) } == 0;
    known
        .then_some(())
        .ok_or(Missing("needs Linux 6.13".into()))
}

/// Goroutines that have counted themselves, and wait for the gate.
fn park_many(count: usize, gate: &'static WaitGroup, parked: &Count) -> Vec<JoinHandle<()>> {
    let start = |_| {
        let parked = parked.clone();
        stackful(move || {
            parked.add();
            gate.wait().wait();
        })
    };
    (0..count).map(start).collect()
}

#[test]
fn a_stack_is_bound_at_first_run_and_the_last_one_freed_is_used_next() {
    with_ps(1).preempt(false).max_threads(1).run(async {
        let page = || std::ptr::from_ref(black_box(&[black_box(0u8)])).addr() / 4096;
        let mut pages = HashSet::new();
        for goroutine in (0..1000).map(|_| stackful(page)).collect::<Vec<_>>() {
            pages.insert(goroutine.await.unwrap());
        }
        assert_eq!(pages.len(), 1);
    });
}

#[test]
fn a_goroutine_can_use_the_stack_that_was_asked_for() {
    let deep = async { stackful(|| descend(4000, &|| gosched().wait())).await };
    with_ps(1).stack_size(8 << 20).run(deep).unwrap();
}

#[test]
fn the_first_goroutine_has_as_much_stack_as_the_thread_that_runs_it() {
    const LARGE: usize = 3 << 20;
    let on_stack = |size, body: fn()| {
        let thread = std::thread::Builder::new().stack_size(size);
        thread.spawn(body).unwrap().join().unwrap();
    };
    in_subprocess(|| {
        on_stack(8 << 20, || {
            gmp_runtime::run(async { descend(LARGE / 1024, &|| {}) });
        });
        on_stack(8 << 20, || {
            gmp_runtime::run(async {
                let held = [7u8; LARGE];
                gosched().await;
                assert_eq!(black_box(&held)[LARGE - 1], 7);
            });
        });
        on_stack(64 << 20, || {
            with_ps(1).run(async { descend(30_000, &|| {}) });
        });
    });
}

#[test]
fn a_stack_that_was_given_back_has_a_guard_when_it_is_used_again() {
    static GATE: WaitGroup = WaitGroup::new();
    let ending = process(|| {
        let builder = with_ps(1).stack_size(64 << 10);
        builder.run(async {
            let parked = Count::default();
            GATE.add(1);
            drop(park_many(640, &GATE, &parked));
            until("all are parked", || parked.get() == 640).await;
        });
        builder.run(async { stackful(|| descend(70, &|| {})).await.unwrap() });
    })(&[]);
    let expected = "overflowed its stack of 64 KiB";
    assert!(ending.text.contains(expected), "{ending:?}");
}

#[test]
fn an_overflow_names_its_goroutine_with_either_kind_of_guard() {
    let overflow = process(|| {
        if std::env::var_os("OLD").is_some() {
            pretend_an_old_kernel();
        }
        with_ps(1).stack_size(64 << 10).run(async {
            if std::env::var_os("NO_SIGNAL_STACK").is_some() {
                let none = libc::stack_t {
                    ss_sp: null_mut(),
                    ss_flags: libc::SS_DISABLE,
                    ss_size: 0,
                };
                // SAFETY: no handler runs on this thread.
                assert_eq!(unsafe { libc::sigaltstack(&raw const none, null_mut()) }, 0);
            }
            stackful(|| descend(70, &|| {})).await.unwrap();
        });
    });
    for case in ["NEW", "OLD", "NO_SIGNAL_STACK"] {
        let ending = overflow(&[(case, "1")]);
        assert_eq!(ending.status.signal(), Some(libc::SIGABRT), "{ending:?}");
        assert!(
            ending.text.contains("overflowed its stack of 64 KiB"),
            "{ending:?}"
        );
        assert!(
            ending.text.contains(concat!("started at ", file!())),
            "{ending:?}"
        );
    }
}

#[test]
fn a_threads_own_overflow_still_gets_the_message_of_std() {
    let ending = process(|| {
        with_ps(1).run(async {
            stackful(|| {}).await.unwrap();
            descend(usize::MAX, &|| {});
        });
    })(&[]);
    assert!(
        ending.text.contains("fatal runtime error: stack overflow"),
        "{ending:?}"
    );
}

#[test]
fn a_million_park_at_a_page_and_600_bytes_each_and_the_pages_go_back() {
    const COUNT: usize = 1_000_000;
    static GATE: WaitGroup = WaitGroup::new();
    testkit::need!(guard_markers());
    in_subprocess(|| {
        with_ps(2).run(async {
            let bytes = || (own_status("RssAnon") + own_status("VmPTE")) * 1024;
            let (before, parked) = (bytes(), Count::default());
            GATE.add(1);
            drop(park_many(COUNT, &GATE, &parked));
            until("all are parked", || parked.get() == COUNT).await;
            let each = (bytes() - before) / COUNT;
            println!("{each} bytes each");
            assert!(each <= 4096 + 600, "{each}");
            let maps = blocking(|| std::fs::read_to_string("/proc/self/maps")).unwrap();
            assert!(maps.lines().count() < 10_000);
            GATE.done();
            until("the pages have gone back", || bytes() < before + 40 * COUNT).await;
            stackful(|| descend(100, &|| {})).await.unwrap();
        });
    });
}

#[test]
fn past_the_map_count_of_an_old_kernel_goroutines_fail_clearly_and_the_rest_go_on() {
    static GATE: WaitGroup = WaitGroup::new();
    let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap();
    let room = limit.trim().parse::<usize>().unwrap() / 8 * 3;
    in_subprocess(|| {
        pretend_an_old_kernel();
        with_ps(1).max_threads(1).run(async {
            let parked = Count::default();
            GATE.add(1);
            let lucky = park_many(room, &GATE, &parked);
            until("all are parked", || parked.get() == room).await;
            let error = stackful(|| {}).await.unwrap_err().to_string();
            assert!(error.contains("vm.max_map_count"), "{error}");
            let mapped_kib = own_status("VmSize");
            for _ in 0..200 {
                stackful(|| {}).await.unwrap_err();
            }
            assert!(own_status("VmSize") < mapped_kib + (256 << 10));
            std::thread::spawn(|| black_box(vec![0u8; 64 << 20]))
                .join()
                .unwrap();
            GATE.done();
            for goroutine in lucky {
                goroutine.await.unwrap();
            }
            stackful(|| {}).await.unwrap();
        });
    });
}

#[test]
fn without_address_space_a_goroutine_fails_clearly() {
    in_subprocess(|| {
        use rustix::process::{Resource, Rlimit, setrlimit};
        with_ps(1).stack_size(1 << 30).run(async {
            let current = Some((own_status("VmSize") as u64 + (512 << 10)) * 1024);
            setrlimit(
                Resource::As,
                Rlimit {
                    current,
                    maximum: current,
                },
            )
            .unwrap();
            let error = stackful(|| {}).await.unwrap_err().to_string();
            assert!(
                error.contains("no stack for a stackful goroutine"),
                "{error}"
            );
        });
    });
}
