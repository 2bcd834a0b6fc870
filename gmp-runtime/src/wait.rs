//! `.wait()`: any future, from code that is not async.

use crate::clock::NEVER;
use crate::note::Note;
use crate::sched::{M, blocking};
use crate::stackful;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::task::{Context, Poll, Wake, Waker};

/// Waits for a future without `.await`.
pub trait Wait: IntoFuture + Sized {
    /// Blocks until the future is ready.
    ///
    /// Called directly in a stackful goroutine, it parks the goroutine and frees the thread.
    /// Anywhere else it parks the thread, and a goroutine hands off its P first, as in
    /// [`blocking`].
    #[inline(always)]
    #[track_caller]
    fn wait(self) -> Self::Output {
        let future = pin!(self.into_future());
        match M::current().and_then(|m| Some((m, m.yielder.take()?))) {
            Some((m, yielder)) => stackful::wait(m, yielder, future),
            None => park_thread(future),
        }
    }
}

impl<F: IntoFuture> Wait for F {}

#[derive(Default)]
struct Sleeper(AtomicU32);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        Note(&self.0).wake();
    }
}

#[inline(never)]
pub(crate) fn park_thread<F: Future>(mut future: Pin<&mut F>) -> F::Output {
    let sleeper = Arc::<Sleeper>::default();
    let waker = Waker::from(Arc::clone(&sleeper));
    let mut cx = Context::from_waker(&waker);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut cx) {
            return output;
        }
        blocking(|| Note(&sleeper.0).sleep_until(NEVER));
    }
}
