//! How much of each record a program fills in.
//!
//! To add a field, put it at the end of its record and name it in [`Sizes::CURRENT`]. [`Counters`]
//! lies in the middle of the block and cannot grow: a further counter goes at the end of both
//! [`MRecord`] and [`StatusBlock`]. The records in the block's arrays have 128 bytes to grow into.

use crate::{Counters, GRecord, MRecord, PRecord, SchedulerRecord, SlabRecord, StatusBlock};
use core::mem::offset_of;

/// The offset just past the last field of each record. A field is there if it ends within that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Sizes {
    /// [`StatusBlock`].
    pub block: u32,
    /// [`SchedulerRecord`].
    pub scheduler: u32,
    /// [`PRecord`].
    pub p: u32,
    /// [`MRecord`].
    pub m: u32,
    /// [`SlabRecord`].
    pub slab: u32,
    /// [`GRecord`].
    pub g: u32,
}

impl Sizes {
    /// Those of gmp-runtime 0.1, whose note has none.
    pub const FIRST: Self = Self {
        block: 149_888,
        scheduler: 24,
        p: 48,
        m: 344,
        slab: 24,
        g: 41,
    };

    /// Those of this crate's records.
    pub const CURRENT: Self = Self {
        block: size_of::<StatusBlock>() as u32,
        scheduler: offset_of!(SchedulerRecord, stop_the_world_ns) as u32 + 8,
        p: offset_of!(PRecord, stolen) as u32 + 8,
        m: (offset_of!(MRecord, counters) + size_of::<Counters>()) as u32,
        slab: offset_of!(SlabRecord, stride) as u32 + 4,
        g: offset_of!(GRecord, wait) as u32 + 8,
    };

    /// The sizes at the start of `bytes`. Those that it is too short for are as in [`Self::FIRST`].
    pub fn from_note(bytes: &[u8]) -> Self {
        let mut given = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let mut next = |first| given.next().unwrap_or(first);
        Self {
            block: next(Self::FIRST.block),
            scheduler: next(Self::FIRST.scheduler),
            p: next(Self::FIRST.p),
            m: next(Self::FIRST.m),
            slab: next(Self::FIRST.slab),
            g: next(Self::FIRST.g),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! offsets {
        ($record:ty: $($field:ident)+) => { [$(offset_of!($record, $field)),+] };
    }

    /// Deployed programs and agents depend on each of these numbers.
    #[test]
    fn no_field_of_version_1_has_moved() {
        let block = offsets!(StatusBlock: scheduler_count p_count all_ms all_slabs location foreign housekeeping schedulers ps);
        assert_eq!(block, [0, 4, 8, 16, 24, 32, 312, 2432, 18_816]);
        assert_eq!(
            [size_of::<SchedulerRecord>(), size_of::<PRecord>()],
            [128; 2]
        );
        let scheduler =
            offsets!(SchedulerRecord: global_runqueue spinning idle_ps claimed stop_the_world_ns);
        assert_eq!(scheduler, [0, 4, 8, 12, 16]);
        let p = offsets!(PRecord: status head tail scheduler runnext m next_timer stolen);
        assert_eq!(p, [0, 4, 8, 12, 16, 24, 32, 40]);
        let m = offsets!(MRecord: this next id tid state p g locked_g park counters);
        assert_eq!(m, [0, 8, 16, 24, 28, 32, 40, 48, 56, 64]);
        let counters = offsets!(Counters: transitions schedules steals failed_steals handoffs preemptions mutex_wait_ns);
        assert_eq!(counters, [0, 200, 240, 248, 256, 264, 272]);
        assert_eq!(
            offsets!(SlabRecord: next first count stride),
            [0, 8, 16, 20]
        );
        let g = offsets!(GRecord: state id body spawn_site wait_site wait);
        assert_eq!(g, [0, 8, 16, 24, 32, 40]);
    }
}
