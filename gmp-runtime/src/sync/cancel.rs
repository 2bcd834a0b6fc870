//! Cancellation that spreads down a tree of tokens, with deadlines: Go's `context`.
//!
//! A deadline has no timer of its own. It is compared with the clock when someone asks, and slept
//! on by those who wait. A child keeps its parent alive, and leaves the parent's table when it goes.

use super::condition::Condition;
use super::latch::Latch;
use crate::chan::scope;
use crate::time::sleep_until;
use crate::waiting;
use gmp_abi::WaitReason;
use slab::Slab;
use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;
use std::time::{Duration, Instant};

/// Why a [`CancelToken`] is cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cancelled {
    /// It or an ancestor was cancelled by a call.
    #[error("cancelled")]
    Requested,
    /// Its deadline or an ancestor's passed.
    #[error("deadline exceeded")]
    DeadlineExceeded,
}

/// Tells goroutines to stop. Clones are the same token; children are cancelled with their parent.
///
/// ```
/// use gmp_runtime::sync::{CancelToken, Cancelled};
/// use std::time::Duration;
/// # gmp_runtime::run(async {
/// let server = CancelToken::new();
/// let request = server.with_timeout(Duration::from_millis(1));
/// let outcome = request.run(std::future::pending::<()>()).await;
/// assert_eq!(outcome, Err(Cancelled::DeadlineExceeded));
/// assert_eq!(server.check(), Ok(()));
/// # });
/// ```
#[derive(Clone)]
pub struct CancelToken(Arc<Node>);

struct Node {
    cause: OnceLock<Cancelled>,
    /// The earliest of its own and its ancestors'.
    deadline: Option<Instant>,
    waiters: Condition,
    /// `None` once cancelled.
    children: Latch<Option<Slab<Weak<Node>>>>,
    /// The parent, and this node's key among its children.
    parent: Option<(Arc<Node>, usize)>,
}

impl Node {
    fn new(deadline: Option<Instant>, parent: Option<(Arc<Node>, usize)>) -> Self {
        Self {
            cause: OnceLock::new(),
            deadline,
            waiters: Condition::new(),
            children: Latch::new(Some(Slab::new())),
            parent,
        }
    }

    fn is_overdue(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Records the first cause, and returns it.
    fn settle(&self, cause: Cancelled) -> Cancelled {
        *self.cause.get_or_init(|| cause)
    }
}

impl Drop for Node {
    /// Frees a chain of ancestors in a loop, since it may be longer than the stack is deep.
    fn drop(&mut self) {
        let mut link = self.parent.take();
        while let Some((parent, key)) = link {
            if let Some(children) = &mut *parent.children.lock() {
                children.remove(key);
            }
            link = Arc::into_inner(parent).and_then(|mut parent| parent.parent.take());
        }
    }
}

impl CancelToken {
    /// A token with no parent and no deadline.
    pub fn new() -> Self {
        Self(Arc::new(Node::new(None, None)))
    }

    /// A token that is cancelled with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        self.child_until(None)
    }

    /// A child that is also cancelled at `deadline`.
    pub fn with_deadline(&self, deadline: Instant) -> Self {
        self.child_until(Some(deadline))
    }

    /// A child that is also cancelled after `timeout`.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        self.child_until(Instant::now().checked_add(timeout))
    }

    fn child_until(&self, deadline: Option<Instant>) -> Self {
        let deadline = deadline.into_iter().chain(self.0.deadline).min();
        Self(Arc::new_cyclic(|child| {
            // A cancellation that comes now could not reach the child, which is not built yet.
            let key = self
                .0
                .children
                .lock()
                .as_mut()
                .map(|all| all.insert(child.clone()));
            Node::new(deadline, key.map(|key| (Arc::clone(&self.0), key)))
        }))
        .cancelled_if(self)
    }

    /// Catches up with a parent that was cancelled before this token could be reached.
    fn cancelled_if(self, parent: &Self) -> Self {
        if parent.0.children.lock().is_none() {
            self.0.settle(parent.0.settle(Cancelled::Requested));
            self.cancel();
        }
        self
    }

    /// Cancels this token and its descendants. Later calls change nothing.
    pub fn cancel(&self) {
        let mut pending = Vec::new();
        let mut next = Some(Arc::clone(&self.0));
        while let Some(node) = next {
            node.settle(match node.is_overdue() {
                true => Cancelled::DeadlineExceeded,
                false => Cancelled::Requested,
            });
            let children = node.children.lock().take();
            node.waiters.wake_all();
            pending.extend(
                children
                    .into_iter()
                    .flatten()
                    .filter_map(|(_, child)| child.upgrade()),
            );
            next = pending.pop();
        }
    }

    /// Cancels this token when the result is dropped.
    pub fn cancel_on_drop(&self) -> CancelGuard {
        CancelGuard(self.clone())
    }

    /// When the token will be cancelled at the latest.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// An error if the token is cancelled, and the same one from then on.
    pub fn check(&self) -> Result<(), Cancelled> {
        match self.0.cause.get() {
            Some(&cause) => Err(cause),
            None if self.0.is_overdue() => Err(self.0.settle(Cancelled::DeadlineExceeded)),
            None => Ok(()),
        }
    }

    /// Waits until the token is cancelled.
    #[track_caller]
    pub fn cancelled(&self) -> impl Future<Output = Cancelled> {
        let site = Location::caller();
        async move {
            let mut requested = pin!(self.0.waiters.until(site, || self.0.cause.get().copied()));
            let mut overdue = pin!(self.0.deadline.map(sleep_until));
            poll_fn(|cx| {
                if let Poll::Ready(cause) = requested.as_mut().poll(cx) {
                    return Poll::Ready(cause);
                }
                if let Some(overdue) = overdue.as_mut().as_pin_mut()
                    && overdue.poll(cx).is_ready()
                {
                    return Poll::Ready(self.0.settle(Cancelled::DeadlineExceeded));
                }
                waiting::record(WaitReason::Sync, site);
                Poll::Pending
            })
            .await
        }
    }

    /// Runs `future` until it ends or the token is cancelled, and drops it in the second case.
    #[track_caller]
    pub fn run<F: Future>(&self, future: F) -> impl Future<Output = Result<F::Output, Cancelled>> {
        let cancelled = self.cancelled();
        async move {
            let (mut cancelled, mut future) = (pin!(cancelled), pin!(future));
            let mut has_send = false;
            // The future goes second, so that its wait is the one reported.
            poll_fn(|cx| {
                let state = match cancelled.as_mut().poll(cx) {
                    Poll::Ready(cause) => Err(cause),
                    Poll::Pending => self.check(),
                };
                let Err(cause) = state else {
                    let poll;
                    (poll, has_send) = scope::poll_watched(future.as_mut(), cx);
                    return poll.map(Ok);
                };
                // Cancelled work runs no more, except to learn whether its send was delivered.
                match has_send.then(|| scope::poll_sealed(future.as_mut(), cx)) {
                    Some(Poll::Ready(output)) => Poll::Ready(Ok(output)),
                    _ => Poll::Ready(Err(cause)),
                }
            })
            .await
        }
    }
}

impl Default for CancelToken {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("CancelToken").field(&self.check()).finish()
    }
}

/// Cancels a [`CancelToken`] when dropped: Go's `defer cancel()`.
#[derive(Debug)]
#[must_use = "the token is cancelled at once if the guard is not kept"]
pub struct CancelGuard(CancelToken);

impl Drop for CancelGuard {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
