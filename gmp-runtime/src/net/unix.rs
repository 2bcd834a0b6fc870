//! Unix domain sockets.

use super::socket::{Direction, deepen_backlog, new_stream};
use crate::sync::Site;
use crate::time::sleep;
use crate::waiting;
use gmp_abi::WaitReason;
use rustix::net::{AddressFamily, SocketAddrUnix};
use std::future::poll_fn;
use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::panic::Location;
use std::path::Path;
use std::time::Duration;

/// Repeats `operation` while the peer's queue is full. Only a socket that is connected to a peer
/// can be told by epoll when it has room.
async fn until_room<T>(site: Site, mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut pause = Duration::from_micros(100);
    loop {
        poll_fn(waiting::proceed).await;
        match operation() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            outcome => return outcome,
        }
        waiting::recorded_as(WaitReason::Io, site, sleep(pause)).await;
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

socket! {
    /// A Unix socket that accepts connections.
    UnixListener(net::UnixListener)
}

impl UnixListener {
    /// Listens at `path`, which must not exist, and is not removed afterwards.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        let listener = net::UnixListener::bind(path)?;
        deepen_backlog(&listener)?;
        Self::from_std(listener)
    }

    /// Waits for a connection, and gives it with the peer's address.
    #[track_caller]
    pub fn accept(&self) -> impl Future<Output = io::Result<(UnixStream, SocketAddr)>> {
        self.0
            .operate(Direction::Read, Location::caller(), |listener| {
                let (stream, peer) = listener.accept()?;
                Ok((UnixStream::from_std(stream)?, peer))
            })
    }
}

socket! {
    /// A connection over a Unix socket.
    UnixStream(net::UnixStream)
}
stream!(UnixStream);

impl UnixStream {
    /// Connects to the listener at `path`, waiting if its backlog is full.
    #[track_caller]
    pub fn connect(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        let site = Location::caller();
        async move {
            let address = SocketAddrUnix::new(path.as_ref())?;
            let stream = new_stream(AddressFamily::UNIX)?;
            until_room(site, || Ok(rustix::net::connect(&stream, &address)?)).await?;
            Self::from_std(stream.into())
        }
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (a, b) = net::UnixStream::pair()?;
        Ok((Self::from_std(a)?, Self::from_std(b)?))
    }
}

socket! {
    /// A Unix socket for datagrams.
    UnixDatagram(net::UnixDatagram)
}
datagram!(UnixDatagram, SocketAddr);

impl UnixDatagram {
    /// Receives at `path`, which must not exist, and is not removed afterwards.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::from_std(net::UnixDatagram::bind(path)?)
    }

    /// A socket with no address.
    pub fn unbound() -> io::Result<Self> {
        Self::from_std(net::UnixDatagram::unbound()?)
    }

    /// Sets the one peer that [`Self::send`] sends to and that datagrams are taken from.
    pub fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.as_std().connect(path)
    }

    /// Sends a datagram to the socket at `path`, waiting if its queue is full. Gives its length.
    #[track_caller]
    pub fn send_to(
        &self,
        datagram: &[u8],
        path: impl AsRef<Path>,
    ) -> impl Future<Output = io::Result<usize>> {
        until_room(Location::caller(), move || {
            self.as_std().send_to(datagram, &path)
        })
    }
}
