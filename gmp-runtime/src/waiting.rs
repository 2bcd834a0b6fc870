//! What a wait tells the scheduler, and asks of it. Each function works on any thread.

use crate::atomic::Ordering::Relaxed;
use crate::goroutine::waker::Token;
use crate::lock::order;
use crate::publish::{self, HasCounters};
use crate::sched::M;
use gmp_abi::{ObjectRecord, PackedWait, WaitReason};
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::task::{Context, Poll, Waker};

/// Records why and where the current goroutine is about to return `Pending`.
#[inline]
pub(crate) fn record(reason: WaitReason, site: &'static Location<'static>) {
    record_on(None, reason, site);
}

/// The same, with what it waits on.
#[inline]
pub(crate) fn record_on(
    object: Option<&ObjectRecord>,
    reason: WaitReason,
    site: &'static Location<'static>,
) {
    if let Some(g) = M::current_goroutine() {
        let site = std::ptr::from_ref(site).expose_provenance();
        let object = object.map_or(0, |object| std::ptr::from_ref(object).addr());
        let wait = PackedWait(g.record.wait.load(Relaxed)).waiting(reason, object as u64);
        g.record.wait_site.store(site as u64, Relaxed);
        g.record.wait.store(wait.0, Relaxed);
    }
}

/// Publishes that the current goroutine has taken `object`, or from it.
#[inline]
pub(crate) fn record_use(object: &ObjectRecord) {
    let id = M::current_goroutine().map_or(0, |g| g.record.id.load(Relaxed));
    object.user.store(id, Relaxed);
}

/// Withdraws that. A holder calls it before it unlocks.
#[inline]
pub(crate) fn record_release(object: &ObjectRecord) {
    object.user.store(0, Relaxed);
}

/// Reports the waits of `future` under `reason` and `site`, in place of its own.
pub(crate) async fn recorded_as<F: Future>(
    reason: WaitReason,
    site: &'static Location<'static>,
    future: F,
) -> F::Output {
    let mut future = std::pin::pin!(future);
    std::future::poll_fn(|cx| {
        let poll = future.as_mut().poll(cx);
        if poll.is_pending() {
            record(reason, site);
        }
        poll
    })
    .await
}

/// Starts every wait: `Pending`, with a wake-up, once the goroutine's slice is spent.
#[inline]
pub(crate) fn proceed(cx: &mut Context<'_>) -> Poll<()> {
    match M::current() {
        Some(m) if m.slice_is_spent() => m.force_yield(cx),
        _ => Poll::Ready(()),
    }
}

/// Clones a waker. A goroutine's own is copied, with no call.
#[inline(always)]
pub(crate) fn clone_waker(waker: &Waker) -> Waker {
    match Token::of(waker) {
        Some(token) => ManuallyDrop::into_inner(token.waker()),
        // Channels call this under their latch, which is a leaf for the runtime's own code.
        None => order::unchecked(|| waker.clone()),
    }
}

/// Adds to the time that goroutines have waited for locks.
pub(crate) fn add_mutex_wait(nanos: u64) {
    match M::current() {
        Some(m) => m.add(|counters| &counters.mutex_wait_ns, nanos),
        None => publish::Foreign.add(|counters| &counters.mutex_wait_ns, nanos),
    }
}

/// A cheap random number, not for secrets.
#[inline]
pub(crate) fn random() -> u32 {
    match M::current() {
        Some(m) => m.random(),
        None if cfg!(loom) => 0,
        None => fastrand::u32(..),
    }
}

/// Whether the caller runs on a P that has nothing queued.
#[inline]
pub(crate) fn has_p_to_itself() -> bool {
    M::current()
        .and_then(|m| m.p())
        .is_some_and(|p| p.queue.is_empty())
}

/// Whether a short spin may pay: other Ps are running, and ours has nothing queued.
pub(crate) fn can_spin() -> bool {
    has_p_to_itself() && M::current().is_some_and(|m| m.scheduler().busy_ps() > 1)
}
