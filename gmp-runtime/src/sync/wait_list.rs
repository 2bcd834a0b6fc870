//! A queue of waiters that live inside their futures, so that waiting allocates nothing.
//!
//! A [`Waiter`] belongs to its future, except while it is [`Status::Queued`]: then it belongs to
//! the holder of the latch around its [`WaitList`]. Whoever takes it off the list gives it back by
//! storing another status, and does not touch it again. So a future that has been served learns of
//! it with one load.
//!
//! A future removes its waiter when it is dropped. One that is forgotten instead stays valid,
//! because pinned memory cannot be reused without a drop.

use crate::atomic::{AtomicU8, UnsafeCell};
use std::marker::PhantomPinned;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Status {
    /// On no list, and owed nothing.
    Idle,
    /// On a list.
    Queued,
    /// Taken off to try again, with the duty to pass the turn on if it does not.
    Woken,
    /// Taken off with its operation done for it.
    Served,
}

type Link<D> = Option<NonNull<Waiter<D>>>;

pub(crate) struct Waiter<D> {
    status: AtomicU8,
    /// Written on joining a list. Most waiters never do, and are cheaper to make without it.
    place: UnsafeCell<MaybeUninit<Place<D>>>,
    data: UnsafeCell<D>,
    _pinned: PhantomPinned,
}

struct Place<D> {
    previous: Link<D>,
    next: Link<D>,
    waker: Option<Waker>,
}

// SAFETY: the links are followed only under the list's latch, and the data has one owner at a time.
unsafe impl<D: Send> Send for Waiter<D> {}
// SAFETY: the safe methods of a shared waiter touch only its atomic status.
unsafe impl<D: Send> Sync for Waiter<D> {}

impl<D> Waiter<D> {
    #[inline]
    pub(crate) fn new(data: D) -> Self {
        Self {
            status: AtomicU8::new(Status::Idle as u8),
            place: UnsafeCell::new(MaybeUninit::uninit()),
            data: UnsafeCell::new(data),
            _pinned: PhantomPinned,
        }
    }

    #[inline]
    pub(crate) fn status(&self) -> Status {
        // SAFETY: only statuses are stored there.
        unsafe { std::mem::transmute::<u8, Status>(self.status.load(Acquire)) }
    }

    /// Makes a waiter that is not queued idle again.
    #[inline]
    pub(crate) fn reset(&self) {
        self.status.store(Status::Idle as u8, Relaxed);
    }

    /// # Safety
    /// The caller owns the waiter, as the module describes, for as long as it uses the result.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "the status says who has it")]
    pub(crate) unsafe fn data(&self) -> &mut D {
        // SAFETY: the caller owns the waiter.
        self.data.with_mut(|data| unsafe { &mut *data })
    }

    /// # Safety
    /// As for [`Self::data`], and the waiter is queued.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "the status says who has it")]
    unsafe fn place(&self) -> &mut Place<D> {
        // SAFETY: the caller owns the waiter, whose place was written when it was queued.
        self.place
            .with_mut(|place| unsafe { (*place).assume_init_mut() })
    }
}

pub(crate) struct WaitList<D> {
    first: Link<D>,
    last: Link<D>,
    len: usize,
}

// SAFETY: the list owns its waiters' data while they are queued.
unsafe impl<D: Send> Send for WaitList<D> {}

