//! The numbers that a runtime keeps for itself, each described as a sum of fields.

use super::Field;
use crate::address::LinkAddress;

/// `factor` times `field`, summed over the records of `scope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// Which records.
    pub scope: RecordKind,
    /// Which field of each.
    pub field: Field,
    /// What to multiply it by.
    pub factor: i64,
}

/// The records over which a [`Term`] is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordKind {
    /// The one that starts here.
    At(LinkAddress),
    /// Each scheduler.
    Schedulers,
    /// Each P.
    Ps,
    /// Each M.
    Ms,
}

/// A histogram of times that the runtime keeps: 8-byte counts, side by side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistogramLayout {
    /// The first count.
    pub counts: LinkAddress,
    /// In nanoseconds. Count `i` is of times from `edges[i]` up to `edges[i + 1]`.
    pub edges: Vec<u64>,
}
