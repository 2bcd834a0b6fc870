//! TCP, UDP and Unix sockets that park goroutines, not threads.
//!
//! As in Go, every operation takes `&self`, so goroutines can share a socket in an `Arc`.
//! Streams also have the `futures-io` traits.
//!
//! ```
//! use gmp_runtime::net::{TcpListener, TcpStream};
//! # gmp_runtime::run(async {
//! let listener = TcpListener::bind("127.0.0.1:0")?;
//! let client = TcpStream::connect(listener.local_addr()?).await?;
//! let (server, _) = listener.accept().await?;
//! client.write_all(b"ping").await?;
//! let mut message = [0; 4];
//! server.read_exact(&mut message).await?;
//! assert_eq!(&message, b"ping");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

#[macro_use]
mod datagram;
#[macro_use]
mod socket;
#[macro_use]
mod stream;
mod lookup;
mod tcp;
mod udp;
mod unix;

pub use lookup::lookup;
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
pub use unix::{UnixDatagram, UnixListener, UnixStream};
