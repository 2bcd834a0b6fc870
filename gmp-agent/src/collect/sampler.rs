//! Drives the sampling of one process: decides whether it needs a read, and what time a read stands for.

use super::{Aggregates, Error, Subject};
use crate::host::clock;
use crate::host::process::Process;
use crate::host::process::suspension::SuspensionMeter;
use gmp_ebpf::ReadMemory;
use gmp_ebpf::histogram::TIME;
use gmp_ebpf::sample::{self, Outcome, Scratch};
use gmp_inspect::address::Address;
use gmp_inspect::memory::{Memory, ReadError};
use gmp_inspect::scheduler::timers;
use std::fs::File;
use std::io::Read;

const MILLISECOND: u64 = 1_000_000;

/// Idle time is added to the totals in lumps of this much, or larger where samples are thinned.
const IDLE_LUMP: u64 = 400 * MILLISECOND;

/// Even a process that seems not to have run is read this often.
const LONGEST_UNREAD: u64 = 10_000 * MILLISECOND;

/// A process that this many reads running have found idle is mostly idle.
const MOSTLY_IDLE: u32 = 8;

/// An idle scheduler's timers are no more overdue than this, unless it cannot get a CPU.
const ON_TIME: u64 = 4 * MILLISECOND;

/// The ticks of such a process are passed over for at most this long.
const LONGEST_PASSED_OVER: u64 = 5_000 * MILLISECOND;

/// An idle process keeps its iterator for this long after a read. Opening one costs a third of a read.
const ITERATOR_KEPT: u64 = 5_000 * MILLISECOND;

/// A sample says nothing about more time than this. The rest of a longer gap is left out.
const LONGEST_WEIGHT: u64 = 5_000 * MILLISECOND;

/// A sample that takes longer than this has waited for the process's memory.
const SLOW_SAMPLE: u64 = 50 * MILLISECOND;

/// After a slow sample, the process is left alone for this many times as long.
const SLOW_SAMPLE_REST: u64 = 10;

/// The sampling of one process. Times are in nanoseconds of [`clock::monotonic`].
#[derive(Default)]
pub struct Sampler {
    /// The totals cover the time until then.
    counted_until: Option<u64>,
    /// The last sample holds until then if no thread runs. 0 unless it found the scheduler idle.
    idle_until: u64,
    read_at: u64,
    /// How many reads running have found it idle.
    idle_reads: u32,
    resting_until: u64,
    /// The kernel's side, kept open while the process is active.
    iterator: Option<File>,
    /// The agent's side, where there is no kernel's.
    scratch: Option<Box<Scratch>>,
    suspension: SuspensionMeter,
}

impl Sampler {
    /// Until when it needs no tick, as long as no thread of the process runs.
    pub fn asleep_until(&self, one_in: u64) -> u64 {
        self.idle_until
            .min(self.counted_until.unwrap_or(0) + IDLE_LUMP * one_in)
    }

