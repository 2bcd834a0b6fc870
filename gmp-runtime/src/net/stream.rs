//! Reading and writing for TCP and Unix streams alike.

use super::socket::{Direction, Socket};
use crate::netpoll::WaitSlot;
use crate::sync::Site;
use gmp_abi::WaitReason;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags};
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::AsFd;
use std::task::{Context, Poll};

/// The most slices that the kernel takes in one call.
const MAX_SLICES: usize = 1024;

// These call the kernel directly: the C library's wrappers add a check for thread cancellation.
impl<S: AsFd> Socket<S> {
    #[inline]
    pub(super) fn poll_read(
        &self,
        slot: &mut WaitSlot,
        site: Site,
        cx: &mut Context,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if buffer.is_empty() {
            return Poll::Ready(Ok(0));
        }
        self.poll(slot, site, cx, |socket| {
            Ok(rustix::net::recv(socket, &mut *buffer, RecvFlags::empty())?.0)
        })
    }

    #[inline]
    pub(super) fn poll_write(
        &self,
        slot: &mut WaitSlot,
        site: Site,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll(slot, site, cx, |socket| {
            Ok(rustix::net::send(socket, bytes, SendFlags::NOSIGNAL)?)
        })
    }

    pub(super) fn poll_write_vectored(
        &self,
        slot: &mut WaitSlot,
        site: Site,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let slices = &slices[..slices.len().min(MAX_SLICES)];
        self.poll(slot, site, cx, |socket| {
            Ok(rustix::net::sendmsg(
                socket,
                slices,
                &mut SendAncillaryBuffer::default(),
                SendFlags::NOSIGNAL,
            )?)
        })
    }

    #[inline]
    pub(super) fn read(
        &self,
        site: Site,
        buffer: &mut [u8],
    ) -> impl Future<Output = io::Result<usize>> {
        let mut slot = WaitSlot::of_future(Direction::Read);
        poll_fn(move |cx| self.poll_read(&mut slot, site, cx, buffer))
    }

    #[inline]
    pub(super) fn write(
        &self,
        site: Site,
        bytes: &[u8],
    ) -> impl Future<Output = io::Result<usize>> {
        let mut slot = WaitSlot::of_future(Direction::Write);
        poll_fn(move |cx| self.poll_write(&mut slot, site, cx, bytes))
    }

    pub(super) async fn read_exact(&self, site: Site, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            match self.read(site, buffer).await? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                read => buffer = &mut buffer[read..],
            }
        }
        Ok(())
    }

    pub(super) async fn write_all(&self, site: Site, mut bytes: &[u8]) -> io::Result<()> {
        let _turn = self.write_turn.acquire_for(1, WaitReason::Io, site).await;
        while !bytes.is_empty() {
            match self.write(site, bytes).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => bytes = &bytes[written..],
            }
        }
        Ok(())
    }
}

/// Gives a socket the methods and traits of a stream.
macro_rules! stream {
    ($name:ident) => {
        impl $name {
            /// Waits for some bytes, and gives how many it read: 0 at the end of the stream.
            #[track_caller]
            pub fn read(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
                self.0.read(Location::caller(), buffer)
            }

            /// Fills `buffer`, or fails with `UnexpectedEof`.
            #[track_caller]
            pub fn read_exact(&self, buffer: &mut [u8]) -> impl Future<Output = io::Result<()>> {
                self.0.read_exact(Location::caller(), buffer)
            }

            /// Waits for room, and gives how many of the bytes it wrote.
            #[track_caller]
            pub fn write(&self, bytes: &[u8]) -> impl Future<Output = io::Result<usize>> {
                self.0.write(Location::caller(), bytes)
            }

            /// Writes all the bytes, with no other `write_all` in between.
            #[track_caller]
            pub fn write_all(&self, bytes: &[u8]) -> impl Future<Output = io::Result<()>> {
                self.0.write_all(Location::caller(), bytes)
            }

            /// Ends one or both directions, which also ends the waits on them.
            pub fn shutdown(&self, how: std::net::Shutdown) -> io::Result<()> {
                self.as_std().shutdown(how)
            }
        }

        stream!(@traits $name);
        stream!(@traits &$name);
    };
    (@traits $stream:ty) => {
        const _: () = {
            use $crate::netpoll::WaitSlot;
            use std::pin::Pin;
            use std::task::{Context, Poll};

            impl futures_io::AsyncRead for $stream {
                #[track_caller]
                fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
                    self.0.poll_read(&mut WaitSlot::of_task(Direction::Read), Location::caller(), cx, buffer)
                }
            }

            impl futures_io::AsyncWrite for $stream {
                #[track_caller]
                fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
                    self.0.poll_write(&mut WaitSlot::of_task(Direction::Write), Location::caller(), cx, bytes)
                }

                #[track_caller]
                fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context, slices: &[io::IoSlice]) -> Poll<io::Result<usize>> {
                    self.0.poll_write_vectored(&mut WaitSlot::of_task(Direction::Write), Location::caller(), cx, slices)
                }

                fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
                    Poll::Ready(Ok(()))
                }

                fn poll_close(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
                    Poll::Ready(self.shutdown(std::net::Shutdown::Write))
                }
            }
        };
    };
}
