//! Measures stops of the world that the runtime does not count, by looking at a P with each sample.

use super::{Subject, records};
use crate::ids::Address;
use crate::memory::Memory;
use gmp_abi::{MAX_PS, PStatus};
use gmp_ebpf::counter::Counter;

/// How the gaps begin that leave some stops, or all, out of the runtime's total.
const GAP: &str = "stops of the world";

/// A look says nothing about more nanoseconds than this.
const LONGEST_WEIGHT: u64 = 200_000_000;

/// The time for which the first P has been seen stopped. A stop takes every P, so one is enough.
pub struct StopMeter {
    status: Address,
    nanos: Counter,
}

impl StopMeter {
    /// A meter, if the process needs one.
    pub fn new(subject: &Subject) -> Option<Self> {
        let layout = subject.layout();
        layout.gaps.iter().find(|gap| Self::fills(&gap.what))?;
        let memory = subject.process.memory();
        let ps = records::addresses(layout.ps.records, &memory, subject.bias, MAX_PS).ok()?;
        Some(Self {
            status: *ps.first()? + layout.ps.status.offset.into(),
            nanos: Counter::default(),
        })
    }

    /// Whether a meter measures what this gap lacks.
    pub fn fills(gap: &str) -> bool {
        gap.starts_with(GAP)
    }

    /// Takes a look that stands for this many nanoseconds. An idle process needs none.
    pub fn look(&self, subject: &Subject, nanos: u64) {
        let code = subject.process.memory().word(self.status).ok();
        let status = code.and_then(|code| subject.layout().ps.statuses.get(code as u32 as usize));
        if status == Some(&PStatus::Stopped) {
            self.nanos.add(nanos.min(LONGEST_WEIGHT));
        }
    }

    /// The total so far.
    pub fn seconds(&self) -> f64 {
        self.nanos.get() as f64 / 1e9
    }
}
