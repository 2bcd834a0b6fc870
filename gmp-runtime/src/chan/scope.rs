//! How a wait that may give up keeps the sends inside it from being delivered behind its back.
//!
//! A send is delivered by its own poll, with one exception: at capacity 0, a receive that cannot
//! wait takes the message out of a waiting send. A *sealed* send allows no such thing. So a
//! `timeout` polls its future once more, sealed, and if that is still pending it can be dropped.
//!
//! A thread-local carries this through any depth of futures. A waker that wrapped the real one
//! would too, but some crates wake the old waker whenever they see another, and would spin.

use crate::sched::M;
use crate::stackful::Yielder;
use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Open,
    /// Open, and a send has been left waiting in it.
    HasSend,
    Sealed,
}

// A stackful goroutine changes threads, so this is used only in functions that are never inlined.
#[cfg(not(loom))]
thread_local!(static SCOPE: Cell<Scope> = const { Cell::new(Scope::Open) });
#[cfg(loom)]
loom::thread_local!(static SCOPE: Cell<Scope> = Cell::new(Scope::Open));

/// Restores the outer scope when dropped.
struct Entered {
    outer: Scope,
    /// Taken from the M while the scope lasts, so that a `.wait()` inside it stays on this thread.
    yielder: Option<(&'static M, Yielder)>,
}

impl Entered {
    #[inline(never)]
    fn new(sealed: bool) -> Self {
        let outer = SCOPE.with(Cell::get);
        let sealed = sealed || outer == Scope::Sealed;
        SCOPE.with(|scope| scope.set(if sealed { Scope::Sealed } else { Scope::Open }));
        let yielder = M::current().and_then(|m| Some((m, m.yielder.take()?)));
        Self { outer, yielder }
    }

    #[inline(never)]
    fn has_send(&self) -> bool {
        SCOPE.with(Cell::get) == Scope::HasSend
    }
}

impl Drop for Entered {
    #[inline(never)]
    fn drop(&mut self) {
        // A send in this scope is in the outer one too.
        if !self.has_send() {
            SCOPE.with(|scope| scope.set(self.outer));
        }
        if let Some((m, yielder)) = self.yielder {
            m.yielder.set(Some(yielder));
        }
    }
}

/// Polls `future` so that no send which it leaves waiting is delivered before its next poll.
#[inline]
pub(crate) fn poll_sealed<F: Future>(future: Pin<&mut F>, cx: &mut Context) -> Poll<F::Output> {
    let _scope = Entered::new(true);
    future.poll(cx)
}

/// Polls `future`, and also says whether it needs a [`poll_sealed`] before it is given up.
#[inline]
pub(crate) fn poll_watched<F: Future>(
    future: Pin<&mut F>,
    cx: &mut Context,
) -> (Poll<F::Output>, bool) {
    let scope = Entered::new(false);
    (future.poll(cx), scope.has_send())
}

/// Tells the scope around a send that its message could be taken. True if the scope forbids that.
#[inline(never)]
pub(super) fn announce_send() -> bool {
    let sealed = SCOPE.with(Cell::get) == Scope::Sealed;
    if !sealed {
        SCOPE.with(|scope| scope.set(Scope::HasSend));
    }
    sealed
}
