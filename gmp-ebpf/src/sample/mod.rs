//! One sample of a scheduler, weighted by the time that it stands for.
//!
//! A sample is taken in steps of [`BATCH`] Ps, which keeps the verifier's work small however many
//! Ps there are. The agent fills in the [`Request`], runs [`step`], and repeats while the outcome
//! is [`Outcome::More`]. A step reads everything first and adds it up only if the process is still
//! the same program, so a failed step leaves the totals alone.

mod plan;
mod totals;

pub use plan::{FAR, NEAR, Piece, SamplePlan, Table};
pub use totals::{PTotals, Page, SampleTotals};

use crate::counter::Counter;
use crate::histogram::{DEPTH, DEPTH_UNIT};
use crate::target::Target;
use crate::{ReadMemory, opaque};
use gmp_abi::{MAX_PS, MAX_SCHEDULERS, RING};
use plan::prefix;

/// The Ps that one step reads.
pub const BATCH: usize = 16;

/// A time slice that the runtime's monitor saw this many nanoseconds ago, and that goes on, is long.
const LONG_SLICE: u64 = 1_000_000;

/// What the agent asks of the next step, and how it went.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Request {
    /// An [`Outcome`].
    pub outcome: Counter,
    /// Which batch of Ps to read. The first starts a new sample.
    pub batch: Counter,
    /// The index of that batch's [`Page`] in its map.
    pub page: Counter,
    /// The time that the sample stands for.
    pub nanos: Counter,
    /// The same in whole milliseconds, as the histograms count it.
    pub millis: Counter,
}

gmp_abi::codes! {
    /// How a step went.
    Outcome {
        /// The sample is complete.
        Done = "done",
        /// There are more Ps.
        More = "more",
        /// The agent has asked for a step, and none has been taken.
        Requested = "requested",
        /// The memory could not be read, or does not hold a scheduler.
        Failed = "failed",
        /// The process has ended, or runs another program.
        Ended = "ended",
    }
}

/// The sampler's working space for one process.
#[repr(C)]
pub struct Scratch {
    bytes: [u8; NEAR + FAR],
    pointers: [[u8; 8]; BATCH],
    ps: [PSample; BATCH],
    so_far: Sample,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct PSample {
    live: u64,
    busy: u64,
    stopped: u64,
    long_slice: u64,
    runqueue: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Sample {
    first_p: u64,
    p_count: u64,
    global_runqueue: u64,
    spinning: u64,
    live: u64,
    busy: u64,
    stopped: u64,
    long_slices: u64,
    local_runqueues: u64,
    /// 0 while the process is suspended, else 1. Its Ps keep their status then, and do nothing.
    can_run: u64,
    /// One less than the earliest deadline, so that "no timer" is the greatest value.
    before_timer: u64,
    /// The process's clock, read before its timers were.
    now: u64,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            bytes: [0; NEAR + FAR],
            pointers: [[0; 8]; BATCH],
            ps: [PSample::default(); BATCH],
            so_far: Sample::default(),
        }
    }
}

/// A watched process, as the sampler sees it.
pub trait Subject: ReadMemory {
    /// Whether it still runs the program that the plan describes.
    fn is_unchanged(&self) -> bool;
    /// Whether a signal, a debugger or a freezer keeps it from running.
    fn is_suspended(&self) -> bool;
    /// The reader's `CLOCK_MONOTONIC`.
    fn now(&self) -> u64;
}

/// Takes the step that `target.request` asks for, and leaves the outcome there.
#[inline(always)]
pub fn step(subject: &impl Subject, target: &Target, page: &Page, scratch: &mut Scratch) {
    let (plan, request) = (&target.sample_plan, &target.request);
    let first = request.batch.get().wrapping_mul(BATCH as u64);
    let read = scratch.read_batch(subject, plan, first);
    let outcome = match read {
        _ if !subject.is_unchanged() => Outcome::Ended,
        None => Outcome::Failed,
        Some(count) => {
            scratch.add_ps(page, count, request.nanos.get());
            if first + count < scratch.so_far.p_count {
                Outcome::More
            } else {
                scratch.so_far.add_to(target);
                Outcome::Done
            }
        }
    };
    request.outcome.set(outcome as u64);
}

