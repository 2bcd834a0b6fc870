//! Failures that come of the agent's own lack of descriptors or memory. They say nothing about the
//! process that it was looking at, and they pass.

use rustix::event::{EventfdFlags, eventfd};
use std::io;

/// What has run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shortage {
    /// The agent's descriptors.
    #[error("the agent is short of descriptors: raise its limit (LimitNOFILE=, or ulimit -n)")]
    Descriptors,
    /// The host's.
    #[error("the host is short of descriptors: raise fs.file-max")]
    HostDescriptors,
    /// Memory, or address space.
    #[error("the agent is short of memory")]
    Memory,
}

impl Shortage {
    /// The shortage that `error` tells of, if any.
    pub fn of(error: &io::Error) -> Option<Self> {
        match error.raw_os_error()? {
            libc::EMFILE => Some(Self::Descriptors),
            libc::ENFILE => Some(Self::HostDescriptors),
            libc::ENOMEM | libc::ENOBUFS => Some(Self::Memory),
            _ => None,
        }
    }
}

/// Fails if the agent could not open `count` more descriptors now.
pub fn require_descriptors(count: usize) -> Result<(), Shortage> {
    let opened = (0..count).map(|_| eventfd(0, EventfdFlags::CLOEXEC));
    let error = opened.collect::<Result<Vec<_>, _>>().err();
    (error.and_then(|error| Shortage::of(&error.into()))).map_or(Ok(()), Err)
}
