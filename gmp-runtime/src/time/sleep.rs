//! Waiting for a time to come.

use super::timers::{Progress, Timer};
use crate::clock;
use crate::waiting;
use gmp_abi::WaitReason;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

/// Longer sleeps have their timers set to this, 292 years after the boot. So they too count as
/// timers, and a reader of the status block may take the time for signed.
const LATEST: u64 = i64::MAX as u64;

/// Waits until `duration` has passed, counted from this call.
#[track_caller]
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    let now = clock::now();
    Sleep::new(now, clock::after(now, duration))
}

/// Waits until `deadline`.
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    // The clock is read second, so the sleep is never short.
    sleep(deadline.saturating_duration_since(Instant::now()))
}

/// The future of [`sleep`] and [`sleep_until`]. It is `Unpin`, and stays ready once it is.
#[must_use = "a sleep does nothing until it is awaited"]
pub struct Sleep {
    /// 0 once it is known to have passed.
    deadline: u64,
    timer: Option<Timer>,
    site: &'static Location<'static>,
}

impl Sleep {
    #[track_caller]
    #[inline]
    pub(super) fn new(now: u64, deadline: u64) -> Self {
        Self {
            deadline: if deadline > now { deadline } else { 0 },
            timer: None,
            site: Location::caller(),
        }
    }

    /// Whether the time has come. If not, `waker` is woken when it does.
    ///
    /// As a rule this reads no clock. If the time came between the call of `sleep` and the first
    /// poll, the timer fires as soon as the goroutine parks.
    pub(super) fn has_passed(&mut self, waker: &Waker) -> bool {
        if let Some(timer) = self.timer.take() {
            match timer.check(waker) {
                Progress::Waiting => self.timer = Some(timer),
                Progress::Fired => self.deadline = 0,
                Progress::Withdrawn if clock::now() >= self.deadline => self.deadline = 0,
                Progress::Withdrawn => {}
            }
        }
        if self.timer.is_none() && self.deadline != 0 {
            self.timer = Some(Timer::set(self.deadline.min(LATEST), waker));
        }
        self.deadline == 0
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        // Setting a timer parks the goroutine, which is as good as a yield.
        if self.deadline == 0 {
            ready!(waiting::proceed(cx));
        }
        if self.has_passed(cx.waker()) {
            return Poll::Ready(());
        }
        waiting::record(WaitReason::Sleep, self.site);
        Poll::Pending
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let Some(timer) = self.timer.take() {
            timer.cancel();
        }
    }
}

impl std::fmt::Debug for Sleep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let left = Duration::from_nanos(self.deadline.saturating_sub(clock::now()));
        f.debug_struct("Sleep").field("left", &left).finish()
    }
}
