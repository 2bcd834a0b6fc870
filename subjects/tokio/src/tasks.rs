//! Workloads on tasks, timers and sockets.

use crate::harness::{
    batches, check, cpu_nanos, fail, nap, p99_lateness, per, resident_bytes, share,
};
use crate::locks::GROUP;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{block_in_place, spawn, yield_now};
use tokio::time::sleep;

pub async fn spawns(n: u64, batch: u64) -> f64 {
    let start = Instant::now();
    for count in batches(n, batch) {
        GROUP.add(count);
        for _ in 0..count {
            spawn(async { GROUP.done() });
        }
        GROUP.wait().await;
    }
    per(start, n)
}

pub async fn yields(n: u64) -> f64 {
    GROUP.add(100);
    let start = Instant::now();
    for i in 0..100 {
        spawn(async move {
            for _ in 0..share(n, 100, i) {
                yield_now().await;
            }
            GROUP.done();
        });
    }
    GROUP.wait().await;
    per(start, n)
}

pub async fn timers(n: u64) -> f64 {
    GROUP.add(n);
    let before = cpu_nanos();
    for i in 0..n {
        spawn(async move {
            for j in 0..10 {
                sleep(nap(i, j)).await;
            }
            GROUP.done();
        });
    }
    GROUP.wait().await;
    (cpu_nanos() - before) / (10 * n) as f64
}

pub async fn parked(n: u64) -> f64 {
    let (_, gate) = &*Box::leak(Box::new(kanal::bounded_async::<()>(0)));
    let before = resident_bytes();
    GROUP.add(n);
    for _ in 0..n {
        spawn(async move {
            GROUP.done();
            check(gate.recv().await);
        });
    }
    GROUP.wait().await;
    sleep(Duration::from_millis(50)).await;
    (resident_bytes() - before) / n as f64
}

pub async fn late_syscalls(n: u64) -> f64 {
    let neighbours = 2 * tokio::runtime::Handle::current().metrics().num_workers() as u64;
    GROUP.add(neighbours);
    for _ in 0..neighbours {
        spawn(async {
            GROUP.done();
            loop {
                block_in_place(|| std::thread::sleep(Duration::from_millis(50)));
                yield_now().await;
            }
        });
    }
    GROUP.wait().await;
    let mut sleeps = Vec::new();
    for _ in 0..n {
        let start = Instant::now();
        sleep(Duration::from_millis(1)).await;
        sleeps.push(start.elapsed());
    }
    p99_lateness(sleeps)
}

pub async fn echo(n: u64) -> f64 {
    let listener = check(TcpListener::bind("127.0.0.1:0").await);
    let mut clients = Vec::new();
    for _ in 0..100 {
        let client = check(TcpStream::connect(check(listener.local_addr())).await);
        let (mut peer, _) = check(listener.accept().await);
        check(client.set_nodelay(true).and(peer.set_nodelay(true)));
        clients.push(client);
        spawn(async move {
            let mut message = [0; 64];
            while peer.read_exact(&mut message).await.is_ok()
                && peer.write_all(&message).await.is_ok()
            {}
        });
    }
    GROUP.add(100);
    let start = Instant::now();
    for (i, mut client) in (0..).zip(clients) {
        spawn(async move {
            let (mut sent, mut got) = ([0; 64], [0; 64]);
            for trip in 0..share(n, 100, i) {
                sent[0] = trip as u8;
                check(client.write_all(&sent).await);
                check(client.read_exact(&mut got).await);
                if got != sent {
                    fail("echo differs from what was sent");
                }
            }
            // Closing is not part of what is timed.
            std::mem::forget(client);
            GROUP.done();
        });
    }
    GROUP.wait().await;
    per(start, n)
}
