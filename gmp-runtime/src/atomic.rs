//! The atomics, mutexes, cells and statics that the protocols are written in: std's, or loom's
//! under `--cfg loom`.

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
pub(crate) use loom::cell::UnsafeCell;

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

/// Declares a `static`. Under loom each execution of a model gets a new one, which the model's first
/// thread must be the first to use. An array is written `[element; _]`.
macro_rules! process_static {
    ($(#[$meta:meta])* static $name:ident: $kind:ty = [$element:expr; _];) => {
        #[cfg(not(loom))]
        $(#[$meta])* static $name: $kind = [const { $element }; _];
        #[cfg(loom)]
        loom::lazy_static!(static ref $name: $kind = std::array::from_fn(|_| $element););
    };
    ($(#[$meta:meta])* static $name:ident: $kind:ty = $value:expr;) => {
        #[cfg(not(loom))]
        $(#[$meta])* static $name: $kind = $value;
        #[cfg(loom)]
        loom::lazy_static!(static ref $name: $kind = $value;);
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

macro_rules! published {
    ($($name:ident),+) => {$(
        impl Published for std::sync::atomic::$name {
            type Atomic = $name;

            #[cfg(not(loom))]
            #[inline(always)]
            fn view(&self) -> &$name {
                self
            }

            #[cfg(loom)]
            fn view(&self) -> &$name {
                type StandIns = std::collections::HashMap<usize, Box<$name>>;
                loom::lazy_static! {
                    static ref STAND_INS: std::sync::Mutex<StandIns> = Default::default();
                }
                let mut all = STAND_INS.lock().expect("the model has not failed");
                let stand_in = all.entry(std::ptr::from_ref(self).addr()).or_default();
                // SAFETY: the box stays in the map until the execution ends.
                unsafe { &*std::ptr::from_ref(&**stand_in) }
            }
        }
    )+};
}
published!(AtomicU32, AtomicU64);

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
