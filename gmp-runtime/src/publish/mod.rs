//! What the runtime shows to the outside: the status block, the counters and the probes.

mod block;
mod events;
mod sampler;
mod stats;
mod usdt;

pub(crate) use block::{BLOCK, address, announce, push};
pub(crate) use events::{Foreign, HasCounters, Recorder};
pub(crate) use sampler::{Kind, Samplers};
pub use stats::{Stats, stats};