    /// Accounts for the time since the last tick. Returns whether that took a read.
    ///
    /// The process was last ticked, or found asleep, in the round that began at `last_round`.
    ///
    /// Where a process is mostly idle, only one tick in `one_in`, at random, reads it. That sample has
    /// so many times the weight, so the totals have no bias.
    pub fn tick(
        &mut self,
        subject: &Subject,
        aggregates: &Aggregates,
        last_round: u64,
        one_in: u64,
    ) -> Result<bool, Error> {
        let now = clock::monotonic();
        if now < self.resting_until {
            return Ok(false);
        }
        if now < self.idle_until && aggregates.has_not_run() {
            self.count_idle(aggregates, now);
            self.iterator
                .take_if(|_| now > self.read_at + ITERATOR_KEPT);
            return Ok(false);
        }
        self.count_idle(aggregates, last_round.min(self.idle_until));
        let target = &aggregates.target;
        let (mut nanos, mut millis) = self.advance(now, LONGEST_WEIGHT);
        let must_read_at = self.read_at + LONGEST_PASSED_OVER;
        if self.idle_reads >= MOSTLY_IDLE && now < must_read_at {
            if fastrand::u64(..one_in) != 0 {
                // Its next timer is no longer known. One that fires shows as a run.
                self.idle_until = must_read_at;
                aggregates.begin_sample();
                return Ok(false);
            }
            (nanos, millis) = (nanos * one_in, millis * one_in);
        }
        self.read_at = now;
        target.request.nanos.set(nanos);
        target.request.millis.set(millis);
        aggregates.begin_sample();
        let result = self.sample(subject, aggregates).map(|()| {
            // A heap that moves while it is read says nothing of this moment.
            if let Ok(lateness) = timers::lateness(subject.space(), target.sampled.overdue.get()) {
                target.sampled.lateness.record(&TIME, lateness, millis);
            }
        });
        if aggregates.kernel.is_some() {
            self.idle_until = target.sampled.idle_until.get().min(now + LONGEST_UNREAD);
        }
        let was_idle =
            target.sampled.idle_until.get() != 0 && target.sampled.overdue.get() < ON_TIME;
        self.idle_reads = if was_idle {
            self.idle_reads.saturating_add(1)
        } else {
            0
        };
        let took = clock::monotonic() - now;
        if took > SLOW_SAMPLE {
            self.resting_until = now + (took * SLOW_SAMPLE_REST).min(LONGEST_UNREAD);
        }
        result.map(|()| true)
    }

    fn count_idle(&mut self, aggregates: &Aggregates, until: u64) {
        if self.counted_until.is_some_and(|counted| counted < until) {
            let (nanos, millis) = self.advance(until, u64::MAX);
            aggregates.target.sampled.add_idle(nanos, millis);
        }
    }

    /// The nanoseconds up to `until`, and the edges of milliseconds among them.
    fn advance(&mut self, until: u64, at_most: u64) -> (u64, u64) {
        let from = self.counted_until.replace(until).unwrap_or(until);
        let from = from.max(until.saturating_sub(at_most));
        (until - from, until / MILLISECOND - from / MILLISECOND)
    }

    fn sample(&mut self, subject: &Subject, aggregates: &Aggregates) -> Result<(), Error> {
        let target = &aggregates.target;
        let process = &subject.process;
        let is_suspended = aggregates.kernel.is_none() && self.suspension.read(process);
        for batch in 0.. {
            let page = aggregates.page(batch);
            let page = page.ok_or(Error::Inconsistent("there is no room for its Ps"))?;
            target.request.batch.set(batch as u64);
            target.request.page.set(page.index().into());
            target.request.outcome.set(Outcome::Requested as u64);
            match &aggregates.kernel {
                Some(kernel) => {
                    let iterator = match &mut self.iterator {
                        Some(open) => open,
                        closed => closed.insert(kernel.sample.open().map_err(ReadError::Other)?),
                    };
                    // The program writes nothing and asks to be run again: the outcome tells all.
                    let _always_an_error = iterator.read(&mut [0]);
                }
                None => {
                    let scratch = self.scratch.get_or_insert_default();
                    let subject = FromUserSpace {
                        process,
                        is_suspended,
                    };
                    sample::step(&subject, target, page, scratch);
                }
            }
            match Outcome::from_code(target.request.outcome.get()) {
                Some(Outcome::More) => {}
                Some(Outcome::Done) => break,
                _ if !subject.process.is_unchanged() => return Err(Error::ENDED),
                _ => {
                    self.iterator = None;
                    return Err(Error::Inconsistent("its Ps cannot be sampled"));
                }
            }
        }
        Ok(())
    }
}

/// A process, where there are no kernel programs to read it.
struct FromUserSpace<'a> {
    process: &'a Process,
    is_suspended: bool,
}

impl ReadMemory for FromUserSpace<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.process.memory().read(Address(address), into).ok()
    }
}

impl sample::Subject for FromUserSpace<'_> {
    fn is_unchanged(&self) -> bool {
        self.process.is_unchanged()
    }

    fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    fn now(&self) -> u64 {
        clock::monotonic()
    }
}
