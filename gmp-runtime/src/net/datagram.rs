//! Sending and receiving for UDP and Unix datagram sockets alike.

/// Gives a socket the methods for datagrams.
macro_rules! datagram {
    ($name:ident, $address:ty) => {
        impl $name {
            /// Waits for a datagram, and gives its length. What does not fit is lost.
            #[track_caller]
            pub fn recv(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
                self.0
                    .operate(Direction::Read, Location::caller(), |socket| {
                        socket.recv(buffer)
                    })
            }

            /// Like [`Self::recv`], and also gives the sender's address.
            #[track_caller]
            pub fn recv_from(
                &self,
                buffer: &mut [u8],
            ) -> impl Future<Output = io::Result<(usize, $address)>> {
                self.0
                    .operate(Direction::Read, Location::caller(), |socket| {
                        socket.recv_from(buffer)
                    })
            }

            /// Sends a datagram to the connected peer, and gives its length.
            #[track_caller]
            pub fn send(&self, datagram: &[u8]) -> impl Future<Output = io::Result<usize>> {
                self.0
                    .operate(Direction::Write, Location::caller(), |socket| {
                        socket.send(datagram)
                    })
            }

            /// The address that it is bound to.
            pub fn local_addr(&self) -> io::Result<$address> {
                self.as_std().local_addr()
            }
        }
    };
}
