//! A socket's membership of the pollers.

use super::Poller;
use super::readiness::{Readiness, Ready, WaitSlot};
use crate::background;
use crate::lock::{Lock, Rank};
use crate::sched::M;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

/// Tells when a non-blocking file may be read or written. It must be dropped before the file is
/// closed. Any number of goroutines and threads may wait on it.
pub(crate) struct Registration {
    fd: RawFd,
    readiness: &'static Readiness,
    /// The index of one of `pollers`, so that most waits need not take the lock.
    latest: AtomicUsize,
    pollers: Lock<Vec<&'static Poller>>,
}

impl Registration {
    pub(crate) fn new(fd: BorrowedFd<'_>) -> Self {
        Self {
            fd: fd.as_raw_fd(),
            readiness: Readiness::claim(),
            latest: AtomicUsize::new(usize::MAX),
            pollers: Lock::new(Rank::SocketPollers, Vec::new()),
        }
    }

    /// Ready when a call in the direction of `place` is worth trying.
    #[inline]
    fn poll_ready(&self, slot: &mut WaitSlot, cx: &mut Context<'_>) -> Poll<io::Result<Ready>> {
        if let Some(ready) = self.readiness.check(slot.direction) {
            return Poll::Ready(Ok(ready));
        }
        let ready = self.readiness.wait(slot, cx.waker());
        // After the waker is in place, so that a runtime that shuts down either wakes it or is
        // seen to have gone.
        self.join_current_poller()?;
        ready.map_or(Poll::Pending, |ready| Poll::Ready(Ok(ready)))
    }

    /// Tries `call` whenever the direction is ready, until it does not fail with `WouldBlock`.
    /// The caller does `waiting::proceed` and `waiting::record`.
    pub(crate) fn poll_io<T>(
        &self,
        slot: &mut WaitSlot,
        cx: &mut Context<'_>,
        mut call: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        loop {
            let ready = ready!(self.poll_ready(slot, cx))?;
            match call() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.readiness.clear(ready)
                }
                result => return Poll::Ready(result),
            }
        }
    }

    fn fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the file outlives its registration.
        unsafe { BorrowedFd::borrow_raw(self.fd) }
    }

    fn join_current_poller(&self) -> io::Result<()> {
        let m = M::current().filter(|m| m.scheduler().maxprocs() != 0);
        let poller = match m {
            Some(m) => &m.scheduler().poller,
            None => &background::get()?.poller,
        };
        if self.latest.load(Relaxed) == poller.index {
            return Ok(());
        }
        let mut pollers = self.pollers.lock();
        if !pollers.iter().any(|joined| joined.index == poller.index) {
            poller.add(self.fd(), self.readiness)?;
            pollers.push(poller);
            if let Some(m) = m.filter(|m| m.p().is_none()) {
                m.scheduler().announce_work();
            }
        }
        self.latest.store(poller.index, Relaxed);
        Ok(())
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let pollers = self.pollers.lock();
        pollers.iter().for_each(|poller| poller.remove(self.fd()));
        // Releasing drops wakers, which are user code.
        drop(pollers);
        self.readiness.release();
    }
}
