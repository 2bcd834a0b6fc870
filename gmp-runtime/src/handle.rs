//! Reaching a runtime: from its own goroutines, and through a handle from anywhere.

use crate::builder::StartError;
use crate::goroutine::{self, Identity, JoinHandle};
use crate::sched::{M, Scheduler, blocking};

/// Starts goroutines on a runtime from any thread. It does not keep the runtime alive.
///
/// ```
/// use gmp_runtime::{Handle, Wait, blocking};
///
/// gmp_runtime::run(async {
///     let runtime = Handle::current();
///     let thread = std::thread::spawn(move || runtime.go(async { 6 * 7 }).wait());
///     assert_eq!(blocking(|| thread.join()).unwrap().unwrap(), 42);
/// });
/// ```
#[derive(Clone)]
pub struct Handle {
    scheduler: &'static Scheduler,
    epoch: u64,
}

impl Handle {
    /// The runtime of the calling goroutine.
    ///
    /// # Panics
    /// Outside a runtime.
    #[track_caller]
    pub fn current() -> Self {
        Self::of(M::expect("Handle::current"))
    }

    /// The runtime of the calling goroutine, if it is one.
    pub fn try_current() -> Option<Self> {
        M::current().map(Self::of)
    }

    fn of(m: &M) -> Self {
        let scheduler = m.scheduler();
        let epoch = scheduler.epoch();
        Self { scheduler, epoch }
    }

    /// Starts a goroutine, by way of the global queue. If the runtime has shut down, `future` is
    /// dropped and the join handle gives an error.
    #[track_caller]
    pub fn go<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let g = goroutine::create(M::current(), Identity::of::<F>(), future);
        self.scheduler.start(self.epoch, g);
        // SAFETY: a goroutine is born with the flag for a handle, and this is that handle.
        unsafe { JoinHandle::new(g) }
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Handle")
            .field(&self.scheduler.index)
            .finish()
    }
}

/// The id that probes and reports give the P on which the caller runs. None outside a goroutine,
/// in a [`blocking`] call, and after the P has been taken.
pub fn current_p() -> Option<usize> {
    Some(M::current()?.p()?.id)
}

/// How many goroutines of the caller's runtime have started and not ended.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn num_goroutine() -> usize {
    M::expect("num_goroutine").scheduler().goroutines()
}

/// The number of Ps of the caller's runtime.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn maxprocs() -> usize {
    M::expect("maxprocs").scheduler().maxprocs()
}

/// Changes the number of Ps of the caller's runtime, and returns what it was. It stops the world
/// for a moment; a goroutine that does not yield goes on without its P.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn set_maxprocs(count: usize) -> Result<usize, StartError> {
    let scheduler = M::expect("set_maxprocs").scheduler();
    blocking(|| scheduler.set_maxprocs(count))
}
