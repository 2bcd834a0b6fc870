//! The published part of a G, and the slabs that hold every G.

use crate::WaitReason;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// A run of equally spaced Gs.
#[repr(C)]
pub struct SlabRecord {
    /// The address of the next older slab's record, or 0.
    pub next: AtomicU64,
    /// The address of the first [`GRecord`].
    pub first: AtomicU64,
    /// How many Gs there are, up to the last that may be alive. It falls when memory is given
    /// back, and a G whose page has been given back reads as zero, which is dead.
    pub count: AtomicU32,
    /// The bytes from one G to the next.
    pub stride: AtomicU32,
}

/// The start of every G.
#[repr(C)]
pub struct GRecord {
    /// A [`crate::GStatus`] under [`Self::STATUS_MASK`]. The other bits are the runtime's own.
    pub state: AtomicU64,
    /// The goroutine's id, which no other in the process has had.
    pub id: AtomicU64,
    /// The type name of the goroutine's body, as a [`PackedStr`].
    pub body: AtomicU64,
    /// The address of the `Location` that spawned it.
    pub spawn_site: AtomicU64,
    /// While it waits: the address of the `Location` of the wait, or 0 if unknown.
    pub wait_site: AtomicU64,
    /// A [`PackedWait`]. gmp-runtime 0.1 has only its first byte.
    pub wait: AtomicU64,
}

/// A goroutine's wait in one word: a [`crate::WaitReason`] in the first byte, the count of its runs in
/// the second, which wraps, and above them the address of an [`ObjectRecord`], or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedWait(pub u64);

impl PackedWait {
    const RUN: u64 = 1 << 8;
    const RUNS: u64 = 0xff * Self::RUN;
    const OBJECT_SHIFT: u32 = 16;

    /// The word as another run begins: it waits on nothing that is known.
    #[inline]
    pub fn running(self) -> Self {
        Self(self.0.wrapping_add(Self::RUN) & Self::RUNS | WaitReason::Other as u64)
    }

    /// The word as the run ends in a wait.
    #[inline]
    pub fn waiting(self, reason: WaitReason, object: u64) -> Self {
        Self(self.0 & Self::RUNS | reason as u64 | object << Self::OBJECT_SHIFT)
    }

    /// Why it waits.
    pub fn reason(self) -> Option<WaitReason> {
        WaitReason::from_code((self.0 as u8).into())
    }

    /// The count of its runs.
    pub fn runs(self) -> u8 {
        (self.0 / Self::RUN) as u8
    }

    /// The address of what it waits on, or 0.
    pub fn object(self) -> u64 {
        self.0 >> Self::OBJECT_SHIFT
    }
}

/// The published part of a lock, a semaphore or a channel.
#[repr(C)]
pub struct ObjectRecord {
    /// A goroutine's id, or 0: the one that has locked it, other than for reading, or the last to take
    /// from it while others waited.
    pub user: AtomicU64,
    /// A channel's capacity, or the permits with which a semaphore began.
    pub limit: u64,
}

impl ObjectRecord {
    /// One that nobody has used.
    pub const fn new(limit: u64) -> Self {
        let user = AtomicU64::new(0);
        Self { user, limit }
    }
}

impl GRecord {
    /// The bits of `state` that hold the status.
    pub const STATUS_MASK: u64 = 0b111;
}

/// Where the compiler put the fields of `core::panic::Location`, as byte offsets.
#[repr(C)]
pub struct LocationLayout {
    /// The 8-byte address of the file's name.
    pub file: AtomicU8,
    /// The 8-byte length of the file's name.
    pub file_len: AtomicU8,
    /// The 4-byte line number.
    pub line: AtomicU8,
}

/// A `&'static str` in one word: the address in the low 48 bits, the length above them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedStr(pub u64);

impl PackedStr {
    const ADDRESS_BITS: u32 = 48;

    /// Packs `text`, cut to 65,535 bytes.
    #[inline]
    pub fn new(text: &'static str) -> Self {
        let len = text.len().min(usize::from(u16::MAX)) as u64;
        Self(text.as_ptr().expose_provenance() as u64 | len << Self::ADDRESS_BITS)
    }

    /// Where the text starts.
    pub fn address(self) -> u64 {
        self.0 & ((1 << Self::ADDRESS_BITS) - 1)
    }

    /// The text's length in bytes.
    pub fn size(self) -> usize {
        (self.0 >> Self::ADDRESS_BITS) as usize
    }
}
