//! The switch from g0 to a goroutine's stack, and back.

use super::pool::Stack;
use crate::goroutine::waker::Token;
use crate::sched::M;
use crate::wait::park_thread;
use corosensei::{Coroutine, CoroutineResult};
use std::mem::ManuallyDrop;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::task::{Context, Poll};

/// The way back to g0. An M has it exactly while a `.wait()` may switch: not during a poll, not in
/// a blocking call, and not on g0. Each resume brings the M that the goroutine is now on.
pub(crate) type Yielder = &'static corosensei::Yielder<&'static M, ()>;

/// What a parked goroutine unwinds with when its runtime shuts down.
struct Shutdown;

pub(super) enum Stackful<F, T> {
    New(Option<F>),
    Started(Started<T>),
}

pub(super) struct Started<T>(ManuallyDrop<Coroutine<&'static M, (), T, Stack>>);

// SAFETY: what is on the stack may change threads, by the contract of `go_stackful`.
unsafe impl<T: Send> Send for Started<T> {}

impl<F, T> Unpin for Stackful<F, T> {}

impl<F, T> Stackful<F, T> {
    /// # Safety
    /// `body` keeps the contract of `go_stackful`, and only the scheduler polls this future.
    #[inline(always)]
    pub(super) unsafe fn new(body: F) -> Self {
        Self::New(Some(body))
    }
}

impl<F: FnOnce() -> T, T> Future for Stackful<F, T> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        let m = M::expect("go_stackful");
        // The body waits here for the first switch, since corosensei moves only small closures.
        let mut first;
        if let Self::New(body) = &mut *self {
            let stack = m.stacks.take(m);
            first = body.take();
            let first = &mut first;
            let enter = move |yielder: &corosensei::Yielder<_, _>, m: &'static M| {
                let body = first.take().expect("a goroutine starts once");
                // SAFETY: it is at the base of this stack, and `resume` takes it from the M again.
                m.yielder
                    .set(Some(unsafe { &*std::ptr::from_ref(yielder) }));
                body()
            };
            // SAFETY: `first` is borrowed only at the start of the resume below.
            let coroutine = unsafe { Coroutine::with_stack_unchecked(stack, enter) };
            *self = Self::Started(Started(ManuallyDrop::new(coroutine)));
        }
        match &mut *self {
            Self::Started(started) => started.resume(m),
            Self::New(_) => unreachable!("it was started above"),
        }
    }
}

impl<T> Started<T> {
    #[inline(always)]
    fn resume(&mut self, m: &'static M) -> Poll<T> {
        m.stacks.prepare(m);
        let _on_g0 = SetYielder(m, None);
        match self.0.resume(m) {
            CoroutineResult::Yield(()) => Poll::Pending,
            CoroutineResult::Return(output) => Poll::Ready(output),
        }
    }

    /// Unwinds a parked goroutine, and returns whether it has ended. It has not if it catches the
    /// unwinding and waits again, or if the program is built to abort on a panic.
    #[cold]
    fn unwind(&mut self) -> bool {
        if cfg!(panic = "unwind")
            && let Some(m) = M::current()
        {
            crate::goroutine::contain(|| drop(self.resume(m)));
        }
        self.0.done()
    }
}

impl<T> Drop for Started<T> {
    #[inline]
    fn drop(&mut self) {
        // A stack that still has frames is never reused: others may point into it.
        if self.0.done() || self.unwind() {
            // SAFETY: this is the coroutine's last use.
            drop(unsafe { ManuallyDrop::take(&mut self.0) }.into_stack());
        } else if let Some(g) = M::current_goroutine() {
            // Those frames may lend out the goroutine's locals, so the locals are leaked too.
            g.leak_extras();
        }
    }
}

/// Sets the M's yielder when dropped, so on a panic too.
struct SetYielder(&'static M, Option<Yielder>);

impl Drop for SetYielder {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.yielder.set(self.1);
    }
}

/// Waits in a stackful goroutine. The caller has taken `yielder` from `m`, and this puts it back on
/// the M that the goroutine is on afterwards.
#[inline(always)]
#[track_caller]
pub(crate) fn wait<F: Future>(
    m: &'static M,
    yielder: Yielder,
    mut future: Pin<&mut F>,
) -> F::Output {
    let mut on = SetYielder(m, Some(yielder));
    // A goroutine that is being dropped has no token, and is never polled again.
    let mut token = m.token.get();
    loop {
        if token != Token::NONE
            && let Poll::Ready(output) = future
                .as_mut()
                .poll(&mut Context::from_waker(&token.waker()))
        {
            return output;
        }
        // The count of panics belongs to the thread, so an unwinding must end where it began.
        if std::thread::panicking() {
            return park_thread(future);
        }
        on.0 = yielder.suspend(());
        token = on.0.token.get();
        if token == Token::NONE {
            shut_down();
        }
    }
}

#[cold]
fn shut_down() -> ! {
    resume_unwind(Box::new(Shutdown))
}
