//! A future that a test polls by hand, to put a primitive into an exact state.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

pub struct Stepped<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    woken: Arc<Flag>,
}

/// Polls `future` once, which must leave it waiting.
#[track_caller]
pub fn parked<'a, T>(future: impl Future<Output = T> + 'a) -> Stepped<'a, T> {
    let mut stepped = Stepped {
        future: Box::pin(future),
        woken: Arc::default(),
    };
    assert!(stepped.poll().is_pending(), "it did not wait");
    stepped
}

/// The output of a future that must not wait.
#[track_caller]
pub fn at_once<T>(future: impl Future<Output = T>) -> T {
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("it waited"),
    }
}

impl<'a, T> Stepped<'a, T> {
    /// Polls with a new waker each time, so only the latest one counts as a wake-up.
    pub fn poll(&mut self) -> Poll<T> {
        self.woken = Arc::default();
        self.future
            .as_mut()
            .poll(&mut Context::from_waker(&Waker::from(self.woken.clone())))
    }

    /// The future, to wait for in the usual way.
    pub fn into_inner(self) -> impl Future<Output = T> + use<'a, T> {
        self.future
    }

    pub fn is_woken(&self) -> bool {
        self.woken.0.load(SeqCst)
    }

    /// The output of a future that must have been woken to give it.
    #[track_caller]
    pub fn finish(mut self) -> T {
        assert!(self.is_woken(), "it was not woken");
        at_once(&mut self.future)
    }
}
