//! The G: a header in a slab, with the goroutine's future, and later its result, right behind it.
//!
//! # Who may touch what
//!
//! A G's memory is never unmapped, so any thread may read its atomics at any time. For the rest,
//! the status word ([`State`]) names one *owner*. Ownership passes only through that word, a run
//! queue or a pool's lock, each of which orders the old owner's writes before the new one's reads.
//!
//! | status | owner |
//! |---|---|
//! | dead, in a pool | whoever holds the pool's lock |
//! | dead, in an M's cache | that M's thread |
//! | dead, allocated for a new goroutine | the thread that spawns it |
//! | runnable | the thread that made it runnable, until that queues it; then the thread that dequeues it |
//! | running, syscall | the thread that runs it, with a P or without |
//! | waiting | nobody: the first to make it runnable becomes the owner |
//! | dead, with `HANDLE` | the join handle |
//!
//! | field | written by | read by |
//! |---|---|---|
//! | `record.state` | see the next table | any thread |
//! | the rest of `record` | the owner | any thread, and the agent; the G may be another goroutine's by then |
//! | `slot` | the allocator, before it first hands the G out | the owner, and shutdown once it has seen the G alive |
//! | `vtable` | the thread that spawns it | the owner |
//! | `sample_*`, `extras` | the owner | the owner |
//! | the future | the owner, which drops it when the goroutine ends | the owner |
//! | the result | the owner, before it sets `DONE` | the handle if `DONE` was set; else the owner, which drops it |
//! | `joiner`, with `JOINER` clear | the handle | the handle |
//! | `joiner`, with `JOINER` set | nobody, until the owner sets `DONE` and takes the waker | that owner |
//!
//! | part of the status word | changed by |
//! |---|---|
//! | the status | the owner; but from waiting to runnable by any waker, or by shutdown |
//! | `NOTIFIED` | set by a waker while the goroutine is not waiting; cleared by the owner as a run starts |
//! | `CANCELLED` | set by shutdown, in any status but dead |
//! | `HANDLE` | set at the spawn; cleared by the handle |
//! | `JOINER` | set and cleared by the handle, only while `DONE` is clear |
//! | `DONE` | set by the owner, only while `HANDLE` is set |
//! | `LOCKED` | the goroutine itself |
//! | the generation | the owner, which raises it as the goroutine ends; so no old waker matches |
//!
//! The G is freed by whichever comes second: the owner that makes it dead, or the handle that
//! clears `HANDLE`. The models in `sched::loom::{join, reuse, waking}` check these rules.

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
    /// Where this G is in the slabs.
    slot: Cell<u32>,
    sample_weight: Cell<u32>,
    vtable: Cell<Option<&'static body::Vtable>>,
    sample_start: Cell<u64>,
    extras: Cell<Option<NonNull<Extras>>>,
    /// The waker of whoever awaits the join handle.
    joiner: UnsafeCell<Option<Waker>>,
}

// SAFETY: each cell has one owner at a time, by the tables above.
unsafe impl Sync for G {}

/// The parts of a G that few goroutines need, and that are therefore allocated apart.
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
