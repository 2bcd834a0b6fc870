//! A runtime with nothing to do leaves the CPUs alone.

use crate::subprocess::in_subprocess;
use crate::{HOUR, MILLISECOND, tid, until, with_ps};
use gmp_runtime::net::UdpSocket;
use gmp_runtime::time::sleep;
use gmp_runtime::{blocking, go, lock_os_thread, num_goroutine};
use std::collections::BTreeMap;
use std::fs;

/// How often each thread that the runtime made has left a CPU, by its name and id. The caller is left out.
fn switches() -> BTreeMap<String, u64> {
    let of_thread = |task: fs::DirEntry| {
        let status = fs::read_to_string(task.path().join("status")).ok()?;
        let counts = status.lines().filter_map(|line| {
            let (_, count) = line.split_once("ctxt_switches:")?;
            Some(count.trim().parse::<u64>().unwrap())
        });
        let thread = format!("{} {:?}", status.lines().next()?, task.file_name());
        Some((thread, counts.sum()))
    };
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let ours = tasks.filter(|task| task.file_name() != *tid().to_string());
    ours.filter_map(of_thread)
        .filter(|(thread, _)| thread.contains("\tgmp"))
        .collect()
}

#[test]
fn no_thread_of_an_idle_runtime_wakes_up() {
    in_subprocess(|| {
        with_ps(4).run(async {
            let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
            go(async move { socket.recv(&mut [0]).await });
            go(sleep(HOUR));
            go(async { (lock_os_thread(), sleep(HOUR).await) });
            for _ in 0..100 {
                go(sleep(MILLISECOND));
            }
            until("only the waits are left", || num_goroutine() == 4).await;
            // The threads take a moment to settle. One that ticks spoils every round.
            let stays_asleep = |_| {
                std::thread::sleep(100 * MILLISECOND);
                let before = switches();
                assert!(before.keys().any(|thread| thread.contains("gmp-sysmon")));
                std::thread::sleep(1200 * MILLISECOND);
                switches() == before
            };
            assert!(blocking(|| (0..10).any(stays_asleep)), "{:?}", switches());
        });
    });
}