impl Scratch {
    /// Reads the Ps from `first` on into `self.ps`, and returns how many.
    #[inline(always)]
    fn read_batch(&mut self, subject: &impl Subject, plan: &SamplePlan, first: u64) -> Option<u64> {
        if first == 0 {
            self.begin(subject, plan)?;
        }
        let count = opaque(self.so_far.p_count.checked_sub(first)?).min(BATCH as u64);
        let stride = plan.ps.stride;
        if stride == 0 {
            let pointers = prefix(self.pointers.as_flattened_mut(), count * 8)?;
            subject.read(self.so_far.first_p.wrapping_add(first * 8), pointers)?;
        } else {
            let start = self.so_far.first_p.wrapping_add(first.wrapping_mul(stride));
            subject.read(start, prefix(&mut self.bytes, count.wrapping_mul(stride))?)?;
        }
        for i in 0..BATCH {
            if i as u64 >= opaque(count) {
                break;
            }
            if opaque(stride) == 0 {
                let p = u64::from_le_bytes(self.pointers[i]);
                let (near, far) = self.bytes.split_at_mut(NEAR);
                plan.near.read(subject, p, near)?;
                plan.far.read(subject, p, far)?;
            }
            self.ps[i] = self.decode_p(plan, (i as u64).wrapping_mul(stride))?;
        }
        Some(count)
    }

    /// Reads the global state, and finds the Ps.
    #[inline(always)]
    fn begin(&mut self, subject: &impl Subject, plan: &SamplePlan) -> Option<()> {
        self.so_far = Sample {
            before_timer: u64::MAX,
            can_run: u64::from(!subject.is_suspended()),
            now: subject.now().wrapping_add(plan.clock_offset),
            ..Sample::default()
        };
        let (mut record, count) = plan.schedulers.locate(subject, MAX_SCHEDULERS)?;
        for i in 0..MAX_SCHEDULERS as u64 {
            if i >= opaque(count) {
                break;
            }
            plan.scheduler.read(subject, record, &mut self.bytes)?;
            self.so_far.global_runqueue += self.gauge(plan.global_runqueue)?;
            self.so_far.spinning += self.gauge(plan.spinning)? * self.so_far.can_run;
            record = record.wrapping_add(plan.schedulers.stride);
        }
        (self.so_far.first_p, self.so_far.p_count) = plan.ps.locate(subject, MAX_PS)?;
        Some(())
    }

    /// Decodes the P whose fields' places count from `base`.
    #[inline(always)]
    fn decode_p(&mut self, plan: &SamplePlan, base: u64) -> Option<PSample> {
        let at = |place: u32| base.wrapping_add(place.into());
        let status = self.u32(at(plan.status))?;
        let ring = self
            .u32(at(plan.tail))?
            .wrapping_sub(self.u32(at(plan.head))?);
        let next = u64::from(self.u64(at(plan.runnext))? != 0);
        for place in plan.timers {
            let before = (self.u64(at(place))? & plan.timer_mask).wrapping_sub(1);
            self.so_far.before_timer = self.so_far.before_timer.min(before);
        }
        // The head was read after the tail and had passed it: the ring was emptied meanwhile.
        let ring = if ring > RING { 0 } else { u64::from(ring) };
        // Signs of differences, not comparisons, so that the verifier has one path to follow.
        let is_less = |a: u64, b: u64| opaque(a.wrapping_sub(b)) >> 63;
        let changed = self.u32(at(plan.slice))? ^ self.u32(at(plan.slice_seen))?;
        let long_from = self.u64(at(plan.slice_seen_at))?.wrapping_add(LONG_SLICE);
        let is_long = is_less(changed.into(), 1) & is_less(long_from, self.so_far.now);
        let busy = u64::from(plan.busy_statuses.checked_shr(status)?) & self.so_far.can_run;
        Some(PSample {
            live: u64::from(plan.live_statuses.checked_shr(status)? & 1),
            busy,
            stopped: u64::from(plan.stopped_statuses.checked_shr(status)?) & self.so_far.can_run,
            long_slice: is_long & busy & plan.slice_mask,
            runqueue: ring + next,
        })
    }

