//! Ticks at a fixed period.

use super::Sleep;
use crate::clock;
use std::time::Duration;

/// Ticks every period from its making, without drift. A late receiver gets one tick at once, and
/// the others that it missed are dropped.
#[derive(Debug)]
pub struct Ticker {
    period: u64,
    next: u64,
}

impl Ticker {
    /// A ticker whose first tick is one `period` from now.
    ///
    /// # Panics
    /// If `period` is zero.
    #[track_caller]
    pub fn new(period: Duration) -> Self {
        assert!(!period.is_zero(), "a ticker's period must not be zero");
        Self {
            period: clock::after(0, period),
            next: clock::after(clock::now(), period),
        }
    }

    /// Waits for the next tick. Dropping the future loses none.
    #[track_caller]
    pub fn tick(&mut self) -> impl Future<Output = ()> + Send {
        let due = Sleep::new(clock::now(), self.next);
        async {
            due.await;
            let missed = clock::now().saturating_sub(self.next) / self.period;
            self.next = self
                .next
                .saturating_add((missed + 1).saturating_mul(self.period));
        }
    }
}
