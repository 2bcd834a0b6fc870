//! A waker may keep a whole task alive, so a wait that is given up does not keep it.

use crate::on;
use crate::stepped::parked;
use futures_lite::AsyncReadExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use gmp_runtime::net::{TcpListener, UdpSocket, UnixStream};
use gmp_runtime::sync::{CancelToken, Mutex, Once, RwLock, Semaphore, WaitGroup};
use gmp_runtime::time::{sleep, timeout};
use gmp_runtime::{chan, go, offload, select};
use std::future::pending;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

struct Task;

impl Wake for Task {
    fn wake(self: Arc<Self>) {}
}

/// Polls `future` for two tasks in turn, drops it, and gives the tasks.
#[track_caller]
fn give_up(future: impl Future) -> [Arc<Task>; 2] {
    let mut future = std::pin::pin!(future);
    [Arc::new(Task), Arc::new(Task)].map(|task| {
        let waker = Waker::from(Arc::clone(&task));
        assert!(
            future
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        task
    })
}

fn is_kept(task: &Arc<Task>) -> bool {
    Arc::strong_count(task) > 1
}

#[track_caller]
fn keeps_no_waker(future: impl Future) {
    assert!(!give_up(future).iter().any(is_kept));
}

#[test]
fn a_dropped_socket_operation_keeps_no_waker() {
    let (stream, _peer) = UnixStream::pair().unwrap();
    let (mut buffer, mut other) = ([0], [0]);
    let _first = parked(UnixStream::read(&stream, &mut other));
    keeps_no_waker(UnixStream::read(&stream, &mut buffer));
    keeps_no_waker(UnixStream::read_exact(&stream, &mut buffer));
    keeps_no_waker(stream.write_all(&vec![0; 8 << 20]));
    keeps_no_waker(stream.write(&[0; 4096]));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    keeps_no_waker(listener.accept());
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    keeps_no_waker(socket.recv(&mut buffer));
    keeps_no_waker(socket.recv_from(&mut buffer));
}

#[test]
fn no_other_dropped_wait_keeps_a_waker() {
    const LONG: Duration = Duration::from_secs(3600);
    let ((tx, _rx), (_tx, rx)) = (chan::bounded(0), chan::bounded::<()>(0));
    keeps_no_waker(tx.send(1));
    keeps_no_waker(rx.recv());
    keeps_no_waker(async {
        select! { _ = tx.send(1) => {}, _ = rx.recv() => {}, timeout(LONG) => {} }
    });
    keeps_no_waker(timeout(LONG, sleep(LONG)));
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(0));
    let (group, once, token) = (WaitGroup::new(), Once::<()>::new(), CancelToken::new());
    let _held = (
        mutex.try_lock(),
        lock.try_write(),
        parked(once.get_or_init(pending())),
    );
    group.add(1);
    keeps_no_waker(mutex.lock());
    keeps_no_waker(lock.read());
    keeps_no_waker(semaphore.acquire(1));
    keeps_no_waker(group.wait());
    keeps_no_waker(once.get_or_init(pending()));
    keeps_no_waker(token.with_timeout(LONG).run(rx.recv()));
    let (_release, released) = std::sync::mpsc::channel::<()>();
    keeps_no_waker(offload(move || released.recv()));
    let runtime = gmp_runtime::Builder::new().maxprocs(1).preempt(false);
    runtime.run(async { keeps_no_waker(go(pending::<()>())) });
}

#[test]
fn reads_through_the_trait_that_are_given_up_do_not_gather() {
    let (stream, _peer) = UnixStream::pair().unwrap();
    let tasks: Vec<_> = (0..50_000)
        .flat_map(|_| give_up(AsyncReadExt::read(&mut &stream, &mut [0])))
        .collect();
    assert!(tasks.iter().filter(|task| is_kept(task)).count() < 1500);
}

#[test]
fn many_reads_through_the_trait_come_to_rest_and_are_all_woken() {
    const READERS: usize = 500;
    let (stream, peer) = UnixStream::pair().unwrap();
    let read = async |_| AsyncReadExt::read(&mut &stream, &mut [0]).await.unwrap();
    let reads: FuturesUnordered<_> = (0..READERS).map(read).collect();
    let mut all = parked(reads.collect::<Vec<_>>());
    while all.is_woken() {
        assert!(all.poll().is_pending());
    }
    on(1, async move { peer.write_all(&[0; READERS]).await }).unwrap();
    let read = gmp_runtime::Wait::wait(all.into_inner());
    assert_eq!(read, [1; READERS]);
}

#[test]
fn a_future_inside_ours_sees_the_same_waker_each_time() {
    /// Some crates wake the old waker when they see another, so a new one each time is a busy loop.
    fn particular() -> impl Future<Output = ()> {
        let mut first = None;
        std::future::poll_fn(move |cx| {
            let first = first.get_or_insert_with(|| cx.waker().clone());
            assert!(first.will_wake(cx.waker()));
            std::task::Poll::Pending
        })
    }
    on(1, async {
        let token = CancelToken::new();
        let nested = token.run(async {
            select! { () = particular() => {} }
        });
        assert!(timeout(Duration::ZERO, nested).await.is_err());
    });
}
