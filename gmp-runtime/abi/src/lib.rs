//! What gmp-runtime publishes to outside readers: the status block and the probes' arguments.
//!
//! A reader finds the [`StatusBlock`] through an ELF [`note`], and everything else from there. The
//! runtime works on these very fields, so they are never out of date and cost no copying. Nothing
//! that the block leads to is ever unmapped, and no counter in it ever falls.
//!
//! Any change to a layout, a code or a probe's arguments raises [`VERSION`].
#![no_std]

mod block;
mod codes;
mod goroutine;
pub mod note;
pub mod probe;
mod thread;

pub use block::{MAX_PS, MAX_SCHEDULERS, PRecord, SchedulerRecord, StatusBlock};
pub use codes::{GStatus, MState, PStatus, Source, WaitReason};
pub use goroutine::{GRecord, LocationLayout, PackedStr, SlabRecord};
pub use thread::{Counters, MRecord};

/// The version of everything in this crate. A reader refuses any other.
pub const VERSION: u32 = 1;
