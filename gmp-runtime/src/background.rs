//! The thread that runs timers and polls sockets for code outside any runtime. It starts when
//! first needed, so a program that waits only in goroutines does not have it.

use crate::clock;
use crate::goroutine::waker;
use crate::lock::{Lock, Rank};
use crate::netpoll::Poller;
use crate::time::Timers;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

/// Its place among the pollers, after the runtimes'.
pub(crate) const INDEX: usize = gmp_abi::MAX_SCHEDULERS;

static STARTED: OnceLock<Arc<Background>> = OnceLock::new();

pub(crate) struct Background {
    pub(crate) poller: Poller,
    pub(crate) timers: Timers,
}

pub(crate) fn get() -> io::Result<&'static Background> {
    process_static! {
        static STARTING: Lock<()> = Lock::new(Rank::BackgroundStart, ());
    }
    static NEXT_TIMER: AtomicU64 = AtomicU64::new(0);
    if let Some(started) = STARTED.get() {
        return Ok(started);
    }
    let _starting = STARTING.lock();
    if let Some(started) = STARTED.get() {
        return Ok(started);
    }
    let background = Arc::new(Background {
        poller: Poller::new(INDEX)?,
        timers: Timers::new(&NEXT_TIMER),
    });
    background.timers.open(INDEX);
    let shared = Arc::clone(&background);
    let thread = std::thread::Builder::new().name("gmp-background".into());
    thread.spawn(move || shared.serve())?;
    Ok(STARTED.get_or_init(|| background))
}

impl Background {
    fn serve(&self) {
        loop {
            if let Some(events) = self.poller.wait_until(self.timers.next()) {
                events.dispatch(waker::wake_contained);
            }
            self.timers.fire(clock::now(), waker::wake_contained);
            self.timers.shrink();
        }
    }
}
