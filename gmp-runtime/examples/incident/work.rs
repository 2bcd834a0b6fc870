//! Building blocks for the scenarios. None identifies a cause by itself.

use gmp_runtime::time::sleep;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A number that goroutines count on together.
pub struct Counter(AtomicU64);

/// Operations done. Each scenario has its own kind.
pub static OPS: Counter = Counter::new();

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn up(&self) {
        self.add(1);
    }

    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn down(&self) {
        self.0.fetch_sub(1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub async fn reaches(&self, count: u64) {
        until(|| self.get() >= count).await;
    }
}

pub async fn until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        sleep(Duration::from_millis(10)).await;
    }
}

/// Computes for roughly this many microseconds. The amount of work is fixed, so it takes longer
/// when the thread is kept off the CPU.
#[inline(never)]
pub fn spin(micros: u64) -> u64 {
    black_box((0..600 * micros).fold(black_box(micros), |mut x, _| {
        x ^= x << 13;
        x ^= x >> 7;
        x ^ x << 17
    }))
}

/// Arrivals at a steady rate, which catch up after any delay.
pub struct Pace {
    start: Instant,
    per_second: f64,
    arrived: u64,
}

impl Pace {
    pub fn new(per_second: f64) -> Self {
        Self {
            start: Instant::now(),
            per_second,
            arrived: 0,
        }
    }

    /// Waits until one more is due.
    pub async fn arrival(&mut self) {
        self.arrived += 1;
        while self.start.elapsed().as_secs_f64() * self.per_second < self.arrived as f64 {
            sleep(Duration::from_millis(2)).await;
        }
    }
}

/// Blocks the thread in `nanosleep(2)`, and says so as Go's `syscall` package does.
pub fn kernel_sleep(duration: Duration) {
    gmp_runtime::blocking(|| std::thread::sleep(duration));
}

/// The value of a call that must succeed.
pub fn check<T>(result: Result<T, impl std::fmt::Display>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("incident: {error}");
        std::process::exit(1)
    })
}
