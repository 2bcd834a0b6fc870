//! Tells from a futex's address what a thread waits for.

use crate::ReadMemory;

gmp_abi::codes! {
    /// What a thread on a futex waits for.
    FutexKind {
        /// An M with no work.
        Idle = "idle",
        /// An M that waits for the goroutine that is locked to it.
        Locked = "locked",
        /// sysmon and the like.
        Housekeeping = "housekeeping",
        /// Anything else: a lock in the runtime or in a library, or a thread that is no M.
        Other = "other",
    }
}

/// Where the futexes of one process lie.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FutexPlan {
    /// The housekeeping words: each range's address and length.
    pub housekeeping: [[u64; 2]; 4],
    /// The offset in an M of the word on which it parks.
    pub park: u64,
    /// The offsets of two pointers that lead from an M back to it.
    pub round_trip: [u64; 2],
    /// The offset in an M of the pointer to its locked G.
    pub locked_g: u64,
}

impl FutexPlan {
    /// The kind of a wait on the futex at `address`.
    #[inline(always)]
    pub fn classify(&self, memory: &impl ReadMemory, address: u64) -> FutexKind {
        let holds = |&[start, len]: &[u64; 2]| address.wrapping_sub(start) < len;
        if self.housekeeping.iter().any(holds) {
            return FutexKind::Housekeeping;
        }
        match self.locked_g_of(memory, address.wrapping_sub(self.park)) {
            Some(0) => FutexKind::Idle,
            Some(_) => FutexKind::Locked,
            None => FutexKind::Other,
        }
    }

    /// `None` unless there is an M at `m`.
    #[inline(always)]
    fn locked_g_of(&self, memory: &impl ReadMemory, m: u64) -> Option<u64> {
        let there = memory.word(m.wrapping_add(self.round_trip[0]))?;
        if there == 0 || memory.word(there.wrapping_add(self.round_trip[1]))? != m {
            return None;
        }
        memory.word(m.wrapping_add(self.locked_g))
    }
}

/// A wait that is being timed, by thread id.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FutexWait {
    /// When the thread left the CPU.
    pub start: u64,
    /// The [`crate::target::Target::serial`] of its process then.
    pub serial: u64,
    /// How many waits it stands for.
    pub weight: u32,
    /// A [`FutexKind`].
    pub kind: u32,
}
