//! A G's status word, and `casgstatus`, through which every change of status goes.
//!
//! ```text
//! Dead -> Runnable <-> Running -> Dead
//!          ^    ^       |   ^
//!          |  Waiting <-+   |
//!          |            v   |
//!          +---------- Syscall
//! ```
//!
//! The parent module says who may change each part of the word.
//!
//! A wake-up always writes the word, even when that changes nothing, and so does the start of a
//! run. One of the two comes second, and that orders the waker's data before the next poll.

use super::G;
use crate::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::atomic::Published;
use crate::publish::Recorder;
use gmp_abi::{GRecord, GStatus};

/// The generation in the high half; the scheduler's index, flags and the status in the low.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct State(u64);

impl State {
    /// Woken since its run began.
    pub(crate) const NOTIFIED: u64 = 1 << 3;
    /// Its runtime has shut down: it is to be dropped, not parked or polled.
    pub(crate) const CANCELLED: u64 = 1 << 4;
    /// Its join handle exists.
    pub(crate) const HANDLE: u64 = 1 << 5;
    /// The join handle has left a waker.
    pub(crate) const JOINER: u64 = 1 << 6;
    /// The result is there for the join handle.
    pub(crate) const DONE: u64 = 1 << 7;
    /// Locked to one M.
    pub(crate) const LOCKED: u64 = 1 << 8;

    const SCHEDULER_SHIFT: u32 = 16;
    const GENERATION_SHIFT: u32 = 32;

    #[inline(always)]
    pub(crate) fn is(self, status: GStatus) -> bool {
        self.0 & GRecord::STATUS_MASK == status as u64
    }

    pub(crate) fn status(self) -> GStatus {
        GStatus::from_code(self.0 & GRecord::STATUS_MASK).unwrap_or(GStatus::Dead)
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub(crate) fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    #[inline(always)]
    pub(crate) fn with(self, flags: u64) -> Self {
        Self(self.0 | flags)
    }

    #[inline(always)]
    pub(crate) fn without(self, flags: u64) -> Self {
        Self(self.0 & !flags)
    }

    /// The generation tells the goroutines that have had this G apart.
    #[inline(always)]
    pub(crate) fn generation(self) -> u32 {
        (self.0 >> Self::GENERATION_SHIFT) as u32
    }

    /// The index of the goroutine's runtime.
    #[inline(always)]
    pub(crate) fn scheduler(self) -> usize {
        usize::from((self.0 >> Self::SCHEDULER_SHIFT) as u8)
    }

    /// The word of a dead G of this generation.
    #[inline(always)]
    pub(super) fn dead(generation: u32) -> u64 {
        u64::from(generation) << Self::GENERATION_SHIFT
    }

    /// The state of a new goroutine of `scheduler` in this G.
    #[inline(always)]
    pub(crate) fn born(self, scheduler: usize) -> Self {
        let generation = Self::dead(self.generation());
        Self(generation | (scheduler as u64) << Self::SCHEDULER_SHIFT | Self::HANDLE)
    }

    /// The state once the goroutine has ended.
    #[inline(always)]
    pub(crate) fn ended(self) -> Self {
        Self(self.0 + (1 << Self::GENERATION_SHIFT))
    }
}

impl G {
    #[inline(always)]
    pub(crate) fn state(&self) -> State {
        State(self.record.state.view().load(Acquire))
    }

    /// Applies `change`, which leaves the status alone, unless it declines. Returns the old state.
    #[inline(always)]
    pub(crate) fn update(
        &self,
        mut change: impl FnMut(State) -> Option<State>,
    ) -> Result<State, State> {
        let word = self.record.state.view();
        let mut old = self.state();
        loop {
            let new = change(old).ok_or(old)?;
            match word.compare_exchange(old.0, new.0, AcqRel, Acquire) {
                Ok(_) => return Ok(old),
                Err(now) => old = State(now),
            }
        }
    }

    /// Changes the status along with `change`, if it is `from` and `change` does not decline.
    /// Returns the old state.
    #[inline(always)]
    pub(crate) fn casgstatus_if(
        &self,
        from: GStatus,
        to: GStatus,
        recorder: &impl Recorder,
        change: impl Fn(State) -> Option<State>,
    ) -> Result<State, State> {
        let change = |old: State| {
            let new = old.is(from).then(|| change(old))??;
            Some(new.without(GRecord::STATUS_MASK).with(to as u64))
        };
        // After the change the G may have another owner, so these are read first.
        let id = self.id();
        let run = (from == GStatus::Running).then(|| self.take_sample());
        let changed = if from == GStatus::Dead {
            // Nobody else writes the word of a free G.
            let old = self.state();
            let new = change(old).ok_or(old)?;
            self.record.state.view().store(new.0, Release);
            Ok(old)
        } else {
            self.update(change)
        };
        match (changed, run.flatten()) {
            (Ok(_), run) => recorder.transitioned(self, id, from, to, run),
            (Err(_), Some(run)) => self.set_sample(run),
            (Err(_), None) => {}
        }
        changed
    }

    /// Changes a status that only the caller can change. Returns the old state.
    #[inline(always)]
    pub(crate) fn casgstatus(
        &self,
        from: GStatus,
        to: GStatus,
        recorder: &impl Recorder,
        change: impl Fn(State) -> State,
    ) -> State {
        match self.casgstatus_if(from, to, recorder, |old| Some(change(old))) {
            Ok(old) => old,
            Err(found) => wrong_status(found, from, to),
        }
    }
}

#[cold]
fn wrong_status(found: State, from: GStatus, to: GStatus) -> ! {
    eprintln!("gmp-runtime: casgstatus from {from:?} to {to:?} found {found:x?}");
    std::process::abort()
}
