//! A read through the gate that the screen does not wait for, since it can take for ever.

use gmp_inspect::Error;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

type Read<T> = Pin<Box<dyn Future<Output = Result<T, Error>>>>;

/// The last result of a read, and the next one if that is under way.
pub struct Background<T> {
    pub last: Option<Outcome<T>>,
    running: Option<(Read<T>, Instant)>,
}

pub struct Outcome<T> {
    pub value: Result<T, Error>,
    pub started: Instant,
    pub took: Duration,
}

impl<T> Background<T> {
    pub const NONE: Self = Self {
        last: None,
        running: None,
    };

    /// Starts `read`, unless the last one has not ended.
    pub fn start(&mut self, read: impl Future<Output = Result<T, Error>> + 'static) {
        self.running.get_or_insert((Box::pin(read), Instant::now()));
    }

    /// Takes the read a step further, and says whether it has just ended.
    pub fn collect(&mut self) -> bool {
        if let Some((read, started)) = &mut self.running
            && let Poll::Ready(value) = read.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            let (started, took) = (*started, started.elapsed());
            (self.last, self.running) = (
                Some(Outcome {
                    value,
                    started,
                    took,
                }),
                None,
            );
            return true;
        }
        false
    }
}
