//! What all sockets share: a non-blocking descriptor in the poller, and calls that wait for it.

use crate::netpoll::{Registration, WaitSlot};
use crate::sync::{Semaphore, Site};
use crate::waiting;
use gmp_abi::WaitReason;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::task::{Context, Poll, ready};

pub(super) use crate::netpoll::Direction;

pub(super) struct Socket<S> {
    /// Declared first, since it must leave the poller before the descriptor is closed.
    registration: Registration,
    pub(super) inner: S,
    /// Held for the whole of a `write_all`.
    pub(super) write_turn: Semaphore,
}

impl<S: AsFd> Socket<S> {
    pub(super) fn new(inner: S) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&inner, true)?;
        Ok(Self {
            registration: Registration::new(inner.as_fd()),
            inner,
            write_turn: Semaphore::new(1),
        })
    }

    /// Makes `call` whenever the socket is ready, until it would not block.
    #[inline]
    pub(super) fn poll<T>(
        &self,
        slot: &mut WaitSlot,
        site: Site,
        cx: &mut Context,
        mut call: impl FnMut(&S) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        ready!(waiting::proceed(cx));
        let poll = self.registration.poll_io(slot, cx, || call(&self.inner));
        if poll.is_pending() {
            waiting::record(WaitReason::Io, site);
        }
        poll
    }

    /// [`Self::poll`] as a future.
    #[inline]
    pub(super) fn operate<T>(
        &self,
        direction: Direction,
        site: Site,
        mut call: impl FnMut(&S) -> io::Result<T>,
    ) -> impl Future<Output = io::Result<T>> {
        let mut slot = WaitSlot::of_future(direction);
        poll_fn(move |cx| self.poll(&mut slot, site, cx, &mut call))
    }
}

/// A non-blocking stream socket that is not yet connected.
pub(super) fn new_stream(family: AddressFamily) -> io::Result<OwnedFd> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    Ok(rustix::net::socket_with(
        family,
        SocketType::STREAM,
        flags,
        None,
    )?)
}

/// Raises a listener's backlog to `net.core.somaxconn`.
pub(super) fn deepen_backlog(listener: impl AsFd) -> io::Result<()> {
    Ok(rustix::net::listen(listener, i32::MAX)?)
}

/// Defines a socket that wraps one of std's.
macro_rules! socket {
    ($(#[$doc:meta])* $name:ident($std:ty)) => {
        $(#[$doc])*
        pub struct $name($crate::net::socket::Socket<$std>);

        impl $name {
            /// Adopts a socket, and makes it non-blocking.
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                $crate::net::socket::Socket::new(socket).map(Self)
            }

            /// The socket within, for its options and addresses. It must stay non-blocking.
            pub fn as_std(&self) -> &$std {
                &self.0.inner
            }
        }

        impl std::os::fd::AsFd for $name {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.as_std().as_fd()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.as_std().fmt(f)
            }
        }
    };
}
