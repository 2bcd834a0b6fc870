//! The atomics, mutexes, cells and statics that the protocols are written in: std's, or loom's
//! under `--cfg loom`.

#[cfg(loom)]
mod stand_in;

#[cfg(loom)]
use loom as source;
#[cfg(not(loom))]
use std as source;

pub(crate) use source::{
    hint::spin_loop,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence},
    sync::{Mutex, MutexGuard},
    thread::yield_now,
};
pub(crate) use std::sync::atomic::Ordering;

#[cfg(loom)]
pub(crate) use {
    loom::cell::UnsafeCell,
    stand_in::{track_access, track_zeroing},
};

/// `std::cell::UnsafeCell` with loom's interface.
#[cfg(not(loom))]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Makes a constructor `const`, except under loom, whose atomics cannot be built in a constant.
macro_rules! const_unless_loom {
    ($(#[$meta:meta])* $vis:vis fn $($rest:tt)*) => {
        #[cfg(not(loom))]
        $(#[$meta])* $vis const fn $($rest)*
        #[cfg(loom)]
        $(#[$meta])* $vis fn $($rest)*
    };
}

/// Declares a `static`. Under loom each execution of a model gets a new one, which the model's
/// first thread must be the first to use. An array is written `[element; _]`.
macro_rules! process_static {
    ($(#[$meta:meta])* static $name:ident: $kind:ty = [$element:expr; _];) => {
        #[cfg(not(loom))]
        $(#[$meta])* static $name: $kind = [const { $element }; _];
        #[cfg(loom)]
        ::loom::lazy_static!(static ref $name: $kind = std::array::from_fn(|_| $element););
    };
    ($(#[$meta:meta])* static $name:ident: $kind:ty = $value:expr;) => {
        #[cfg(not(loom))]
        $(#[$meta])* static $name: $kind = $value;
        #[cfg(loom)]
        ::loom::lazy_static!(static ref $name: $kind = $value;);
    };
}

/// A word of a published record that also takes part in a protocol.
pub(crate) trait Published {
    /// The same width of atomic, from this module.
    type Atomic;

    /// The word itself. Under loom it is a stand-in, which the model's first thread must be the
    /// first to ask for.
    fn view(&self) -> &Self::Atomic;
}

#[cfg(not(loom))]
impl Published for AtomicU32 {
    type Atomic = Self;

    #[inline(always)]
    fn view(&self) -> &Self {
        self
    }
}

#[cfg(not(loom))]
impl Published for AtomicU64 {
    type Atomic = Self;

    #[inline(always)]
    fn view(&self) -> &Self {
        self
    }
}

/// Says that the caller has the plain memory at this address to itself. Under loom, a model fails
/// if two such calls for one address are not ordered.
#[cfg(not(loom))]
#[inline(always)]
pub(crate) fn track_access(_address: usize) {}

/// Says that the kernel has zeroed this memory. Under loom, that zeroes the stand-ins in it.
#[cfg(not(loom))]
#[inline(always)]
pub(crate) fn track_zeroing(_addresses: std::ops::Range<usize>) {}

/// Keeps a value on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
