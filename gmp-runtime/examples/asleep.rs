//! Goroutines that wait for a channel on which nobody sends, and the report that this earns.
//!
//!     asleep [thread|timer|socket|blocking|endless]
//!
//! With an argument, something of that kind sends after all, and there is no report. Nor is there
//! one with `endless`, a sleep that is meant to last for ever.

use gmp_runtime::{Wait, blocking, chan, go, go_stackful, lock_os_thread, net, time};
use std::time::Duration;

const LATE: Duration = Duration::from_millis(2500);

fn main() {
    let (tx, rx) = chan::bounded::<()>(0);
    gmp_runtime::run(async {
        for rx in [rx.clone(), rx.clone(), rx.clone()] {
            // SAFETY: the body uses nothing that belongs to a thread.
            unsafe { go_stackful(move || rx.recv().wait()) };
        }
        let tx = tx.clone();
        match std::env::args().nth(1).as_deref() {
            None => {}
            Some("thread") => drop(std::thread::spawn(move || {
                (std::thread::sleep(LATE), tx.close())
            })),
            Some("timer") => drop(go(async move { (time::sleep(LATE).await, tx.close()) })),
            Some("endless") => drop(go(time::sleep(Duration::MAX))),
            Some("blocking") => drop(go(async move {
                (blocking(|| std::thread::sleep(LATE)), tx.close())
            })),
            Some("socket") => drop(go(async move {
                (datagram().await.expect("a datagram"), tx.close())
            })),
            Some(other) => {
                panic!("{other:?} is none of thread, timer, socket, blocking and endless")
            }
        }
        lock_os_thread();
        rx.recv().await;
    });
}

/// Prints an address, and waits for a datagram there.
async fn datagram() -> std::io::Result<usize> {
    let socket = net::UdpSocket::bind("127.0.0.1:0")?;
    println!("{}", socket.local_addr()?);
    socket.recv(&mut [0]).await
}
