//! Finds a scheduler in an executable, and reads it in a process: bytes in, facts out.
//!
//! [`resolve`] turns an executable's bytes into a [`Layout`]. Nothing after that asks which runtime
//! a program has, only which facts its layout holds. [`scheduler`] and [`walk`] follow a layout
//! through any [`Memory`]. Nothing here opens a file, and nothing that is read is trusted.

pub mod address;
pub mod arch;
pub mod layout;
pub mod memory;
mod records;
pub mod resolve;
pub mod scheduler;
pub mod symbols;
mod waits;
pub mod walk;

use address::Bias;
use gmp_model::ids::Time;
use layout::Layout;
use memory::{Memory, ReadError};

/// A layout, bound to one process. The caller checks after a read that it is still the one that it meant.
#[derive(Clone, Copy)]
pub struct AddressSpace<'a> {
    /// Its memory.
    pub memory: &'a dyn Memory,
    /// Its executable's layout.
    pub layout: &'a Layout,
    /// Where that executable was loaded.
    pub bias: Bias,
    /// When the read begins.
    pub now: Time,
    /// What its time namespace adds to that, in nanoseconds, with wrapping.
    pub clock_offset: u64,
}

impl AddressSpace<'_> {
    /// The process's own `CLOCK_MONOTONIC`.
    fn clock(&self) -> u64 {
        self.now.0.wrapping_add(self.clock_offset)
    }
}

/// Why a process could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The memory could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The memory does not hold what the layout says.
    #[error("its scheduler's memory makes no sense: {0}")]
    Inconsistent(&'static str),
    /// What should be the goroutines is something else.
    #[error("its goroutines make no sense: {0}")]
    Goroutines(&'static str),
    /// The layout has no [`Layout::walk`]; its gaps say why.
    #[error("its executable does not show where the goroutines are")]
    Unsupported,
}

impl Error {
    /// The process has ended, or runs another program.
    pub const ENDED: Self = Self::Read(ReadError::Gone);

    /// Whether this is [`Self::ENDED`].
    pub fn is_ended(&self) -> bool {
        matches!(self, Self::Read(ReadError::Gone))
    }
}
