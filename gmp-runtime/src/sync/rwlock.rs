//! A read-write lock: a semaphore of which a reader takes one permit and a writer all.

use super::map::map;
use super::{Permit, Semaphore};
use crate::waiting;
use gmp_abi::WaitReason;
use std::cell::UnsafeCell;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::Location;

const ALL: u32 = u32::MAX;

/// A lock for many readers or one writer, whose guards may be held across a wait.
///
/// It is granted in order, so a waiting writer holds back later readers. As in Go, a goroutine
/// that takes a second read lock can therefore deadlock. A panic does not poison it.
pub struct RwLock<T: ?Sized> {
    permits: Semaphore,
    value: UnsafeCell<T>,
}

// SAFETY: readers share the value, and a writer has it alone.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    const_unless_loom! {
        /// An unlocked lock.
        pub fn new(value: T) -> Self {
            Self {
                permits: Semaphore::new(ALL),
                value: UnsafeCell::new(value),
            }
        }
    }

    /// The value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> impl Future<Output = ReadGuard<'_, T>> {
        let permit = self
            .permits
            .acquire_for(1, WaitReason::Mutex, Location::caller());
        map(permit, |_permit| ReadGuard {
            lock: self,
            _permit,
        })
    }

    /// Waits for exclusive access.
    #[inline]
    #[track_caller]
    pub fn write(&self) -> impl Future<Output = WriteGuard<'_, T>> {
        let permit = self
            .permits
            .acquire_for(ALL, WaitReason::Mutex, Location::caller());
        map(permit, |permit| WriteGuard::new(self, permit))
    }

    /// Takes shared access if no writer holds the lock or waits for it.
    pub fn try_read(&self) -> Option<ReadGuard<'_, T>> {
        let _permit = self.permits.try_acquire(1)?;
        Some(ReadGuard {
            lock: self,
            _permit,
        })
    }

    /// Takes exclusive access if the lock is free.
    pub fn try_write(&self) -> Option<WriteGuard<'_, T>> {
        Some(WriteGuard::new(self, self.permits.try_acquire(ALL)?))
    }

    /// The value, which an exclusive borrow needs no lock for.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.try_read() {
            Some(value) => f.debug_tuple("RwLock").field(&&*value).finish(),
            None => f.write_str("RwLock(<locked>)"),
        }
    }
}

/// Shared access to a [`RwLock`]'s value.
#[must_use = "the lock is released at once if the guard is not kept"]
pub struct ReadGuard<'a, T: ?Sized> {
    lock: &'a RwLock<T>,
    _permit: Permit<'a>,
}

impl<T: ?Sized> Deref for ReadGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: a writer needs the permit that this guard holds.
        unsafe { &*self.lock.value.get() }
    }
}

/// Exclusive access to a [`RwLock`]'s value.
#[must_use = "the lock is released at once if the guard is not kept"]
pub struct WriteGuard<'a, T: ?Sized> {
    lock: &'a RwLock<T>,
    _permit: Permit<'a>,
}

impl<'a, T: ?Sized> WriteGuard<'a, T> {
    #[inline]
    fn new(lock: &'a RwLock<T>, _permit: Permit<'a>) -> Self {
        waiting::record_use(&lock.permits.record);
        Self { lock, _permit }
    }
}

impl<T: ?Sized> Drop for WriteGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        waiting::record_release(&self.lock.permits.record);
    }
}

impl<T: ?Sized> Deref for WriteGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds every permit.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T: ?Sized> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds every permit, and is borrowed exclusively.
        unsafe { &mut *self.lock.value.get() }
    }
}
