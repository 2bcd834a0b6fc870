//! How late a goroutine runs beside neighbours that never yield.

use crate::harness::{self, check, p99_lateness};
use crate::tasks::GROUP;
use gmp_runtime::chan;
use gmp_runtime::net::UdpSocket;
use gmp_runtime::time::sleep;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const MILLISECOND: Duration = Duration::from_millis(1);

static STOP: AtomicBool = AtomicBool::new(false);

/// A kind of neighbour, and how many of them to start.
pub type Neighbours = (fn(&AtomicBool), u32);

pub const HOGS: Neighbours = (harness::hog, 50);
pub const READY: Neighbours = (always_ready, 50);
pub const BLOCKERS: Neighbours = (unmarked_sleeps, 1_000);

pub fn marked_sleeps(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        gmp_runtime::blocking(|| std::thread::sleep(50 * MILLISECOND));
    }
}

/// Blocks its thread without telling the runtime, which a Go program cannot do by accident.
pub fn unmarked_sleeps(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        std::thread::sleep(50 * MILLISECOND);
    }
}

/// Awaits another library's channel, which is always ready and knows nothing of our slices.
fn always_ready(stop: &AtomicBool) {
    let (tx, mut rx) = tokio::sync::mpsc::channel(1);
    crate::run_through(async {
        while !stop.load(Relaxed) {
            check(tx.send(1u64).await);
            rx.recv().await;
        }
    });
}

async fn sleeps<const STACKFUL: bool>(n: u64) -> Vec<Duration> {
    let mut sleeps = Vec::new();
    for _ in 0..n {
        let start = Instant::now();
        wait!(sleep(MILLISECOND));
        sleeps.push(start.elapsed());
    }
    sleeps
}

fn start<const STACKFUL: bool>((neighbour, count): Neighbours) {
    GROUP.add(count);
    for _ in 0..count {
        go!(async move {
            GROUP.done();
            neighbour(&STOP);
        });
    }
}

pub async fn beside_few<const STACKFUL: bool>(n: u64, neighbour: fn(&AtomicBool)) -> f64 {
    start::<STACKFUL>((neighbour, 2 * gmp_runtime::maxprocs() as u32));
    wait!(GROUP.wait());
    let sleeps = sleeps::<STACKFUL>(n).await;
    STOP.store(true, Relaxed);
    p99_lateness(sleeps)
}

pub async fn sleep_in<const STACKFUL: bool>(n: u64, neighbours: Neighbours) -> f64 {
    start::<STACKFUL>(neighbours);
    let sleeps = sleeps::<STACKFUL>(n).await;
    STOP.store(true, Relaxed);
    worst(sleeps) - 1e3
}

pub async fn sleep_without_descriptors<const STACKFUL: bool>(n: u64) -> f64 {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let (current, maximum) = (Some(64), Some(64));
    check(setrlimit(Resource::Nofile, Rlimit { current, maximum }));
    let _all = Vec::from_iter(std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()));
    sleep_in::<STACKFUL>(n, BLOCKERS).await
}

/// With `SOCKET` the messages come by UDP, and otherwise through a channel.
pub async fn message_in<const STACKFUL: bool, const SOCKET: bool>(
    n: u64,
    neighbours: Neighbours,
) -> f64 {
    let [socket, sender] = [(); 2].map(|()| check(UdpSocket::bind("127.0.0.1:0")));
    let (address, epoch) = (check(socket.local_addr()), Instant::now());
    let ((tx, rx), (ask, asked)) = (chan::bounded(1), chan::bounded(1));
    GROUP.add(1);
    go!(async move {
        GROUP.done();
        while wait!(asked.recv()).is_some() {
            let due = (epoch.elapsed() + MILLISECOND).as_nanos() as u64;
            wait!(sleep(MILLISECOND));
            if SOCKET {
                check(wait!(sender.send_to(&due.to_le_bytes(), address)));
            } else {
                check(tx.try_send(due));
            }
        }
    });
    wait!(GROUP.wait());
    start::<STACKFUL>(neighbours);
    let mut delays = Vec::new();
    for _ in 0..n {
        check(ask.try_send(()));
        let due = if SOCKET {
            let mut bytes = [0; 8];
            check(wait!(socket.recv(&mut bytes)));
            u64::from_le_bytes(bytes)
        } else {
            check(wait!(rx.recv()).ok_or("the sender has gone"))
        };
        delays.push(epoch.elapsed() - Duration::from_nanos(due));
    }
    STOP.store(true, Relaxed);
    worst(delays)
}

/// The longest of these times, in microseconds.
fn worst(times: Vec<Duration>) -> f64 {
    times.into_iter().max().unwrap_or_default().as_secs_f64() * 1e6
}
