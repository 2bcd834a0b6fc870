//! The published part of a G, and the slabs that hold every G.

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
    /// While it waits: a [`crate::WaitReason`].
    pub wait_reason: AtomicU8,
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
