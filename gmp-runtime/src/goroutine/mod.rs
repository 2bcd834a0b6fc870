//! The G: a header in a slab, with the goroutine's future, and later its result, right behind it.
//!
//! A G's memory is never unmapped, so any thread may read its atomics at any time. The rest
//! belongs to whoever the status says: the thread that made it runnable until that has queued it,
//! then the thread that dequeues it, until it parks.

mod body;
mod join;
mod local;
pub(crate) mod slab;
mod spawn;
mod state;
pub(crate) mod waker;

pub(crate) use body::contain;
pub use join::{JoinError, JoinHandle};
pub use local::LocalKey;
pub use spawn::go;
pub(crate) use spawn::{Identity, create};
pub(crate) use state::State;

use crate::atomic::Ordering::Relaxed;
use crate::sched::SharedM;
use gmp_abi::GRecord;
use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::task::Waker;

/// All zero is a dead G.
#[repr(C)]
pub(crate) struct G {
    pub(crate) record: GRecord,
    /// Where this G is in the slabs. It is set before the G is handed out.
    slot: Cell<u32>,
    sample_weight: Cell<u32>,
    vtable: Cell<Option<&'static body::Vtable>>,
    sample_start: Cell<u64>,
    extras: Cell<Option<NonNull<Extras>>>,
    /// Belongs to the G's thread while [`State::JOINER`] is set, and otherwise to the join handle.
    joiner: UnsafeCell<Option<Waker>>,
}

// SAFETY: the status word hands the cells from one thread to the next, as described above.
unsafe impl Sync for G {}

/// What few goroutines have.
#[derive(Default)]
pub(crate) struct Extras {
    locals: local::Values,
    /// The M that alone may run this goroutine, while [`State::LOCKED`] is set.
    pub(crate) locked_to: Cell<Option<&'static SharedM>>,
}

/// A wait in a run queue, or a run, that was chosen for a sampled probe.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) start: u64,
    pub(crate) weight: u32,
}

impl G {
    /// The G at an address from [`crate::publish::address`], or none for 0.
    ///
    /// # Safety
    /// The address is 0 or a G's.
    #[inline(always)]
    pub(crate) unsafe fn at(address: u64) -> Option<&'static G> {
        // SAFETY: slabs are never freed, and their provenance is exposed.
        unsafe { std::ptr::with_exposed_provenance::<G>(address as usize).as_ref() }
    }

    #[inline(always)]
    pub(crate) fn id(&self) -> u64 {
        self.record.id.load(Relaxed)
    }

    pub(crate) fn set_sample(&self, sample: Sample) {
        self.sample_start.set(sample.start);
        self.sample_weight.set(sample.weight);
    }

    #[inline(always)]
    pub(crate) fn take_sample(&self) -> Option<Sample> {
        (self.sample_weight.get() != 0).then(|| Sample {
            start: self.sample_start.get(),
            weight: self.sample_weight.take(),
        })
    }

    /// The extras, made on first use. They last until the goroutine ends.
    pub(crate) fn extras(&self) -> &Extras {
        let made = || NonNull::from(Box::leak(Box::default()));
        let extras = self.extras.get().unwrap_or_else(made);
        self.extras.set(Some(extras));
        // SAFETY: only `drop_extras` frees them, when none of the goroutine's code is under way.
        unsafe { extras.as_ref() }
    }

    /// Leaves the goroutine's locals alive for ever, for frames that will never be unwound.
    pub(crate) fn leak_extras(&self) {
        self.extras.set(None);
    }

    #[inline]
    fn drop_extras(&self) {
        #[cold]
        fn drop_all(g: &G) {
            g.extras().locals.drop_all();
            if let Some(extras) = g.extras.take() {
                // SAFETY: `extras` leaked this box, and none of the goroutine's code is under way.
                drop(unsafe { Box::from_raw(extras.as_ptr()) });
            }
        }
        if self.extras.get().is_some() {
            drop_all(self);
        }
    }
}
