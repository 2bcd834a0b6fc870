//! What gmp-runtime publishes to outside readers: the status block and the probes' arguments.
//!
//! A reader finds the [`StatusBlock`] through an ELF [`note`], and everything else from there. The
//! runtime works on these very fields, so they are never out of date and cost no copying. Nothing
//! that the block leads to is ever unmapped, and no counter in it ever falls.
//!
//! A record grows only by new fields at its end, and the note gives the [`Sizes`] that a program was
//! built with. So a reader uses the fields that both sides know. Any other change to a layout, a
//! code or a probe's arguments raises [`VERSION`].
//!
//! The codes and the histograms' [`buckets`] are also what the kernel programs and the agent share.
#![no_std]

pub mod buckets;
#[cfg(feature = "serde")]
#[doc(hidden)]
pub mod by_name;
mod codes;
pub mod note;
pub mod probe;

pub use codes::{FutexKind, GStatus, MState, PStatus, Source, WaitReason};

// The kernel programs need only the codes, and their target lacks the narrow atomics.
#[cfg(not(target_arch = "bpf"))]
mod block;
#[cfg(not(target_arch = "bpf"))]
mod goroutine;
#[cfg(not(target_arch = "bpf"))]
mod sizes;
#[cfg(not(target_arch = "bpf"))]
mod thread;
#[cfg(not(target_arch = "bpf"))]
pub use {
    block::{PRecord, SchedulerRecord, StatusBlock},
    goroutine::{GRecord, LocationLayout, ObjectRecord, PackedStr, PackedWait, SlabRecord},
    sizes::Sizes,
    thread::{Counters, MRecord},
};

/// The version of everything in this crate. A reader refuses any other.
pub const VERSION: u32 = 1;

/// The most Ps that the runtimes of one process can have between them.
pub const MAX_PS: usize = 1024;

/// The most runtimes that can be live in one process.
pub const MAX_SCHEDULERS: usize = 128;

/// The most goroutines that a P's ring holds, here as in Go.
pub const RING: u32 = 256;
