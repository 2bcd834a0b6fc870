//! A future with its output converted: what turns an acquisition into a guard.

use std::pin::Pin;
use std::task::{Context, Poll};

/// Unlike an `async` block around `future`, this holds it once and adds no state.
#[inline]
pub(super) fn map<F: Future, T>(
    future: F,
    convert: impl Fn(F::Output) -> T,
) -> impl Future<Output = T> {
    Map { future, convert }
}

pin_project_lite::pin_project! {
    struct Map<F, C> {
        #[pin]
        future: F,
        convert: C,
    }
}

impl<F: Future, T, C: Fn(F::Output) -> T> Future for Map<F, C> {
    type Output = T;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<T> {
        let this = self.project();
        this.future.poll(cx).map(&*this.convert)
    }
}
