//! The records of a scheduler (its global state, Ps, Ms and Gs): how to list them, and their fields.

use crate::address::LinkAddress;
use gmp_abi::{GStatus, PStatus};
use std::ops::Range;

/// A little-endian integer in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    /// From the start of the record.
    pub offset: u32,
    /// In bytes: 1, 2, 4 or 8.
    pub width: u8,
}

impl Field {
    /// One byte.
    pub const fn u8(offset: u32) -> Self {
        Self { offset, width: 1 }
    }

    /// Four bytes.
    pub const fn u32(offset: u32) -> Self {
        Self { offset, width: 4 }
    }

    /// Eight bytes: a pointer too.
    pub const fn u64(offset: u32) -> Self {
        Self { offset, width: 8 }
    }

    /// The offset just past it.
    pub fn end(self) -> usize {
        self.offset as usize + usize::from(self.width)
    }

    /// Its value in `record`, which reaches at least to its [`Self::end`].
    #[inline]
    pub fn of(self, record: &[u8]) -> u64 {
        match record[self.offset as usize..self.end()] {
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            ref narrow => (narrow.iter().rev()).fold(0, |high, &low| high << 8 | u64::from(low)),
        }
    }
}

/// How to list the records of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    /// There is just this one.
    One(LinkAddress),
    /// They lie side by side.
    Array {
        /// The first record.
        first: LinkAddress,
        /// The bytes from one to the next.
        stride: u32,
        /// The four bytes that say how many there are.
        count: LinkAddress,
    },
    /// A slice of pointers to them: its address is here, and its length in the next word.
    Pointers(LinkAddress),
}

/// The global state of each scheduler in the process.
#[derive(Clone, Debug)]
pub struct SchedulerLayout {
    /// The records.
    pub records: Records,
    /// The length of the global run queue, in four bytes.
    pub global_runqueue: Field,
    /// The number of spinning Ms, in four bytes.
    pub spinning: Field,
}

/// The Ps. A P's id is its index among them.
#[derive(Clone, Debug)]
pub struct PLayout {
    /// The records.
    pub records: Records,
    /// The P's own copy of its id.
    pub id: Option<Field>,
    /// An index into `statuses`, in four bytes.
    pub status: Field,
    /// What each status code means.
    pub statuses: &'static [PStatus],
    /// The ring holds `tail - head` goroutines. Both have four bytes.
    pub head: Field,
    /// See `head`.
    pub tail: Field,
    /// Eight bytes, not 0 when a goroutine waits to run next.
    pub runnext: Field,
    /// The M that holds the P.
    pub m: Field,
    /// One or two deadlines in `CLOCK_MONOTONIC`. The least that is not 0 is the earliest timer's.
    pub timers: Vec<Field>,
    /// Where those deadlines may be of timers that have since been stopped or put off: the timers.
    pub timer_heap: Option<TimerHeap>,
    /// What the runtime's monitor notes of the P's time slices.
    pub slices: Option<SliceLayout>,
    /// Goroutines stolen from this P.
    pub stolen: Option<Field>,
}

/// A P's timers, roughly in order of their deadlines.
#[derive(Clone, Debug)]
pub struct TimerHeap {
    /// In the P: the address of the entries, with their number in the next word.
    pub entries: Field,
    /// The bytes of an entry, which starts with the address of its timer.
    pub stride: u32,
    /// In a timer: an index into `deadlines`.
    pub status: Field,
    /// For each status in which a timer is going to fire: the field that says when, or holds 0.
    pub deadlines: Vec<Option<Field>>,
}

/// The fields of a P that tell how long its time slice has lasted.
#[derive(Clone, Copy, Debug)]
pub struct SliceLayout {
    /// The slice's number, in four bytes.
    pub number: Field,
    /// The number that the monitor last saw.
    pub seen: Field,
    /// When it first saw that, in `CLOCK_MONOTONIC`.
    pub seen_at: Field,
}

/// The Ms, which form a linked list that grows at its head.
#[derive(Clone, Debug)]
pub struct MLayout {
    /// The word that points to the first.
    pub head: LinkAddress,
    /// The next M.
    pub next: Field,
    /// The M's id.
    pub id: Field,
    /// The thread's id, in the process's own PID namespace.
    pub tid: Field,
    /// The P that it holds.
    pub p: Field,
    /// The G that it runs.
    pub g: Field,
    /// The G that is locked to it.
    pub locked_g: Field,
    /// Not 0 while a thread that the runtime did not start keeps the M, and runs its own code.
    pub foreign: Option<Field>,
    /// What it does.
    pub state: MStateFrom,
    /// The futex word on which it waits for work, or for its locked G.
    pub park: Field,
    /// Two pointers, the first in the M, that lead back to the M. They tell an M from other memory.
    pub round_trip: [Field; 2],
    /// The futex words of sysmon and its like, in at most four ranges.
    pub housekeeping: Vec<Range<LinkAddress>>,
}

/// Where an M's state comes from.
#[derive(Clone, Debug)]
pub enum MStateFrom {
    /// A field holds a [`gmp_abi::MState`].
    Code(Field),
    /// It follows from the M's P and G, and from these.
    Flags {
        /// Not 0 while the M spins.
        spinning: Field,
        /// 0, or the address of a word that holds the function which the M was started to run.
        start: Field,
        /// The functions of the Ms that never run goroutines: sysmon and the like.
        housekeepers: [LinkAddress; 2],
    },
}

/// The Gs.
#[derive(Clone, Debug)]
pub struct GLayout {
    /// The goroutine's id.
    pub id: Field,
    /// Under `status_mask`, an index into `statuses`.
    pub status: Field,
    /// See `status`.
    pub status_mask: u64,
    /// What each status code means.
    pub statuses: &'static [GStatus],
}
