//! The typed part of a G: its future, replaced by its result when that is ready.

use super::{G, JoinError, State, slab};
use crate::atomic::track_access;
use crate::sched::M;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

pub(super) struct Vtable {
    /// Polls the future, or with no context cancels it. True once the goroutine has ended.
    step: unsafe fn(&'static G, Option<&mut Context<'_>>, Option<&M>) -> bool,
    pub(super) class: usize,
}

/// What the runtime knows about futures of type `F`.
struct Body<F>(PhantomData<F>);

impl<F: Future> Body<F> {
    /// The smallest class of G that has room, if any.
    const CLASS: Option<usize> = {
        let needed = size_of::<G>().next_multiple_of(align_of::<F>()) + size_of::<F>();
        let mut class = 0;
        while class < slab::SIZES.len() && slab::SIZES[class] < needed {
            class += 1;
        }
        let fits = class < slab::SIZES.len() && align_of::<F>() <= slab::ALIGN;
        if fits { Some(class) } else { None }
    };

    const VTABLE: Vtable = Vtable {
        step: Self::step,
        class: match Self::CLASS {
            Some(class) => class,
            None => 0,
        },
    };

    /// # Safety
    /// `g` holds a future of type `F`, and the caller is the thread that runs it.
    unsafe fn step(g: &'static G, cx: Option<&mut Context<'_>>, m: Option<&M>) -> bool {
        let future = g.body::<F>();
        let result = match cx {
            None => Err(JoinError::shutdown()),
            // SAFETY: the future stays in place until it is dropped below.
            Some(cx) => match attempt(|| unsafe { Pin::new_unchecked(&mut *future) }.poll(cx)) {
                Ok(Poll::Pending) => return false,
                Ok(Poll::Ready(output)) => Ok(output),
                Err(panic) => Err(panic),
            },
        };
        // SAFETY: the goroutine has ended, so the future is not used again.
        let result = match attempt(|| unsafe { future.drop_in_place() }) {
            Ok(()) => result,
            Err(panic) => {
                discard(result);
                Err(panic)
            }
        };
        g.drop_extras();
        // The count falls before the joiner is woken, so that `num_goroutine` agrees with a join.
        if let Some(m) = m {
            m.count_live(-1);
        }
        if g.state().has(State::HANDLE) {
            // SAFETY: the G has room for the result, which nobody reads before `DONE` is set.
            unsafe { g.put_result(result) };
            if !g.announce_result() {
                // SAFETY: the handle went before `DONE` was set, so the result is still ours.
                discard(unsafe { g.take_result::<F::Output>() });
            }
        } else {
            discard(result);
        }
        // The result's destructor or the joiner's waker may have made new goroutine-local values.
        g.drop_extras();
        true
    }
}

#[inline(always)]
fn attempt<T>(work: impl FnOnce() -> T) -> Result<T, JoinError> {
    catch_unwind(AssertUnwindSafe(work)).map_err(JoinError::panicked)
}

/// Drops a value whose destructor may panic, where there is nobody to tell but the panic hook.
#[inline(always)]
pub(super) fn discard<T>(value: T) {
    contain(|| drop(value));
}

/// Runs code from outside the runtime, whose panic must not unwind through the scheduler.
#[inline(always)]
pub(crate) fn contain(work: impl FnOnce()) {
    let mut outcome = catch_unwind(AssertUnwindSafe(work));
    while let Err(payload) = outcome {
        outcome = catch_unwind(AssertUnwindSafe(|| drop(payload)));
    }
}

/// Whether a result of this type is kept in the G, not in a box.
const fn is_inline<T>() -> bool {
    let (size, align) = (
        size_of::<Result<T, JoinError>>(),
        align_of::<Result<T, JoinError>>(),
    );
    align <= align_of::<G>() && size_of::<G>() + size <= slab::SIZES[0]
}

/// Moves `future` into a free G, or into a box that the G holds if it is too large.
#[inline(always)]
pub(super) fn install<F: Future>(cache: Option<&slab::Cache>, future: F) -> &'static G {
    #[inline(always)]
    fn place<F: Future>(cache: Option<&slab::Cache>, future: F) -> &'static G {
        let vtable = const { &Body::<F>::VTABLE };
        let g = slab::allocate(cache, vtable.class);
        g.vtable.set(Some(vtable));
        // SAFETY: the G is free, and its class has room for an `F`.
        unsafe { g.body::<F>().write(future) };
        g
    }
    match Body::<F>::CLASS {
        Some(_) => place(cache, future),
        None => place(cache, Box::pin(future)),
    }
}

impl G {
    /// Tells loom that the caller has the future or the result to itself.
    #[inline(always)]
    pub(super) fn track_body(&self) {
        track_access(std::ptr::from_ref(self).addr() + size_of::<G>());
    }

    #[inline(always)]
    pub(super) fn vtable(&self) -> &'static Vtable {
        self.vtable.get().expect("the G has had a body")
    }

    #[inline(always)]
    fn body<T>(&self) -> *mut T {
        self.track_body();
        let offset = size_of::<G>().next_multiple_of(align_of::<T>());
        std::ptr::with_exposed_provenance_mut(std::ptr::from_ref(self).addr() + offset)
    }

    /// Polls the goroutine, or with no context drops it. Returns whether it has ended.
    ///
    /// # Safety
    /// The caller is the thread that runs it, and it has not ended.
    #[inline(always)]
    pub(crate) unsafe fn step(&'static self, cx: Option<&mut Context<'_>>, m: &M) -> bool {
        // SAFETY: `install` set the vtable for this body; the rest is the caller's promise.
        unsafe { (self.vtable.get().unwrap_unchecked().step)(self, cx, Some(m)) }
    }

    /// Ends a new goroutine that no runtime will take. It stays dead, and its handle gets an error.
    pub(crate) fn reject(&'static self) {
        self.update(|state| Some(state.born(0))).ok();
        // SAFETY: the G holds a future, and nobody else has seen it.
        unsafe { (self.vtable().step)(self, None, None) };
    }

    /// # Safety
    /// The future has been dropped, and the caller is the thread that ran it.
    #[inline(always)]
    unsafe fn put_result<T>(&self, result: Result<T, JoinError>) {
        // SAFETY: a G of any class has room for an inline result, or for a box.
        unsafe {
            match const { is_inline::<T>() } {
                true => self.body::<Result<T, JoinError>>().write(result),
                false => self
                    .body::<Box<Result<T, JoinError>>>()
                    .write(Box::new(result)),
            }
        }
    }

    /// # Safety
    /// The G holds a result of this type, which is the caller's and is taken once.
    #[inline(always)]
    pub(super) unsafe fn take_result<T>(&self) -> Result<T, JoinError> {
        // SAFETY: this is where `put_result` left it.
        unsafe {
            match const { is_inline::<T>() } {
                true => self.body::<Result<T, JoinError>>().read(),
                false => *self.body::<Box<Result<T, JoinError>>>().read(),
            }
        }
    }
}