impl<D> WaitList<D> {
    pub(crate) const fn new() -> Self {
        Self {
            first: None,
            last: None,
            len: 0,
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    /// The caller owns `waiter`, which is on no list, and sees it off this one before dropping it.
    #[inline]
    pub(crate) unsafe fn push_back(&mut self, waiter: Pin<&Waiter<D>>, waker: Option<Waker>) {
        // SAFETY: the caller's contract is the same, and nothing follows the last.
        unsafe { self.link(self.last, &waiter, None, waker) }
    }

    /// # Safety
    /// As for [`Self::push_back`].
    pub(crate) unsafe fn push_front(&mut self, waiter: Pin<&Waiter<D>>, waker: Option<Waker>) {
        // SAFETY: the caller's contract is the same, and nothing precedes the first.
        unsafe { self.link(None, &waiter, self.first, waker) }
    }

    /// # Safety
    /// As for [`Self::push_back`], and `previous` and `next` are neighbours in this list.
    #[inline]
    unsafe fn link(
        &mut self,
        previous: Link<D>,
        waiter: &Waiter<D>,
        next: Link<D>,
        waker: Option<Waker>,
    ) {
        let this = Some(NonNull::from(waiter));
        // SAFETY: the caller owns the waiter, and the list its neighbours.
        unsafe {
            let place = MaybeUninit::new(Place {
                previous,
                next,
                waker,
            });
            waiter.place.with_mut(|slot| slot.write(place));
            *self.link_after(previous) = this;
            *self.link_before(next) = this;
        }
        self.len += 1;
        waiter.status.store(Status::Queued as u8, Relaxed);
    }

    /// # Safety
    /// `waiter` is in this list, or is `None` for its start.
    #[inline]
    unsafe fn link_after(&mut self, waiter: Link<D>) -> &mut Link<D> {
        match waiter {
            // SAFETY: the list owns its waiters.
            Some(waiter) => unsafe { &mut waiter.as_ref().place().next },
            None => &mut self.first,
        }
    }

    /// # Safety
    /// `waiter` is in this list, or is `None` for its end.
    #[inline]
    unsafe fn link_before(&mut self, waiter: Link<D>) -> &mut Link<D> {
        match waiter {
            // SAFETY: the list owns its waiters.
            Some(waiter) => unsafe { &mut waiter.as_ref().place().previous },
            None => &mut self.last,
        }
    }

    /// The waiter that has been here longest.
    #[inline]
    pub(crate) fn front(&mut self) -> Option<Entry<'_, D>> {
        let waiter = self.first?;
        Some(Entry { list: self, waiter })
    }

    /// The entry of `waiter`, if it is still queued.
    ///
    /// # Safety
    /// `waiter` is on no other list.
    #[inline]
    pub(crate) unsafe fn entry(&mut self, waiter: &Waiter<D>) -> Option<Entry<'_, D>> {
        (waiter.status() == Status::Queued).then(|| Entry {
            list: self,
            waiter: waiter.into(),
        })
    }

    /// The first waiter for whose data `test` holds.
    #[inline]
    pub(crate) fn find(&mut self, mut test: impl FnMut(&D) -> bool) -> Option<Entry<'_, D>> {
        let mut waiter = self.first?;
        // SAFETY: the list owns its waiters.
        unsafe {
            while !test(waiter.as_ref().data()) {
                waiter = waiter.as_ref().place().next?;
            }
        }
        Some(Entry { list: self, waiter })
    }

    /// Whether `test` holds for the data of any waiter.
    #[inline]
    pub(crate) fn any(&mut self, test: impl FnMut(&D) -> bool) -> bool {
        self.find(test).is_some()
    }
}

/// A waiter in a list.
pub(crate) struct Entry<'a, D> {
    list: &'a mut WaitList<D>,
    waiter: NonNull<Waiter<D>>,
}

impl<D> Entry<'_, D> {
    #[inline]
    fn place(&mut self) -> &mut Place<D> {
        // SAFETY: the list owns its waiters, and is borrowed exclusively.
        unsafe { self.waiter.as_ref().place() }
    }

    #[inline]
    pub(crate) fn data(&mut self) -> &mut D {
        // SAFETY: the list owns its waiters, and is borrowed exclusively.
        unsafe { self.waiter.as_ref().data() }
    }

    /// Whether it is the only one.
    pub(crate) fn is_alone(&self) -> bool {
        self.list.first == self.list.last
    }

    /// Sets the waker, and returns the old one to be dropped outside the latch.
    #[must_use]
    pub(crate) fn replace_waker(mut self, waker: Waker) -> Option<Waker> {
        self.place().waker.replace(waker)
    }

    /// Takes the waker of a waiter that stays, for use outside the latch.
    #[inline]
    #[must_use]
    pub(crate) fn take_waker(&mut self) -> Option<Waker> {
        self.place().waker.take()
    }

    /// Gives the waiter back to its future, and returns its waker for use outside the latch.
    #[inline]
    #[must_use]
    pub(crate) fn remove(mut self, status: Status) -> Option<Waker> {
        let place = self.place();
        let (previous, next, waker) = (place.previous, place.next, place.waker.take());
        self.list.len -= 1;
        // SAFETY: the neighbours are in the list, and the waiter is valid until the store.
        unsafe {
            *self.list.link_after(previous) = next;
            *self.list.link_before(next) = previous;
            self.waiter.as_ref().status.store(status as u8, Release);
        }
        waker
    }
}

impl<D> super::latch::Latch<WaitList<D>> {
    /// Sets the waker of a waiter whose future is polled again. False if it is no longer queued.
    ///
    /// # Safety
    /// `waiter` is on no other list.
    pub(crate) unsafe fn stay(&self, waiter: &Waiter<D>, waker: &Waker) -> bool {
        let waker = waker.clone();
        let mut list = self.lock();
        // SAFETY: the caller's contract is the same.
        let Some(entry) = (unsafe { list.entry(waiter) }) else {
            return false;
        };
        let old = entry.replace_waker(waker);
        drop((list, old));
        true
    }
}

/// Wakes what [`Entry::remove`] returned.
#[inline]
pub(crate) fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        waker.wake();
    }
}
