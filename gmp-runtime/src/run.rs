//! A runtime's life, on the thread that calls `run`.

use crate::builder::{Builder, StartError};
use crate::clock::{self, MILLISECOND, NEVER, SECOND};
use crate::goroutine::{self, Identity, JoinError, JoinHandle};
use crate::note::Note;
use crate::publish;
use crate::sched::{Scheduler, Trace, blocking};
use crate::stackful;
use crate::wait::Wait;
use std::sync::Arc;
use std::task::{Wake, Waker};

/// How soon to try again when the kernel refuses a thread.
const RETRY: u64 = 10 * MILLISECOND;

/// How often to look whether all goroutines are asleep.
const LOOK: u64 = SECOND;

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
    /// If `main` does, if the runtime cannot start, or if all goroutines are asleep for good.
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
        let (result, asleep) = blocking(|| {
            let trace = Trace::from_environment(clock::now())?;
            let runtime = Runtime::start(self)?;
            let g = goroutine::create(None, identity, main);
            runtime.scheduler.start(runtime.scheduler.epoch(), g);
            // SAFETY: this is the goroutine's one handle. What `main` borrows outlives it, because
            // nothing below returns or unwinds before it has been dropped.
            let mut main = unsafe { JoinHandle::new(g) };
            let mut result = None;
            let asleep = runtime.keep(trace, &mut |waker| {
                result = main.take(waker);
                result.is_some()
            });
            Ok((result.unwrap_or_else(|| main.wait()), asleep))
        })?;
        match (result.map_err(JoinError::into_panic), asleep) {
            (Ok(output), _) => Ok(output),
            (Err(Some(panic)), None) => std::panic::resume_unwind(panic),
            (Err(_), list) => panic!(
                "gmp-runtime: all goroutines are asleep, and nothing can wake one{}",
                list.unwrap_or_default()
            ),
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

    /// Keeps house until `is_done`, which has its waker woken when that changes. If all goroutines
    /// fall asleep for good first, it returns their list.
    fn keep(
        self,
        mut trace: Option<Trace>,
        is_done: &mut dyn FnMut(&Waker) -> bool,
    ) -> Option<String> {
        let scheduler = self.scheduler;
        let waker = Waker::from(Arc::new(Keeper(scheduler.keeper())));
        let mut look = clock::now() + LOOK;
        while !is_done(&waker) {
            let made = scheduler.make_threads();
            let now = clock::now();
            if now >= look {
                look = now + LOOK;
                if scheduler.is_asleep_for_good() {
                    return (!is_done(&waker)).then(|| scheduler.list_goroutines());
                }
            }
            let retry = made.map_or(now + RETRY, |()| NEVER);
            let release = stackful::release_unused(now);
            let print = trace
                .as_mut()
                .map_or(NEVER, |trace| trace.print(scheduler, now));
            scheduler
                .keeper()
                .sleep_until(look.min(retry).min(release).min(print));
        }
        None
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
