//! Reads a running process through its layout.
//!
//! A [`Subject`] is a process whose scheduler has been found and checked. Its [`State`] is one
//! reading of every P and M. Over time, a [`Sampler`] sums the queues into [`Aggregates`] many times
//! a second, and an [`Observer`] follows everything that needs no such clock. A [`Walker`] keeps
//! a census of the goroutines.

mod aggregates;
mod m_states;
mod observer;
mod plan;
mod records;
mod sampler;
mod state;
mod subject;
mod sums;
mod timers;
mod walker;

pub use aggregates::Aggregates;
pub use observer::Observer;
pub(crate) use plan::futex_plan;
pub use records::{Record, RecordSet, Shape};
pub use sampler::Sampler;
pub use state::{M, P, State};
pub use subject::{Refusal, Subject};
pub use sums::SumsReader;
pub use walker::Walker;

use crate::memory::ReadError;

/// Why a process's scheduler could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The memory could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The memory does not hold what the layout says.
    #[error("its scheduler's memory makes no sense: {0}")]
    Inconsistent(&'static str),
}

impl Error {
    /// The process has ended, or runs another program.
    pub const ENDED: Self = Self::Read(ReadError::Gone);

    /// Whether this is [`Self::ENDED`].
    pub fn is_ended(&self) -> bool {
        matches!(self, Self::Read(ReadError::Gone))
    }
}
