//! A time limit on any future.

use super::{Sleep, sleep, sleep_until};
use crate::chan::scope;
use crate::waiting;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

/// Runs `future` for at most `duration`, counted from this call. If both are ready, `future` wins.
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout::new(sleep(duration), future.into_future())
}

/// Runs `future` until `deadline` at the latest.
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout::new(sleep_until(deadline), future.into_future())
}

pin_project_lite::pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    #[derive(Debug)]
    #[must_use = "a timeout does nothing until it is awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        limit: Sleep,
        // Whether an earlier poll found that the limit had passed.
        overdue: bool,
    }
}

impl<F> Timeout<F> {
    fn new(limit: Sleep, future: F) -> Self {
        Self {
            future,
            limit,
            overdue: false,
        }
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Poll::Ready(output) = this.future.as_mut().poll(cx) {
            return Poll::Ready(Ok(output));
        }
        if !this.limit.has_passed(cx.waker()) {
            return Poll::Pending;
        }
        // With the slice spent, even a future that is ready yields. So it gets one more poll in the
        // next slice.
        if !std::mem::replace(this.overdue, true) {
            ready!(waiting::proceed(cx));
        }
        // A send inside may have been delivered since that poll. After this one, none can be.
        match scope::poll_sealed(this.future, cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => Poll::Ready(Err(Elapsed)),
        }
    }
}

/// The time ran out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the time ran out")]
pub struct Elapsed;

impl From<Elapsed> for std::io::Error {
    fn from(elapsed: Elapsed) -> Self {
        Self::new(std::io::ErrorKind::TimedOut, elapsed)
    }
}
