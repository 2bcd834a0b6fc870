//! The arms of a select, as a list in the type system, so that every call on them is direct.

use super::Selector;
use crate::chan::scope;
use pin_project_lite::pin_project;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// Which arms are worth trying, with a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Candidates {
    pub(in crate::chan) all: u64,
    /// The receives among them whose message seems to be in a waiting sender.
    pub(in crate::chan) in_sender: u64,
}

/// One thing that a select can do.
pub trait Arm {
    /// What the arm's pattern binds.
    type Output;
    /// Whether it waits in a channel's queue.
    const QUEUES: bool;
    /// Whether it is a send.
    const SENDS: bool = false;

    /// Whether it is worth trying, in the lowest bit.
    fn candidate(&self) -> Candidates;

    /// Does the operation if it needs no wait. A select with a `default` `cannot_wait`.
    ///
    /// # Safety
    /// The arm is not queued.
    unsafe fn attempt(
        self: Pin<&mut Self>,
        cx: &mut Context,
        cannot_wait: bool,
    ) -> Poll<Self::Output>;

    /// Starts to wait. False if the operation should be tried again instead.
    ///
    /// # Safety
    /// The arm is not queued, and `selector` stays where it is until the arm leaves or is dropped.
    unsafe fn join(self: Pin<&mut Self>, selector: &Selector) -> bool;

    /// Starts to wait for the sender that has this arm's message, and wakes that sender. False if
    /// there is none to wait for.
    ///
    /// # Safety
    /// No arm of the select is queued, and no other is until this one has left.
    #[inline]
    unsafe fn invite(self: Pin<&mut Self>, _: &Waker, _again: bool) -> bool {
        false
    }

    /// Stops waiting, and gives the outcome if the arm was served, or had the turn and used it.
    fn leave(self: Pin<&mut Self>) -> Option<Self::Output>;
}

/// An arm with a guard, which is `None` if the guard was false.
impl<A: Arm> Arm for Option<A> {
    type Output = A::Output;
    const QUEUES: bool = A::QUEUES;
    const SENDS: bool = A::SENDS;

    #[inline]
    fn candidate(&self) -> Candidates {
        self.as_ref().map(A::candidate).unwrap_or_default()
    }

    #[inline]
    unsafe fn attempt(
        self: Pin<&mut Self>,
        cx: &mut Context,
        cannot_wait: bool,
    ) -> Poll<A::Output> {
        // SAFETY: the caller's contract is the same.
        self.as_pin_mut()
            .map_or(Poll::Pending, |arm| unsafe { arm.attempt(cx, cannot_wait) })
    }

    #[inline]
    unsafe fn join(self: Pin<&mut Self>, selector: &Selector) -> bool {
        // SAFETY: the caller's contract is the same.
        self.as_pin_mut()
            .is_none_or(|arm| unsafe { arm.join(selector) })
    }

    #[inline]
    unsafe fn invite(self: Pin<&mut Self>, waker: &Waker, again: bool) -> bool {
        // SAFETY: the caller's contract is the same.
        self.as_pin_mut()
            .is_some_and(|arm| unsafe { arm.invite(waker, again) })
    }

    #[inline]
    fn leave(self: Pin<&mut Self>) -> Option<A::Output> {
        self.as_pin_mut()?.leave()
    }
}

/// Makes any future an arm. The futures of channels have methods of the same name, which win.
pub trait IntoArm: IntoFuture + Sized {
    /// The arm.
    #[inline]
    fn into_arm(self) -> impl Arm<Output = Self::Output> {
        let future = self.into_future();
        FutureArm { future }
    }
}

impl<F: IntoFuture> IntoArm for F {}

pin_project! {
    struct FutureArm<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Arm for FutureArm<F> {
    type Output = F::Output;
    const QUEUES: bool = false;

    #[inline]
    fn candidate(&self) -> Candidates {
        Candidates {
            all: 1,
            in_sender: 0,
        }
    }

    #[inline]
    unsafe fn attempt(self: Pin<&mut Self>, cx: &mut Context, _: bool) -> Poll<F::Output> {
        // Another arm may be served at any time, so no send in this one can be left open.
        scope::poll_sealed(self.project().future, cx)
    }

    #[inline]
    unsafe fn join(self: Pin<&mut Self>, _: &Selector) -> bool {
        true
    }

    #[inline]
    fn leave(self: Pin<&mut Self>) -> Option<F::Output> {
        None
    }
}

/// A message of which nothing is lost when a send that was not chosen drops it.
#[diagnostic::on_unimplemented(
    message = "this `select!` would drop the `{Self}` if another arm were chosen",
    note = "keep it in an `Option` and use `send_from(&mut slot)`, which leaves it there"
)]
pub trait Replaceable {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Replaceable for T {}

/// All the arms. Each method is that of [`Arm`], applied to one or to every arm.
pub trait Arms {
    /// Which arm was chosen, and its outcome.
    type Output;
    /// How many arms there are.
    const COUNT: u32;
    /// How many of them wait in a queue.
    const QUEUEING: u32;
    /// Whether any is a send.
    const SENDS: bool;
    /// Whether the last is `default`.
    const CANNOT_WAIT: bool;

    /// The arms that may be ready.
    fn candidates(&self) -> Candidates;

