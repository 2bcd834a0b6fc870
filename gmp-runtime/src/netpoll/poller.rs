//! One epoll instance. One thread at a time may sleep in it, and any may look without sleeping.

use super::readiness::{Direction, Readiness};
use crate::clock;
use crate::goroutine::waker;
use rustix::event::epoll::{self, Event, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::Waker;

/// As many as half a ring holds.
const BATCH: usize = 128;

const AT_ONCE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 0,
};

pub(crate) struct Poller {
    /// The index of its runtime.
    pub(crate) index: usize,
    epoll: OwnedFd,
    /// In the instance with no record, level-triggered. Only the sleeper resets it.
    interrupt: OwnedFd,
    sockets: AtomicUsize,
    has_sleeper: AtomicBool,
    last_poll: AtomicU64,
}

/// Events that have been read and must be dispatched.
pub(crate) struct Events {
    list: [MaybeUninit<Event>; BATCH],
    len: usize,
}

impl Poller {
    pub(crate) fn new(index: usize) -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let interrupt = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        epoll::add(&epoll, &interrupt, EventData::new_u64(0), EventFlags::IN)?;
        Ok(Self {
            index,
            epoll,
            interrupt,
            sockets: AtomicUsize::new(0),
            has_sleeper: AtomicBool::new(false),
            last_poll: AtomicU64::new(0),
        })
    }

    pub(super) fn add(&self, fd: BorrowedFd<'_>, readiness: &'static Readiness) -> io::Result<()> {
        let record = EventData::new_ptr(std::ptr::from_ref(readiness).cast_mut().cast());
        let interest = EventFlags::IN | EventFlags::OUT | EventFlags::RDHUP | EventFlags::ET;
        epoll::add(&self.epoll, fd, record, interest)?;
        self.sockets.fetch_add(1, Relaxed);
        Ok(())
    }

    pub(super) fn remove(&self, fd: BorrowedFd<'_>) {
        epoll::delete(&self.epoll, fd).ok();
        self.sockets.fetch_sub(1, Relaxed);
    }

    /// The two descriptors that it needs in order to be polled and interrupted.
    pub(crate) fn descriptors(&self) -> [RawFd; 2] {
        [self.epoll.as_raw_fd(), self.interrupt.as_raw_fd()]
    }

    #[inline]
    pub(crate) fn has_sockets(&self) -> bool {
        self.sockets.load(Relaxed) != 0
    }

    /// Whether there are sockets, and nobody has looked at them for `interval`.
    #[inline]
    pub(crate) fn is_neglected(&self, now: u64, interval: u64) -> bool {
        self.has_sockets()
            && !self.has_sleeper.load(Relaxed)
            && now.saturating_sub(self.last_poll.load(Relaxed)) >= interval
    }

    /// Passes the wakers of what is ready now to `wake`.
    pub(crate) fn poll(&self, now: u64, wake: impl FnMut(Waker)) {
        self.last_poll.store(now, Relaxed);
        self.read(Some(&AT_ONCE)).dispatch(wake);
    }

    /// Whether [`Self::poll`] would find anything.
    pub(crate) fn has_events(&self) -> bool {
        self.becomes_readable(&AT_ONCE)
    }

    fn becomes_readable(&self, within: &Timespec) -> bool {
        poll(&mut [PollFd::new(&self.epoll, PollFlags::IN)], Some(within)) == Ok(1)
    }

    fn read(&self, timeout: Option<&Timespec>) -> Events {
        let mut list = [MaybeUninit::uninit(); BATCH];
        let len = epoll::wait(&self.epoll, &mut list, timeout).map_or(0, |(read, _)| read.len());
        Events { list, len }
    }

    /// Sleeps until there are events, an interruption or `deadline`.
    pub(crate) fn wait_until(&self, deadline: u64) -> Option<Events> {
        self.has_sleeper.store(true, Relaxed);
        // epoll's own timeout counts in milliseconds.
        let events = match clock::timeout(deadline) {
            None => Some(self.read(None)),
            Some(timeout) => self
                .becomes_readable(&timeout)
                .then(|| self.read(Some(&AT_ONCE))),
        };
        self.has_sleeper.store(false, Relaxed);
        let events = events?;
        self.last_poll.store(clock::now(), Relaxed);
        let sockets = events.sockets().count();
        if sockets < events.len {
            rustix::io::read(&self.interrupt, &mut [0; 8]).ok();
        }
        (sockets > 0).then_some(events)
    }

    /// Ends the current or the next [`Self::wait_until`].
    pub(crate) fn interrupt(&self) {
        rustix::io::write(&self.interrupt, &1u64.to_ne_bytes()).ok();
    }

    /// Wakes whatever may rely on this poller, which nobody is going to poll for a while.
    pub(crate) fn wake_all(&self) {
        if self.has_sockets() {
            for readiness in Readiness::all() {
                readiness.signal(Direction::Read, &mut waker::wake_contained);
                readiness.signal(Direction::Write, &mut waker::wake_contained);
            }
        }
    }
}

impl Events {
    fn sockets(&self) -> impl Iterator<Item = (&'static Readiness, EventFlags)> {
        self.list[..self.len].iter().filter_map(|event| {
            // SAFETY: the kernel wrote the first `len` events.
            let Event { flags, data, .. } = unsafe { event.assume_init() };
            // SAFETY: the data is null or a record from `add`, and those are never freed.
            Some((unsafe { data.ptr().cast::<Readiness>().as_ref() }?, flags))
        })
    }

    pub(crate) fn dispatch(&self, mut wake: impl FnMut(Waker)) {
        let failed = EventFlags::HUP | EventFlags::ERR;
        let sides = [
            (Direction::Read, EventFlags::IN | EventFlags::RDHUP | failed),
            (Direction::Write, EventFlags::OUT | failed),
        ];
        for (readiness, flags) in self.sockets() {
            for (direction, ready) in sides {
                if flags.intersects(ready) {
                    readiness.signal(direction, &mut wake);
                }
            }
        }
    }
}
