//! The elements of an array that the agent shares with the kernel programs, lent one at a time.

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::io;
use std::marker::PhantomData;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

/// An array of `T`, of which the programs change only the atomic parts.
pub struct Pool<T> {
    memory: MmapRaw,
    /// Oldest first, so that a program that still has an element in hand is long done by its reuse.
    free: Mutex<VecDeque<u32>>,
    elements: PhantomData<T>,
}

impl<T> Pool<T> {
    /// The elements of an array map.
    pub(super) fn shared(map: BorrowedFd, len: u32) -> io::Result<Arc<Self>> {
        Ok(Self::over(Self::options(len).map_raw(&map)?, len))
    }

    /// Elements that only the agent sees.
    pub fn private(len: u32) -> io::Result<Arc<Self>> {
        Ok(Self::over(Self::options(len).map_anon()?.into(), len))
    }

    fn options(len: u32) -> MmapOptions {
        // The kernel rounds each element up to 8 bytes.
        const { assert!(size_of::<T>().is_multiple_of(8) && !std::mem::needs_drop::<T>()) };
        let mut options = MmapOptions::new();
        options.len(len as usize * size_of::<T>());
        options
    }

    fn over(memory: MmapRaw, len: u32) -> Arc<Self> {
        Arc::new(Self {
            memory,
            free: Mutex::new((0..len).collect()),
            elements: PhantomData,
        })
    }

    /// Puts `value` in a free element, if there is one.
    pub fn lease(self: &Arc<Self>, value: T) -> Option<Lease<T>> {
        let index = self.free.lock().pop_front()?;
        let element = self
            .memory
            .as_mut_ptr()
            .cast::<T>()
            .wrapping_add(index as usize);
        // SAFETY: the element is inside the mapping and aligned, and no lease has it.
        unsafe { element.write(value) };
        let pool = self.clone();
        Some(Lease {
            element,
            pool,
            index,
        })
    }
}

/// One element of a [`Pool`], which gets it back when this is dropped.
pub struct Lease<T> {
    element: *const T,
    pool: Arc<Pool<T>>,
    index: u32,
}

// SAFETY: it gives only shared access to the element.
unsafe impl<T: Send + Sync> Send for Lease<T> {}
// SAFETY: the same.
unsafe impl<T: Send + Sync> Sync for Lease<T> {}

impl<T> Lease<T> {
    /// The element's key in the map.
    pub fn index(&self) -> u32 {
        self.index
    }
}

impl<T> std::ops::Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: `lease` initialised the element, and the pool keeps the mapping alive.
        unsafe { &*self.element }
    }
}

impl<T> Drop for Lease<T> {
    fn drop(&mut self) {
        self.pool.free.lock().push_back(self.index);
    }
}