    #[inline(always)]
    fn add_ps(&mut self, page: &Page, count: u64, nanos: u64) {
        for (i, (p, totals)) in self.ps.iter().zip(page).enumerate() {
            if i as u64 >= opaque(count) {
                break;
            }
            let runqueue = p.runqueue * p.live;
            totals.last.set(runqueue + p.live);
            totals.runqueue_nanos.add(runqueue.wrapping_mul(nanos));
            totals.busy_nanos.add(p.busy * nanos);
            self.so_far.live += p.live;
            self.so_far.busy += p.busy;
            self.so_far.stopped += p.stopped;
            self.so_far.long_slices += p.long_slice;
            self.so_far.local_runqueues += runqueue;
        }
    }

    /// A signed count, which no sound scheduler has below zero.
    #[inline(always)]
    fn gauge(&self, place: u32) -> Option<u64> {
        u64::try_from(self.u32(place.into())?.cast_signed()).ok()
    }

    #[inline(always)]
    fn u32(&self, place: u64) -> Option<u32> {
        self.field(place).map(u32::from_le_bytes)
    }

    #[inline(always)]
    fn u64(&self, place: u64) -> Option<u64> {
        self.field(place).map(u64::from_le_bytes)
    }

    #[inline(always)]
    fn field<const N: usize>(&self, place: u64) -> Option<[u8; N]> {
        let place = opaque(place) as usize;
        if place > NEAR + FAR - N {
            return None;
        }
        self.bytes.get(place..)?.first_chunk().copied()
    }
}

impl Sample {
    #[inline(always)]
    fn add_to(&self, target: &Target) {
        let (nanos, millis) = (target.request.nanos.get(), target.request.millis.get());
        let totals = &target.sampled;
        let runnable = self.global_runqueue + self.local_runqueues;
        let next_timer = self.before_timer.saturating_add(1);
        let suspended = self.can_run ^ 1;
        let is_active = runnable | self.busy | self.spinning | self.stopped | suspended != 0;
        let idle_until = match is_active {
            true => 0,
            false => target.sample_plan.readers_clock(next_timer),
        };
        totals.p_count.set(self.p_count);
        totals.global_runqueue.set(self.global_runqueue);
        totals.idle_until.set(idle_until);
        totals.is_suspended.set(suspended);
        totals.overdue.set(self.now.saturating_sub(next_timer));
        totals.nanos.add(nanos);
        totals.active_nanos.add(u64::from(is_active) * nanos);
        totals.suspended_nanos.add(suspended.wrapping_mul(nanos));
        (totals.long_slice_nanos).add(self.long_slices.wrapping_mul(nanos));
        let global_runqueue_nanos = self.global_runqueue.wrapping_mul(nanos);
        totals.global_runqueue_nanos.add(global_runqueue_nanos);
        totals.spinning_nanos.add(self.spinning.wrapping_mul(nanos));
        totals.pressure_nanos.add(u64::from(runnable != 0) * nanos);
        let stopped_nanos = self.stopped.wrapping_mul(nanos).checked_div(self.live);
        totals.stopped_nanos.add(stopped_nanos.unwrap_or(0));
        let depth = (runnable * DEPTH_UNIT).checked_div(self.live).unwrap_or(0);
        totals.depth.record(&DEPTH, depth, millis);
    }
}
