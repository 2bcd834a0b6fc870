//! Sockets, on the loopback interface and in a temporary folder.

use crate::on;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use gmp_runtime::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};
use gmp_runtime::time::timeout;
use gmp_runtime::{Wait, go, gosched};
use std::io::ErrorKind;
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    let (server, peer) = listener.accept().await.unwrap();
    assert_eq!(peer, client.local_addr().unwrap());
    (client, server)
}

/// More than the kernel buffers, so that writers have to wait.
fn large_message() -> Vec<u8> {
    let mut message = vec![0; 8 << 20];
    fastrand::Rng::with_seed(1).fill(&mut message);
    message
}

#[test]
fn a_large_message_is_echoed_whole_while_it_is_still_being_written() {
    for procs in [1, 2] {
        on(procs, async {
            let (client, server) = tcp_pair().await;
            go(async move {
                let (reader, mut writer) = futures_lite::io::split(server);
                futures_lite::io::copy(reader, &mut writer).await.unwrap();
                writer.close().await.unwrap();
            });
            let client = Arc::new(client);
            let writer = Arc::clone(&client);
            go(async move {
                writer.write_all(&large_message()).await.unwrap();
                writer.shutdown(Shutdown::Write).unwrap();
            });
            let mut echoed = vec![0; 8 << 20];
            client.read_exact(&mut echoed).await.unwrap();
            assert!(echoed == large_message());
            assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
        });
    }
}

#[test]
fn an_end_that_arrives_with_the_last_bytes_is_seen() {
    on(1, async {
        for _ in 0..100 {
            let (client, mut server) = tcp_pair().await;
            let reader = go(async move {
                let mut text = String::new();
                server.read_to_string(&mut text).await.map(|_| text)
            });
            gosched().await;
            client.write_all(b"bye").await.unwrap();
            drop(client);
            assert_eq!(reader.await.unwrap().unwrap(), "bye");
        }
    });
}

#[test]
fn whole_writes_of_several_goroutines_do_not_interleave() {
    on(2, async {
        let (writer, reader) = UnixStream::pair().unwrap();
        let writer = Arc::new(writer);
        for byte in 0..4 {
            let writer = Arc::clone(&writer);
            go(async move { writer.write_all(&vec![byte; 1 << 20]).await.unwrap() });
        }
        drop(writer);
        let mut block = vec![0; 1 << 20];
        for _ in 0..4 {
            reader.read_exact(&mut block).await.unwrap();
            assert!(block.iter().all(|&byte| byte == block[0]));
        }
        assert_eq!(
            reader.read_exact(&mut block).await.unwrap_err().kind(),
            ErrorKind::UnexpectedEof
        );
    });
}

#[test]
fn every_goroutine_that_waits_on_one_listener_gets_a_connection() {
    on(2, async {
        let listener = Arc::new(TcpListener::bind("localhost:0").unwrap());
        let acceptors = [(); 20].map(|()| {
            let listener = Arc::clone(&listener);
            go(async move { listener.accept().await.map(drop) })
        });
        for _ in 0..20 {
            TcpStream::connect(("localhost", listener.local_addr().unwrap().port()))
                .await
                .unwrap();
        }
        for acceptor in acceptors {
            acceptor.await.unwrap().unwrap();
        }
    });
}

#[test]
fn a_read_that_times_out_loses_nothing() {
    on(1, async {
        let ((client, server), mut byte) = (tcp_pair().await, [0]);
        assert!(
            timeout(Duration::from_millis(2), server.read(&mut byte))
                .await
                .is_err()
        );
        client.write_all(&[7]).await.unwrap();
        assert_eq!((server.read(&mut byte).await.unwrap(), byte), (1, [7]));
    });
}

#[test]
fn failures_are_errors() {
    on(1, async {
        // A connected socket holds this port, and does not listen on it.
        let (client, server) = tcp_pair().await;
        let refused = TcpStream::connect(client.local_addr().unwrap()).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        assert_eq!(
            TcpStream::connect("no port").await.unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
        drop(server);
        let broken = client.write_all(&large_message()).await.unwrap_err().kind();
        assert!(matches!(
            broken,
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
        ));
    });
}

#[test]
fn a_plain_thread_can_wait_on_a_socket() {
    on(1, async {
        let (client, server) = tcp_pair().await;
        std::thread::spawn(move || {
            let mut byte = [0];
            server.read_exact(&mut byte).wait().unwrap();
            server.write_all(&[byte[0] + 1]).wait().unwrap();
        });
        let mut byte = [1];
        client.write_all(&byte).await.unwrap();
        client.read_exact(&mut byte).await.unwrap();
        assert_eq!(byte, [2]);
    });
}

#[test]
fn datagrams_keep_their_bounds_and_their_sender() {
    on(1, async {
        let [a, b] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        a.connect(b.local_addr().unwrap()).unwrap();
        go(async move {
            let mut datagram = [0; 16];
            loop {
                let (len, peer) = b.recv_from(&mut datagram).await.unwrap();
                b.send_to(&datagram[..len], peer).await.unwrap();
            }
        });
        let messages = ["one", "", "three"];
        for message in messages {
            a.send(message.as_bytes()).await.unwrap();
        }
        for message in messages {
            let mut datagram = [0; 16];
            let len = a.recv(&mut datagram).await.unwrap();
            assert_eq!(&datagram[..len], message.as_bytes());
        }
    });
}

#[test]
fn a_unix_client_waits_for_room_in_the_backlog() {
    on(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        rustix::net::listen(&listener, 1).unwrap();
        let clients = [(); 8].map(|()| go(UnixStream::connect(path.clone())));
        gosched().await;
        for _ in 0..8 {
            listener
                .accept()
                .await
                .unwrap()
                .0
                .write_all(b"!")
                .await
                .unwrap();
        }
        for client in clients {
            assert_eq!(
                client
                    .await
                    .unwrap()
                    .unwrap()
                    .read(&mut [0; 2])
                    .await
                    .unwrap(),
                1
            );
        }
    });
}

#[test]
fn a_unix_datagram_waits_for_room_at_its_receiver() {
    on(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let receiver = UnixDatagram::bind(&path).unwrap();
        go(async move {
            let sender = UnixDatagram::unbound().unwrap();
            for n in 0..1000u16 {
                sender.send_to(&n.to_le_bytes(), &path).await.unwrap();
            }
        });
        for n in 0..1000u16 {
            let mut datagram = [0; 2];
            receiver.recv(&mut datagram).await.unwrap();
            assert_eq!(datagram, n.to_le_bytes());
        }
    });
}
