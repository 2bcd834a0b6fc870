//! Go's G/M/P scheduler for Rust futures, visible from outside.
//!
//! ```
//! let sum = gmp_runtime::run(async {
//!     let halves = [0..50, 50..100].map(|half| gmp_runtime::go(async { half.sum::<u32>() }));
//!     let [low, high] = halves;
//!     low.await.unwrap() + high.await.unwrap()
//! });
//! assert_eq!(sum, 4950);
//! ```

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("gmp-runtime runs on x86-64 Linux");

// First, for its macros.
#[macro_use]
mod atomic;

pub mod chan;
pub mod net;
pub mod sync;
pub mod time;

mod background;
mod builder;
mod clock;
mod free_list;
mod goroutine;
mod handle;
mod lock;
mod netpoll;
mod note;
mod offload;
mod publish;
mod reclaim;
mod run;
mod sched;
mod stackful;
mod wait;
mod waiting;

pub use builder::{Builder, StartError};
pub use goroutine::{JoinError, JoinHandle, LocalKey, go};
pub use handle::{Handle, current_p, maxprocs, num_goroutine, set_maxprocs};
pub use offload::offload;
pub use publish::{Stats, stats};
pub use run::run;
pub use sched::{blocking, gosched, lock_os_thread, unlock_os_thread};
pub use stackful::go_stackful;
pub use wait::Wait;
