//! What [`select!`](crate::select) expands to. None of it is for direct use.
//!
//! A select is in one of two phases, and only one party can commit an arm in each.
//! - *Trying*: no arm is queued, and the select tries the arms itself, in random order.
//! - *Waiting*: each channel arm is queued on its channel. Whoever wants to serve one must first
//!   claim the [`Selector`], and only one claim succeeds.
//!
//! It goes back to trying by taking every arm off its queue, and stops there if one was served. So
//! two selects never commit to each other by halves, and nobody holds two latches.
//!
//! An arm that is any other future is polled while trying, and wakes the goroutine by itself.

mod arms;
mod macros;

pub use arms::{Arm, Arms, Chain, Chosen, IntoArm, Otherwise, Replaceable, Wait};

use crate::atomic::{AtomicBool, UnsafeCell};
use crate::sync::Site;
use crate::waiting;
use gmp_abi::WaitReason;
use std::marker::PhantomPinned;
use std::panic::Location;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker, ready};

/// The right to serve one arm of a waiting select.
pub struct Selector {
    claimed: AtomicBool,
    waker: UnsafeCell<Option<Waker>>,
    _pinned: PhantomPinned,
}

// SAFETY: the waker is the select's while no arm is queued, and otherwise the one claimant's.
unsafe impl Sync for Selector {}

impl Selector {
    /// The select's waker, for the first caller alone. The caller holds the latch of a queued
    /// arm's channel, which orders this after [`Self::arm`] and before the next.
    #[inline]
    pub(super) fn claim(&self) -> Option<Waker> {
        if self.claimed.swap(true, Relaxed) {
            return None;
        }
        // SAFETY: this is the one claim that succeeded.
        self.waker.with_mut(|waker| unsafe { (*waker).take() })
    }

    /// # Safety
    /// No arm is queued.
    #[inline]
    unsafe fn arm(&self, waker: &Waker) {
        self.claimed.store(false, Relaxed);
        // SAFETY: nobody else can reach the selector.
        self.waker
            .with_mut(|slot| unsafe { *slot = Some(waker.clone()) });
    }
}

pin_project_lite::pin_project! {
    /// The future of one `select!`.
    pub struct Select<A> {
        // Dropped first, since a queued arm points to the selector.
        #[pin]
        arms: A,
        #[pin]
        selector: Selector,
        waiting: bool,
        // Whether `default` has been put off for a slice.
        put_off: bool,
        site: Site,
    }
}

impl<A: Arms> Select<A> {
    /// Nothing is tried until it is polled.
    #[inline]
    #[track_caller]
    pub fn new(arms: A) -> Self {
        const { assert!(A::COUNT <= u64::BITS, "select! takes at most 64 arms") };
        Self {
            arms,
            selector: Selector {
                claimed: AtomicBool::new(false),
                waker: UnsafeCell::new(None),
                _pinned: PhantomPinned,
            },
            waiting: false,
            put_off: false,
            site: Location::caller(),
        }
    }
}

impl<A: Arms> Future for Select<A> {
    type Output = A::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<A::Output> {
        let mut this = self.project();
        loop {
            if *this.waiting {
                let served = this.arms.as_mut().leave();
                *this.waiting = false;
                if let Some(output) = served {
                    return Poll::Ready(output);
                }
            }
            ready!(waiting::proceed(cx));
            let mut candidates = this.arms.candidates();
            while candidates != 0 {
                let arm = any_bit(candidates);
                // SAFETY: no arm is queued, since `waiting` is false.
                if let Poll::Ready(output) = unsafe { this.arms.as_mut().attempt(arm, cx) } {
                    return Poll::Ready(output);
                }
                candidates &= !(1 << arm);
            }
            // With the slice spent, a future that is ready gives way too. It gets one poll in the
            // next before `default` is chosen.
            if A::COUNT > A::QUEUEING
                && A::otherwise().is_some()
                && !*this.put_off
                && waiting::proceed(cx).is_pending()
            {
                *this.put_off = true;
                return Poll::Pending;
            }
            // Channels that were looked at in turn may never have been unready all at once.
            // Queueing on each shows that they are.
            if A::QUEUEING <= 1
                && let Some(output) = A::otherwise()
            {
                return Poll::Ready(output);
            }
            *this.waiting = true;
            // SAFETY: no arm is queued. All leave before the next round or when they are dropped,
            // and the selector is pinned beside them and dropped after them.
            let all_queued = unsafe {
                this.selector.arm(cx.waker());
                this.arms.as_mut().join(&this.selector)
            };
            if !all_queued {
                continue;
            }
            if let Some(otherwise) = A::otherwise() {
                return Poll::Ready(this.arms.leave().unwrap_or(otherwise));
            }
            waiting::note(WaitReason::Select, this.site);
            return Poll::Pending;
        }
    }
}

/// The index of one of the set bits, each as likely as the next.
#[inline]
fn any_bit(mut bits: u64) -> u32 {
    if !bits.is_power_of_two() && !cfg!(loom) {
        let skipped = (u64::from(waiting::random()) * u64::from(bits.count_ones())) >> 32;
        for _ in 0..skipped {
            bits &= bits - 1;
        }
    }
    bits.trailing_zeros()
}
