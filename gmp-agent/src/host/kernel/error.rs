//! Why the kernel programs cannot do something, in words that say what to change.

use rustix::thread::CapabilitySet;
use std::io;

/// Why the kernel programs cannot do something.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The agent lacks a capability.
    #[error("the agent needs root, or {0}")]
    Privilege(&'static str),
    /// The kernel does not describe its own types.
    #[error("the kernel's type information (CONFIG_DEBUG_INFO_BTF) cannot be used: {0}")]
    Btf(String),
    /// The kernel lacks a feature.
    #[error("the kernel cannot {0}")]
    Unsupported(&'static str),
    /// Every slot is taken.
    #[error("the kernel maps are full: raise watch.max_processes")]
    Full,
    /// Anything else.
    #[error("the kernel refused to {step}: {cause}")]
    Refused {
        /// What the agent tried.
        step: &'static str,
        /// What the kernel said.
        cause: String,
    },
}

/// Describes the failure of `step` by its root cause. The debug log has the verifier's words.
pub(super) fn refused<E: std::error::Error + 'static>(step: &'static str) -> impl Fn(E) -> Error {
    move |error| {
        tracing::debug!("cannot {step}: {error}");
        let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |&e| e.source());
        let os_error = chain.filter_map(|e| e.downcast_ref::<io::Error>()).last();
        let cause = os_error.map_or_else(|| error.to_string(), ToString::to_string);
        Error::Refused { step, cause }
    }
}

/// Fails unless the agent has `needed`, or `CAP_SYS_ADMIN`, which stands in for any of them.
pub(super) fn require(needed: CapabilitySet, names: &'static str) -> Result<(), Error> {
    let held = rustix::thread::capabilities(None).map_or(CapabilitySet::empty(), |s| s.effective);
    let enough = held.contains(needed) || held.contains(CapabilitySet::SYS_ADMIN);
    enough.then_some(()).ok_or(Error::Privilege(names))
}
