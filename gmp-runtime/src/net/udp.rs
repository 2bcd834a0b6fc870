//! UDP sockets.

use super::lookup::resolve;
use super::socket::Direction;
use std::io;
use std::net::{self, SocketAddr, ToSocketAddrs};
use std::panic::Location;

socket! {
    /// A UDP socket.
    UdpSocket(net::UdpSocket)
}
datagram!(UdpSocket, SocketAddr);

impl UdpSocket {
    /// Binds the first of the addresses that can be bound. To put a time limit on a host name,
    /// [`lookup`](super::lookup()) it first.
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::from_std(net::UdpSocket::bind(&*resolve(address)?)?)
    }

    /// Sets the one peer that [`Self::send`] sends to and that datagrams are taken from. A host
    /// name is as in [`Self::bind`].
    pub fn connect(&self, address: impl ToSocketAddrs) -> io::Result<()> {
        self.as_std().connect(&*resolve(address)?)
    }

    /// Sends a datagram to `peer`, and gives its length.
    #[track_caller]
    pub fn send_to(
        &self,
        datagram: &[u8],
        peer: SocketAddr,
    ) -> impl Future<Output = io::Result<usize>> {
        self.0
            .operate(Direction::Write, Location::caller(), move |socket| {
                socket.send_to(datagram, peer)
            })
    }
}
