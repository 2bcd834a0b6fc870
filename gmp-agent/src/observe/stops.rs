//! Measures stops of the world that the runtime does not count, by looking at a P with each sample.

use super::{Subject, records};
use crate::clock;
use crate::ids::Address;
use crate::memory::Memory;
use gmp_abi::{MAX_PS, PStatus};
use gmp_ebpf::counter::Counter;

/// How the gaps begin that leave some stops, or all, out of the runtime's total.
const GAP: &str = "stops of the world";

/// A look says nothing about more nanoseconds than this.
const LONGEST_WEIGHT: u64 = 100_000_000;

/// The time for which the first P has been seen stopped. A stop takes every P, so one is enough.
pub struct StopMeter {
    status: Address,
    last_tick: Counter,
    nanos: Counter,
}

impl StopMeter {
    /// A meter, if the process needs one.
    pub fn new(subject: &Subject) -> Option<Self> {
        let layout = subject.layout();
        layout.gaps.iter().find(|gap| Self::fills(&gap.what))?;
        let memory = subject.process.memory();
        let ps = records::addresses(layout.ps.records, &memory, subject.bias, MAX_PS).ok()?;
        let meter = Self {
            status: *ps.first()? + layout.ps.status.offset.into(),
            last_tick: Counter::default(),
            nanos: Counter::default(),
        };
        meter.last_tick.set(clock::monotonic());
        Some(meter)
    }

    /// Whether a meter measures what this gap lacks.
    pub fn fills(gap: &str) -> bool {
        gap.starts_with(GAP)
    }

    /// Accounts for the time since the last tick. A process that is not active is not stopped.
    pub fn tick(&self, subject: &Subject, is_active: bool) {
        let is_stopped = || {
            let code = subject.process.memory().word(self.status).ok()? as u32;
            Some(*subject.layout().ps.statuses.get(code as usize)? == PStatus::Stopped)
        };
        let now = clock::monotonic();
        if is_active && is_stopped() == Some(true) {
            let since = now.saturating_sub(self.last_tick.get());
            self.nanos.add(since.min(LONGEST_WEIGHT));
        }
        self.last_tick.set(now);
    }

    /// The total so far.
    pub fn seconds(&self) -> f64 {
        self.nanos.get() as f64 / 1e9
    }
}
