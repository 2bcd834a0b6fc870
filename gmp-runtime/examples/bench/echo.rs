//! Clients and an echo server in one process trade 64-byte messages over loopback TCP.

use crate::harness::{check, fail, per, share};
use crate::tasks::GROUP;
use gmp_runtime::net::{TcpListener, TcpStream};
use std::time::Instant;

pub async fn echo<const STACKFUL: bool>(n: u64) -> f64 {
    let listener = check(TcpListener::bind("127.0.0.1:0"));
    let mut clients = Vec::new();
    for _ in 0..100 {
        clients.push(check(wait!(TcpStream::connect(check(
            listener.local_addr()
        )))));
        let (peer, _) = check(wait!(listener.accept()));
        go!(async move {
            let mut message = [0; 64];
            while wait!(peer.read_exact(&mut message)).is_ok()
                && wait!(peer.write_all(&message)).is_ok()
            {}
        });
    }
    GROUP.add(100);
    let start = Instant::now();
    for (i, client) in (0..).zip(clients) {
        go!(async move {
            let (mut sent, mut got) = ([0; 64], [0; 64]);
            for trip in 0..share(n, 100, i) {
                sent[0] = trip as u8;
                check(wait!(client.write_all(&sent)));
                check(wait!(client.read_exact(&mut got)));
                if got != sent {
                    fail("echo differs from what was sent");
                }
            }
            // Closing is not part of what is timed.
            std::mem::forget(client);
            GROUP.done();
        });
    }
    wait!(GROUP.wait());
    per(start, n)
}
