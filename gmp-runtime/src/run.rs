//! A runtime's life, on the thread that calls `run`.

use crate::builder::{Builder, StartError};
use crate::clock::{self, MILLISECOND, NEVER};
use crate::goroutine::{self, Identity, JoinError, JoinHandle};
use crate::note::Note;
use crate::publish;
use crate::sched::{Scheduler, blocking};
use crate::stackful;
use std::sync::Arc;
use std::task::{Wake, Waker};

/// How soon to try again when the kernel refuses a thread.
const RETRY: u64 = 10 * MILLISECOND;

/// Starts a runtime with the default settings, runs `main` as its first goroutine, and shuts it
/// down when that ends. See [`Builder::run`].
#[track_caller]
pub fn run<F>(main: F) -> F::Output
where
    F: Future + Send,
    F::Output: Send,
{
    Builder::new().run(main)
}

impl Builder {
    /// Starts a runtime and runs `main` as its first goroutine. When that ends, the other
    /// goroutines are dropped, except that one which does not yield is left to its thread.
    ///
    /// # Panics
    /// If `main` does, or if the runtime cannot start.
    #[track_caller]
    pub fn run<F>(&self, main: F) -> F::Output
    where
        F: Future + Send,
        F::Output: Send,
    {
        match self.try_run(main) {
            Ok(output) => output,
            Err(error) => panic!("gmp-runtime: {error}"),
        }
    }

    /// Like [`Self::run`], with an error if the runtime cannot start.
    #[track_caller]
    pub fn try_run<F>(&self, main: F) -> Result<F::Output, StartError>
    where
        F: Future + Send,
        F::Output: Send,
    {
        let identity = Identity::of::<F>();
        let result = blocking(|| {
            let runtime = Runtime::start(self)?;
            let g = goroutine::create(None, identity, main);
            runtime.scheduler.start(runtime.scheduler.epoch(), g);
            // SAFETY: this is the goroutine's one handle. What `main` borrows outlives it, because
            // nothing below returns or unwinds before it has been dropped.
            let mut main = unsafe { JoinHandle::new(g) };
            let mut result = None;
            runtime.keep(&mut |waker| {
                result = main.take(waker);
                result.is_some()
            });
            Ok(result)
        })?;
        match result.map(|result| result.map_err(JoinError::into_panic)) {
            Some(Ok(output)) => Ok(output),
            Some(Err(Some(panic))) => std::panic::resume_unwind(panic),
            _ => panic!("gmp-runtime: all goroutines are asleep"),
        }
    }
}

/// Dropping it shuts it down.
struct Runtime {
    scheduler: &'static Scheduler,
    sysmon: Option<std::thread::JoinHandle<()>>,
}

impl Runtime {
    fn start(builder: &Builder) -> Result<Self, StartError> {
        publish::announce();
        let scheduler = Scheduler::claim(&builder.settings()?)?;
        let mut runtime = Self {
            scheduler,
            sysmon: None,
        };
        runtime.sysmon = Some(scheduler.start_threads().map_err(StartError::Io)?);
        Ok(runtime)
    }

    /// Makes threads until `is_done`, which has its waker woken when that changes.
    fn keep(self, is_done: &mut dyn FnMut(&Waker) -> bool) {
        let scheduler = self.scheduler;
        let waker = Waker::from(Arc::new(Keeper(scheduler.keeper())));
        while !is_done(&waker) {
            let deadline = match scheduler.make_threads() {
                Ok(()) => NEVER,
                Err(_) => clock::now() + RETRY,
            };
            let release = stackful::release_unused(clock::now());
            scheduler.keeper().sleep_until(deadline.min(release));
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.scheduler.shut_down(self.sysmon.take());
        stackful::release_all();
    }
}

struct Keeper(Note<'static>);

impl Wake for Keeper {
    fn wake(self: Arc<Self>) {
        self.0.wake();
    }
}
