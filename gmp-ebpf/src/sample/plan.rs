//! Where a scheduler's fields lie, in the form that the sampler follows.

use crate::{ReadMemory, opaque};

/// The room for the first piece of a record, or for a whole batch of records that lie side by side.
/// Go 1.17 needs the most: 3,588 bytes from a P's status to the end of its `runnext`.
pub const NEAR: usize = 3712;

/// The room for the second piece of a record.
pub const FAR: usize = 128;

/// A list of records in the process.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Table {
    /// The first record; or, if `stride` is 0, the address of a slice of pointers to them.
    pub address: u64,
    /// The address of the number of records, which has four bytes unless it is the slice's length;
    /// or 0 if there is one record.
    pub count: u64,
    /// The bytes from one record to the next.
    pub stride: u64,
}

/// A part of a record that is read as a whole.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Piece {
    /// From the start of the record.
    pub offset: u32,
    /// In bytes.
    pub len: u32,
}

/// Where a scheduler's fields lie. A field's place is its offset in the scratch space, where the
/// near piece starts at 0 and the far piece at [`NEAR`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SamplePlan {
    /// The schedulers.
    pub schedulers: Table,
    /// What is read of each.
    pub scheduler: Piece,
    /// The place of the global queue's length.
    pub global_runqueue: u32,
    /// The place of the number of spinning Ms.
    pub spinning: u32,
    /// The Ps.
    pub ps: Table,
    /// What is read of each P behind a pointer. Ps that lie side by side are read whole.
    pub near: Piece,
    /// The same, for fields far from the rest. It may be empty.
    pub far: Piece,
    /// The place of a P's status.
    pub status: u32,
    /// The place of its ring's head.
    pub head: u32,
    /// The place of its ring's tail.
    pub tail: u32,
    /// The place of its `runnext`.
    pub runnext: u32,
    /// The places of its timers' deadlines.
    pub timers: [u32; 2],
    /// 0 if there are no such places, else all ones.
    pub timer_mask: u64,
    /// The place of the number of its time slice.
    pub slice: u32,
    /// The place of the number that the runtime's monitor last saw there.
    pub slice_seen: u32,
    /// The place of the time at which it first saw that.
    pub slice_seen_at: u32,
    /// 0 if there are no such places, else all ones.
    pub slice_mask: u64,
    /// One bit for each status code that means that a runtime has the P.
    pub live_statuses: u32,
    /// One bit for each status code that means that an M holds the P.
    pub busy_statuses: u32,
    /// One bit for each status code that means that the world is stopped; or 0, not to sample that.
    pub stopped_statuses: u32,
    /// The process's `CLOCK_MONOTONIC` less the reader's, with wrapping.
    pub clock_offset: u64,
}

impl Table {
    /// The address of the first record, or of the first pointer, and how many there are.
    #[inline(always)]
    pub(super) fn locate(&self, memory: &impl ReadMemory, limit: usize) -> Option<(u64, u64)> {
        let [first, count] = match (self.count, self.stride) {
            (0, _) => [self.address, 1],
            (_, 0) => {
                let mut slice = [[0; 8]; 2];
                memory.read(self.address, slice.as_flattened_mut())?;
                slice.map(u64::from_le_bytes)
            }
            (count, _) => [self.address, memory.word(count)? & u64::from(u32::MAX)],
        };
        (count <= limit as u64).then_some((first, count))
    }
}

impl Piece {
    #[inline(always)]
    pub(super) fn read(
        &self,
        memory: &impl ReadMemory,
        record: u64,
        room: &mut [u8],
    ) -> Option<()> {
        let address = record.wrapping_add(self.offset.into());
        memory.read(address, prefix(room, self.len.into())?)
    }
}

#[inline(always)]
pub(super) fn prefix(room: &mut [u8], len: u64) -> Option<&mut [u8]> {
    room.get_mut(..opaque(len) as usize)
}

impl SamplePlan {
    /// A deadline of the process's, on the reader's clock.
    #[inline(always)]
    pub(super) fn readers_clock(&self, deadline: u64) -> u64 {
        const NEVER: u64 = 1 << 62;
        deadline.min(NEVER).wrapping_sub(self.clock_offset)
    }
}
