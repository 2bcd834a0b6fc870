//! `.wait()`: any future, from code that is not async.

use crate::clock::NEVER;
use crate::note::Note;
use crate::sched::blocking;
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
    #[inline]
    fn wait(self) -> Self::Output {
        park_thread(pin!(self.into_future()))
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

fn park_thread<F: Future>(mut future: Pin<&mut F>) -> F::Output {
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
