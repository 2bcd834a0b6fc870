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
//! A receive whose message is in a waiting sender is as ready as any arm, but only that sender can
//! deliver it. So a select that picks it *invites* the sender, and waits on that one channel for up
//! to `INVITE_TIMEOUT`.
//!
//! An arm that is any other future is polled while trying, and wakes the goroutine by itself.

mod arms;
mod macros;

pub use arms::{Arm, Arms, Candidates, Chain, Chosen, IntoArm, Otherwise, Replaceable, Wait};

use super::scope;
use crate::atomic::{AtomicBool, UnsafeCell};
use crate::sync::Site;
use crate::time::{Sleep, sleep};
use crate::waiting;
use gmp_abi::WaitReason;
use std::cell::Cell;
use std::marker::PhantomPinned;
use std::panic::Location;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

/// How long a select keeps its other arms waiting for a sender that is not being polled.
const INVITE_TIMEOUT: Duration = Duration::from_millis(1);

/// The right to serve one arm of a waiting select.
pub struct Selector {
    claimed: AtomicBool,
    /// Whether its sends are [sealed](scope).
    sealed: Cell<bool>,
    cannot_wait: bool,
    waker: UnsafeCell<Option<Waker>>,
    _pinned: PhantomPinned,
}

// SAFETY: the waker is the select's while no arm is queued, and otherwise the one claimant's.
// `sealed` is used only in the select's own poll.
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

    #[inline]
    pub(super) fn is_sealed(&self) -> bool {
        self.sealed.get()
    }

    /// Whether the select has a `default`.
    #[inline]
    pub(super) fn cannot_wait(&self) -> bool {
        self.cannot_wait
    }

    /// # Safety
    /// No arm is queued.
    #[inline]
    unsafe fn arm(&self, waker: &Waker) {
        self.claimed.store(false, Relaxed);
        // SAFETY: nobody else can reach the selector.
        self.waker
            .with_mut(|slot| unsafe { *slot = Some(waiting::clone_waker(waker)) });
    }
}

pin_project_lite::pin_project! {
    /// The future of one `select!`.
    #[project = Parts]
    pub struct Select<A> {
        // Dropped first, since a queued arm points to the selector.
        #[pin]
        arms: A,
        #[pin]
        selector: Selector,
        waiting: bool,
        // The arm whose sender is invited, and the time that is left to it.
        invited: Option<u8>,
        invite_timer: Option<Sleep>,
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
                sealed: Cell::new(false),
                cannot_wait: A::CANNOT_WAIT,
                waker: UnsafeCell::new(None),
                _pinned: PhantomPinned,
            },
            waiting: false,
            invited: None,
            invite_timer: None,
            put_off: false,
            site: Location::caller(),
        }
    }
}

impl<A: Arms> Parts<'_, A> {
    /// Starts to wait for the sender of `arm` alone. False if there is none to wait for.
    ///
    /// # Safety
    /// No arm is queued.
    #[inline(always)]
    unsafe fn invite(&mut self, arm: u32, again: bool, cx: &mut Context) -> bool {
        // With nothing else to run, the sender has answered after a yield, which needs no timer.
        let yields = !again && (cfg!(loom) || waiting::has_p_to_itself());
        if !yields && self.invite_has_timed_out(cx) {
            return false;
        }
        let waker = if yields { Waker::noop() } else { cx.waker() };
        // SAFETY: no arm is queued, and this one leaves before the next round.
        *self.waiting = unsafe { self.arms.as_mut().invite(arm, waker, again) };
        if *self.waiting {
            *self.invited = Some(arm as u8);
            match yields {
                true => cx.waker().wake_by_ref(),
                false => waiting::record(WaitReason::Select, self.site),
            }
        }
        *self.waiting
    }

    /// Loom's runs must not depend on the clock, so there a select has none.
    #[inline(never)]
    fn invite_has_timed_out(&mut self, cx: &mut Context) -> bool {
        cfg!(loom)
            || Pin::new(
                self.invite_timer
                    .get_or_insert_with(|| sleep(INVITE_TIMEOUT)),
            )
            .poll(cx)
            .is_ready()
    }
}

impl<A: Arms> Future for Select<A> {
    type Output = A::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<A::Output> {
        let mut this = self.project();
        loop {
            if *this.waiting {
                let served = match *this.invited {
                    Some(arm) => this.arms.as_mut().leave_one(arm.into()),
                    None => this.arms.as_mut().leave(),
                };
                *this.waiting = false;
                if let Some(output) = served {
                    return Poll::Ready(output);
                }
            }
            ready!(waiting::proceed(cx));
            if let Some(arm) = this.invited.take() {
                // SAFETY: no arm is queued, since `waiting` is false.
                if unsafe { this.invite(arm.into(), true, cx) } {
                    return Poll::Pending;
                }
            }
            let Candidates {
                all: mut candidates,
                in_sender,
            } = this.arms.candidates();
            while candidates != 0 {
                let arm = any_bit(candidates);
                let needs_sender = !A::CANNOT_WAIT && A::COUNT > 1 && in_sender >> arm & 1 != 0;
                // SAFETY: no arm is queued, since `waiting` is false.
                if needs_sender && unsafe { this.invite(arm, false, cx) } {
                    return Poll::Pending;
                }
                // SAFETY: no arm is queued, since `waiting` is false.
                if let Poll::Ready(output) = unsafe { this.arms.as_mut().attempt(arm, cx) } {
                    return Poll::Ready(output);
                }
                candidates &= !(1 << arm);
            }
            // With the slice spent, even a future that is ready yields. So it gets one more poll in
            // the next slice before `default` is chosen.
            if A::COUNT > A::QUEUEING
                && A::CANNOT_WAIT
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
            *this.invite_timer = None;
            *this.waiting = true;
            if A::SENDS {
                let sealed = scope::announce_send();
                this.selector.sealed.set(sealed);
            }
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
            waiting::record(WaitReason::Select, this.site);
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
