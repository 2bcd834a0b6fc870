//! Where a scheduler's fields lie: the one description to which every runtime is reduced.
//!
//! A layout belongs to an executable, not to a process, so its addresses are link addresses.
//! A fact that could not be found is `None` or left out, with the reason in [`Layout::gaps`].

mod records;
mod totals;
mod walk;

pub use records::{
    Field, GLayout, MLayout, MStateFrom, PLayout, Records, SchedulerLayout, SliceLayout, TimerHeap,
};
pub use totals::{HistogramLayout, RecordKind, Term};
pub use walk::{
    ChannelLayout, CodeFrom, FunctionTable, GList, Reason, SiteLayout, StackLayout, TableFormat,
    WalkLayout,
};

use gmp_abi::probe::Probe;
use gmp_model::facts::{Gap, Runtime, Total};
use std::collections::BTreeMap;

/// All that the agent knows about one executable.
#[derive(Clone, Debug)]
pub struct Layout {
    /// For labels and reports only.
    pub runtime: Runtime,
    /// The runtime's version, such as `go1.26.3`.
    pub version: String,
    /// The global state.
    pub schedulers: SchedulerLayout,
    /// The Ps.
    pub ps: PLayout,
    /// The Ms.
    pub ms: MLayout,
    /// The Gs.
    pub gs: GLayout,
    /// How to list the Gs and name their code.
    pub walk: Option<WalkLayout>,
    /// Each number that the runtime keeps, as a sum of fields.
    pub totals: BTreeMap<Total, Vec<Term>>,
    /// Whether [`Total::StopTheWorldNanos`] is there and has them all. If not, they are sampled.
    pub counts_every_stop: bool,
    /// The runtime's own histogram of the time from runnable to running.
    pub latency: Option<HistogramLayout>,
    /// The USDT probes.
    pub probes: Vec<ProbeSite>,
    /// What this kind of runtime can have, and this executable does not show.
    pub gaps: Vec<Gap>,
}

/// One place at which a probe fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProbeSite {
    /// Which probe.
    pub probe: Probe,
    /// The offset of its instruction in the file.
    pub offset: u64,
    /// The offset of its semaphore in the file.
    pub semaphore: u64,
}
