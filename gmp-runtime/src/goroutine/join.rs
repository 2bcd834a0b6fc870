//! Waiting for a goroutine's result.

use super::{G, State, body, slab};
use crate::atomic::track_access;
use crate::sched::M;
use crate::waiting;
use gmp_abi::{GStatus, WaitReason};
use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, Waker, ready};

/// A future of a goroutine's result. Dropping it lets the goroutine run on.
pub struct JoinHandle<T> {
    /// None once the result has been taken.
    g: Option<&'static G>,
    result: PhantomData<fn() -> T>,
}

impl<T> JoinHandle<T> {
    /// # Safety
    /// `g` has [`State::HANDLE`] set and no other handle, and its future gives a `T` that is `Send`.
    pub(crate) unsafe fn new(g: &'static G) -> Self {
        Self {
            g: Some(g),
            result: PhantomData,
        }
    }

    /// Whether the goroutine has ended, so that awaiting it would not wait.
    pub fn is_finished(&self) -> bool {
        self.g.is_none_or(|g| g.state().has(State::DONE))
    }

    /// Takes the result if it is there, and otherwise has `waker` woken when it is.
    pub(crate) fn take(&mut self, waker: &Waker) -> Option<Result<T, JoinError>> {
        let g = self
            .g
            .expect("a join handle was polled after it gave its result");
        if g.set_joiner(Some(waker)) {
            return None;
        }
        self.g = None;
        // SAFETY: `DONE` was set while the handle existed, and `self.g` is gone.
        let result = unsafe { g.take_result() };
        g.release_handle();
        Some(result)
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(waiting::proceed(cx));
        if let Some(result) = self.take(cx.waker()) {
            return Poll::Ready(result);
        }
        waiting::record(WaitReason::Join, Location::caller());
        Poll::Pending
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        let Some(g) = self.g else { return };
        let detach = |state: State| {
            (!state.has(State::DONE | State::JOINER)).then(|| state.without(State::HANDLE))
        };
        while g.update(detach).is_err() {
            if !g.set_joiner(None) {
                // SAFETY: `DONE` was set while the handle existed, and the result is untaken.
                let _result = unsafe { g.take_result::<T>() };
                return g.release_handle();
            }
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("finished", &self.is_finished())
            .finish()
    }
}

impl G {
    /// # Safety
    /// The `joiner` field is the caller's, by the table in the parent module.
    unsafe fn replace_joiner(&self, waker: Option<Waker>) -> Option<Waker> {
        track_access(self.joiner.get().addr());
        // SAFETY: the caller has the field to itself.
        unsafe { self.joiner.get().replace(waker) }
    }

    /// The handle's side: replaces the waker. False if the result is there instead.
    fn set_joiner(&self, waker: Option<&Waker>) -> bool {
        let unless_done = |state: State| (!state.has(State::DONE)).then_some(state);
        let reclaim = |state| unless_done(state).map(|state| state.without(State::JOINER));
        if self.update(reclaim).is_err() {
            return false;
        }
        // SAFETY: `JOINER` is clear, so the waker is the handle's.
        let set = |waker| drop(unsafe { self.replace_joiner(waker) });
        set(waker.cloned());
        let leave = |state| unless_done(state).map(|state| state.with(State::JOINER));
        let waits = waker.is_none() || self.update(leave).is_ok();
        if !waits {
            set(None);
        }
        waits
    }

    /// The handle's side: lets go of a G whose result it has taken.
    fn release_handle(&'static self) {
        let (Ok(old) | Err(old)) = self.update(|state| Some(state.without(State::HANDLE)));
        if old.is(GStatus::Dead) {
            slab::free(M::current().map(|m| &m.free_gs), self);
        }
    }

    /// The goroutine's side: hands the result to the handle. False if there is none any more.
    pub(super) fn announce_result(&self) -> bool {
        let done = |state: State| state.has(State::HANDLE).then(|| state.with(State::DONE));
        let Ok(old) = self.update(done) else {
            return false;
        };
        if old.has(State::JOINER) {
            // SAFETY: `JOINER` was set when `DONE` was, so the handle leaves the waker alone.
            let joiner = unsafe { self.replace_joiner(None) };
            body::contain(|| joiner.into_iter().for_each(Waker::wake));
        }
        true
    }
}

/// Why a goroutine gave no result: it panicked, or its runtime shut down first.
pub struct JoinError {
    /// The mutex is only there to make the error `Sync`.
    panic: Option<Box<Mutex<Box<dyn Any + Send>>>>,
}

impl JoinError {
    #[cold]
    pub(super) fn panicked(payload: Box<dyn Any + Send>) -> Self {
        let panic = Some(Box::new(Mutex::new(payload)));
        Self { panic }
    }

    pub(super) fn shutdown() -> Self {
        Self { panic: None }
    }

    /// Whether the goroutine panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// What the goroutine panicked with, for [`std::panic::resume_unwind`].
    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        let payload = self.panic?.into_inner();
        Some(payload.unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(payload) = &self.panic else {
            return f.write_str("the runtime shut down before the goroutine ended");
        };
        let payload = payload.lock().unwrap_or_else(PoisonError::into_inner);
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        match owned.or(payload.downcast_ref::<&str>().copied()) {
            Some(message) => write!(f, "the goroutine panicked: {message}"),
            None => f.write_str("the goroutine panicked"),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl std::error::Error for JoinError {}
