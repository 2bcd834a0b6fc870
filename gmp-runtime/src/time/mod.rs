//! Sleeping, timeouts and tickers. They work in goroutines and on plain threads.

mod sleep;
mod ticker;
mod timeout;
mod timers;
mod wheel;

pub use sleep::{Sleep, sleep, sleep_until};
pub use ticker::Ticker;
pub use timeout::{Elapsed, Timeout, timeout, timeout_at};
pub(crate) use timers::Timers;
