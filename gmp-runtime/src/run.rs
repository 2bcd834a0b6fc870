//! A runtime's life, on the *run thread*: the one that calls `run`.

use crate::builder::{Builder, StartError};
use crate::clock::{self, MILLISECOND, NEVER, SECOND};
use crate::goroutine::{self, Identity, JoinError, JoinHandle};
use crate::note::Note;
use crate::publish;
use crate::reclaim::{self, Reclaimer};
use crate::sched::{Scheduler, Trace, blocking};
use crate::wait::Wait;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Wake, Waker};

/// How soon to try again when the kernel refuses a thread.
const RETRY: u64 = 10 * MILLISECOND;

/// How often to look whether all goroutines are asleep, and for memory to give back.
const LOOK: u64 = SECOND;

/// Starts a runtime with the default settings, runs `main` as its first goroutine, and shuts it
/// down when that ends. See [`Builder::run`].
#[track_caller]
pub fn run<F>(main: F) -> F::Output
where
    F: Future + Send,
    F::Output: Send,
{
    started(Builder::new().run_boxed(Box::pin(main)))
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
        started(self.run_boxed(Box::pin(main)))
    }

    /// Like [`Self::run`], with an error if the runtime cannot start.
    #[track_caller]
    pub fn try_run<F>(&self, main: F) -> Result<F::Output, StartError>
    where
        F: Future + Send,
        F::Output: Send,
    {
        self.run_boxed(Box::pin(main))
    }

    /// Each caller boxes `main` at once: in a debug build, every move of a large future is one
    /// more copy on the stack.
    #[track_caller]
    fn run_boxed<F>(&self, main: Pin<Box<F>>) -> Result<F::Output, StartError>
    where
        F: Future + Send,
        F::Output: Send,
    {
        let identity = Identity::of::<F>();
        let (result, asleep) = blocking(|| {
            let trace = Trace::from_environment(clock::now())?;
            let runtime = Runtime::start(self)?;
            let g = goroutine::create(None, identity, main);
            let borrowed = AbortOnUnwind;
            runtime.scheduler.start(runtime.scheduler.epoch(), g);
            // SAFETY: this is the goroutine's one handle. What `main` borrows outlives it, because
            // nothing below returns before it has been dropped, and an unwinding aborts.
            let mut main = unsafe { JoinHandle::new(g) };
            let mut result = None;
            let asleep = runtime.supervise(trace, &mut |waker| {
                result = main.take(waker);
                result.is_some()
            });
            let result = result.unwrap_or_else(|| main.wait());
            std::mem::forget(borrowed);
            Ok((result, asleep))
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

#[track_caller]
fn started<T>(outcome: Result<T, StartError>) -> T {
    match outcome {
        Ok(output) => output,
        Err(error) => panic!("gmp-runtime: {error}"),
    }
}

/// Exists while the first goroutine may be using what it borrows from the caller of `run`.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        let message = b"gmp-runtime: `run` cannot unwind while its future is alive\n";
        std::io::Write::write_all(&mut std::io::stderr(), message).ok();
        std::process::abort();
    }
}

/// A runtime that has started. It shuts down when this is dropped.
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

    /// Makes threads, prints traces and reclaims memory until `is_done`, which arranges for its
    /// waker to be woken when that changes. If all goroutines fall asleep for good first, this
    /// returns their list.
    fn supervise(
        self,
        mut trace: Option<Trace>,
        is_done: &mut dyn FnMut(&Waker) -> bool,
    ) -> Option<String> {
        let scheduler = self.scheduler;
        let waker = Waker::from(Arc::new(RunThreadWaker(scheduler.run_thread())));
        let mut look = clock::now() + LOOK;
        let mut reclaimer = Reclaimer::default();
        while !is_done(&waker) {
            let made = scheduler.make_threads();
            let now = clock::now();
            if now >= look {
                look = now + LOOK;
                if scheduler.is_asleep_for_good() {
                    return (!is_done(&waker)).then(|| scheduler.list_goroutines());
                }
                reclaimer.tick(scheduler, now);
            }
            let retry = made.map_or(now + RETRY, |()| NEVER);
            let print = trace
                .as_mut()
                .map_or(NEVER, |trace| trace.print(scheduler, now));
            scheduler
                .run_thread()
                .sleep_until(look.min(retry).min(print));
        }
        None
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.scheduler.shut_down(self.sysmon.take());
        reclaim::release_all();
    }
}

struct RunThreadWaker(Note<'static>);

impl Wake for RunThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.wake();
    }
}
