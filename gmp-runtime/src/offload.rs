//! A blocking call as a future.

use crate::chan::{self, Receiver};
use crate::sync::Site;
use crate::{Handle, blocking, waiting};
use gmp_abi::WaitReason;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};

/// Makes `call` on another thread, and waits for it without one.
///
/// Unlike [`blocking`], this is a wait that a `timeout` can end. The call starts at the first poll.
/// If the future is dropped, a call that has begun runs to its end and its result is dropped.
///
/// ```
/// use gmp_runtime::{offload, time::timeout};
/// use std::time::Duration;
/// # gmp_runtime::run(async {
/// let read = offload(|| std::fs::read_to_string("/proc/self/comm"));
/// let name = timeout(Duration::from_secs(60), read).await??;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// # Panics
/// If `call` does, or if no thread can be started outside a runtime.
#[track_caller]
pub fn offload<R: Send + 'static>(
    call: impl FnOnce() -> R + Send + 'static,
) -> impl Future<Output = R> {
    offload_for(WaitReason::Join, Location::caller(), call)
}

/// A wait for `call` that is reported under `reason`.
pub(crate) async fn offload_for<R: Send + 'static>(
    reason: WaitReason,
    site: Site,
    call: impl FnOnce() -> R + Send + 'static,
) -> R {
    let (giver, calls) = chan::bounded(1);
    giver.try_send(call).ok();
    let mut runtime = Handle::try_current();
    // A runtime that shuts down before it has made the call leaves it to a thread.
    loop {
        let result = start(runtime.take(), calls.clone());
        if let Some(result) = waiting::recorded_as(reason, site, result.recv()).await {
            return result.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }
}

/// Has the call in `calls` made, unless nobody waits for its result by then.
fn start<R: Send + 'static>(
    runtime: Option<Handle>,
    calls: Receiver<impl FnOnce() -> R + Send + 'static>,
) -> Receiver<std::thread::Result<R>> {
    let (reply, result) = chan::bounded(1);
    let work = move || {
        if !reply.is_closed()
            && let Ok(call) = calls.try_recv()
        {
            let result = blocking(|| catch_unwind(AssertUnwindSafe(call)));
            reply.try_send(result).ok();
        }
    };
    match runtime {
        Some(runtime) => drop(runtime.go(async move { work() })),
        None => drop(std::thread::spawn(work)),
    }
    result
}
