//! TCP listeners and streams.

use super::lookup::{lookup, resolve};
use super::socket::{Direction, Socket, deepen_backlog, new_stream};
use crate::sync::Site;
use rustix::io::Errno;
use rustix::net::AddressFamily;
use std::io;
use std::net::{self, SocketAddr, ToSocketAddrs};
use std::panic::Location;

socket! {
    /// A TCP socket that accepts connections.
    TcpListener(net::TcpListener)
}

impl TcpListener {
    /// Listens on the first of the addresses that can be bound, with the system's longest backlog.
    /// To put a time limit on a host name, [`lookup`] it first.
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let listener = net::TcpListener::bind(&*resolve(address)?)?;
        deepen_backlog(&listener)?;
        Self::from_std(listener)
    }

    /// Waits for a connection, and gives it with the peer's address.
    #[track_caller]
    pub fn accept(&self) -> impl Future<Output = io::Result<(TcpStream, SocketAddr)>> {
        self.0
            .operate(Direction::Read, Location::caller(), |listener| {
                let (stream, peer) = listener.accept()?;
                stream.set_nodelay(true)?;
                Ok((TcpStream::from_std(stream)?, peer))
            })
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.as_std().local_addr()
    }
}

socket! {
    /// A TCP connection. As in Go, `connect` and `accept` set `TCP_NODELAY`.
    TcpStream(net::TcpStream)
}
stream!(TcpStream);

impl TcpStream {
    /// Connects to the first of the addresses that answers. A host name is found by [`lookup`].
    #[track_caller]
    pub fn connect(address: impl ToSocketAddrs) -> impl Future<Output = io::Result<Self>> {
        let (site, addresses) = (Location::caller(), lookup(address));
        async move {
            let mut outcome = Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "no address to connect to",
            ));
            for address in addresses.await? {
                outcome = Self::connect_to(address, site).await;
                if outcome.is_ok() {
                    break;
                }
            }
            outcome
        }
    }

    async fn connect_to(address: SocketAddr, site: Site) -> io::Result<Self> {
        let family = if address.is_ipv4() {
            AddressFamily::INET
        } else {
            AddressFamily::INET6
        };
        let stream = net::TcpStream::from(new_stream(family)?);
        stream.set_nodelay(true)?;
        match rustix::net::connect(&stream, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(error) => return Err(error.into()),
        }
        let socket = Socket::new(stream)?;
        // Connecting again tells how the first attempt went.
        let outcome = |stream: &net::TcpStream| match rustix::net::connect(stream, &address) {
            Ok(()) | Err(Errno::ISCONN) => Ok(()),
            Err(Errno::ALREADY) => Err(io::ErrorKind::WouldBlock.into()),
            Err(error) => Err(error.into()),
        };
        socket.operate(Direction::Write, site, outcome).await?;
        Ok(Self(socket))
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.as_std().local_addr()
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.as_std().peer_addr()
    }
}
