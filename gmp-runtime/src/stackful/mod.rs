//! Goroutines with a stack of their own, for code that is not async.
//!
//! To the scheduler such a goroutine is one more future, whose poll switches from the thread's own
//! stack (Go's g0) to the goroutine's. `.wait()` switches back when what it waits for is pending.

mod mapping;
mod overflow;
mod pool;
mod switch;

pub(crate) use pool::{Cache, UnusedStacks};
pub(crate) use switch::{Yielder, wait};

use crate::goroutine::{Identity, JoinHandle};

/// Starts a goroutine that runs `body` on a stack of its own, where [`.wait()`](crate::Wait::wait)
/// parks the goroutine and frees the thread.
///
/// The stack is bound at the first run, and its size is [`crate::Builder::stack_size`]. If the
/// kernel gives none, the goroutine panics with the reason. An overflow aborts the process.
///
/// ```
/// use gmp_runtime::{Wait, go_stackful, gosched};
///
/// let answer = gmp_runtime::run(async {
///     // SAFETY: the body uses nothing that belongs to a thread.
///     let goroutine = unsafe {
///         go_stackful(|| {
///             gosched().wait();
///             42
///         })
///     };
///     goroutine.await.unwrap()
/// });
/// assert_eq!(answer, 42);
/// ```
///
/// # Safety
/// A `.wait()` may return on another thread, and the compiler does not know. So `body` must:
/// - hold nothing across a wait that belongs to a thread, such as a borrow of a thread-local, an
///   `Rc` shared with one, or the guard of a `std` lock or of stdout;
/// - use thread-locals, `errno` included, only inside `#[inline(never)]` functions that do not wait.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
#[inline]
pub unsafe fn go_stackful<F, T>(body: F) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    // SAFETY: the caller keeps the contract, and the future is a goroutine's whole body.
    Identity::of::<F>().go(unsafe { switch::Stackful::new(body) })
}