    /// # Safety
    /// As for [`Arm::attempt`].
    unsafe fn attempt(self: Pin<&mut Self>, index: u32, cx: &mut Context) -> Poll<Self::Output>;

    /// # Safety
    /// As for [`Arm::join`].
    unsafe fn join(self: Pin<&mut Self>, selector: &Selector) -> bool;

    /// # Safety
    /// As for [`Arm::invite`].
    unsafe fn invite(self: Pin<&mut Self>, index: u32, waker: &Waker, again: bool) -> bool;

    /// [`Arm::leave`] for one arm.
    fn leave_one(self: Pin<&mut Self>, index: u32) -> Option<Self::Output>;

    /// The outcome of the one arm that was served.
    fn leave(self: Pin<&mut Self>) -> Option<Self::Output>;

    /// The output that stands for `default`, if there is such an arm.
    fn otherwise() -> Option<Self::Output>;
}

/// The output of a [`Chain`].
pub enum Chosen<A, B> {
    /// Its first arm.
    First(A),
    /// One of the others.
    Rest(B),
}

pin_project! {
    /// An arm and those written after it.
    pub struct Chain<A, B> {
        #[pin]
        first: A,
        #[pin]
        rest: B,
    }
}

impl<A: Arm, B: Arms> Chain<A, B> {
    /// Puts `first` before `rest`.
    #[inline]
    pub fn new(first: A, rest: B) -> Self {
        Self { first, rest }
    }
}

impl<A: Arm, B: Arms> Arms for Chain<A, B> {
    type Output = Chosen<A::Output, B::Output>;
    const COUNT: u32 = B::COUNT + 1;
    const QUEUEING: u32 = B::QUEUEING + A::QUEUES as u32;
    const SENDS: bool = A::SENDS || B::SENDS;
    const CANNOT_WAIT: bool = B::CANNOT_WAIT;

    #[inline]
    fn candidates(&self) -> Candidates {
        let (first, rest) = (self.first.candidate(), self.rest.candidates());
        Candidates {
            all: rest.all << 1 | first.all,
            in_sender: rest.in_sender << 1 | first.in_sender,
        }
    }

    #[inline]
    unsafe fn attempt(self: Pin<&mut Self>, index: u32, cx: &mut Context) -> Poll<Self::Output> {
        let this = self.project();
        // SAFETY: the caller's contract is the same.
        unsafe {
            match index {
                0 => this.first.attempt(cx, Self::CANNOT_WAIT).map(Chosen::First),
                _ => this.rest.attempt(index - 1, cx).map(Chosen::Rest),
            }
        }
    }

    #[inline]
    unsafe fn join(self: Pin<&mut Self>, selector: &Selector) -> bool {
        let this = self.project();
        // SAFETY: the caller's contract is the same.
        unsafe { this.first.join(selector) && this.rest.join(selector) }
    }

    #[inline]
    unsafe fn invite(self: Pin<&mut Self>, index: u32, waker: &Waker, again: bool) -> bool {
        let this = self.project();
        // SAFETY: the caller's contract is the same.
        unsafe {
            match index {
                0 => this.first.invite(waker, again),
                _ => this.rest.invite(index - 1, waker, again),
            }
        }
    }

    #[inline(always)]
    fn leave_one(self: Pin<&mut Self>, index: u32) -> Option<Self::Output> {
        let this = self.project();
        match index {
            0 => this.first.leave().map(Chosen::First),
            _ => this.rest.leave_one(index - 1).map(Chosen::Rest),
        }
    }

    #[inline]
    fn leave(self: Pin<&mut Self>) -> Option<Self::Output> {
        let this = self.project();
        let (first, rest) = (this.first.leave(), this.rest.leave());
        first.map(Chosen::First).or(rest.map(Chosen::Rest))
    }

    #[inline]
    fn otherwise() -> Option<Self::Output> {
        B::otherwise().map(Chosen::Rest)
    }
}

macro_rules! list_end {
    ($(#[$doc:meta])* $name:ident, $output:ty, $otherwise:expr) => {
        $(#[$doc])*
        pub struct $name;

        impl Arms for $name {
            type Output = $output;
            const COUNT: u32 = 0;
            const QUEUEING: u32 = 0;
            const SENDS: bool = false;
            const CANNOT_WAIT: bool = Option::<$output>::is_some(&$otherwise);

            #[inline]
            fn candidates(&self) -> Candidates {
                Candidates::default()
            }

            #[inline]
            unsafe fn attempt(self: Pin<&mut Self>, _: u32, _: &mut Context) -> Poll<$output> {
                Poll::Pending
            }

            #[inline]
            unsafe fn join(self: Pin<&mut Self>, _: &Selector) -> bool {
                true
            }

            #[inline]
            unsafe fn invite(self: Pin<&mut Self>, _: u32, _: &Waker, _: bool) -> bool {
                false
            }

            #[inline]
            fn leave_one(self: Pin<&mut Self>, _: u32) -> Option<$output> {
                None
            }

            #[inline]
            fn leave(self: Pin<&mut Self>) -> Option<$output> {
                None
            }

            #[inline]
            fn otherwise() -> Option<$output> {
                $otherwise
            }
        }
    };
}

list_end! {
    /// Ends the arms of a select that has no `default`.
    Wait, Infallible, None
}

list_end! {
    /// Ends the arms of a select that has a `default`.
    Otherwise, (), Some(())
}
