//! The status block, and the ELF note that leads to it.

use gmp_abi::{Sizes, StatusBlock};
use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

pub(crate) static BLOCK: StatusBlock = StatusBlock::zeroed();

/// A record's address as the block holds it.
#[inline(always)]
pub(crate) fn address<T>(record: &T) -> u64 {
    std::ptr::from_ref(record).expose_provenance() as u64
}

/// Puts a finished record at the head of a published list.
pub(crate) fn push<T>(head: &AtomicU64, record: &'static T, next: &AtomicU64) {
    head.update(Release, Relaxed, |older| {
        next.store(older, Relaxed);
        address(record)
    });
}

/// Makes the block ready for readers.
///
/// The note is in a section group, which lets the linker drop it, and this function refers to it.
/// So a program has the note exactly if it can start a runtime.
#[inline(never)]
pub(crate) fn announce() {
    // SAFETY: the one instruction computes an address and discards it.
    unsafe {
        std::arch::asm!(
            ".pushsection .note.gmp, \"aG\", @note, .note.gmp",
            ".balign 4",
            "2: .4byte 4f - 3f, 6f - 5f, {kind}",
            "3: .asciz \"gmp\"",
            "4: .balign 4",
            "5: .4byte {version}",
            ".8byte {block} - .",
            concat!(".asciz \"", env!("CARGO_PKG_VERSION"), "\""),
            ".4byte {block_size}, {scheduler_size}, {p_size}, {m_size}, {slab_size}, {g_size}",
            "6: .balign 4",
            ".popsection",
            "lea {unused}, [rip + 2b]",
            kind = const gmp_abi::note::TYPE,
            version = const gmp_abi::VERSION,
            block = sym BLOCK,
            block_size = const Sizes::CURRENT.block,
            scheduler_size = const Sizes::CURRENT.scheduler,
            p_size = const Sizes::CURRENT.p,
            m_size = const Sizes::CURRENT.m,
            slab_size = const Sizes::CURRENT.slab,
            g_size = const Sizes::CURRENT.g,
            unused = out(reg) _,
            options(nomem, nostack, preserves_flags),
        );
    }
    describe_location();
}

/// Finds the fields of `Location`, whose order is the compiler's choice, in one whose values we know.
fn describe_location() {
    const _: () = assert!(size_of::<Location>() == 24);
    let known = Location::caller();
    // SAFETY: a location is a pointer, a length and two `u32`, with no padding.
    let halves = unsafe { std::ptr::from_ref(known).cast::<[u32; 6]>().read() };
    let word_at = |value: usize| {
        let wanted = [value as u32, (value >> 32) as u32];
        let at = halves.chunks(2).position(|word| word == wanted);
        at.expect("a location holds its file") * 8
    };
    let file = word_at(known.file().as_ptr().addr());
    let file_len = word_at(known.file().len());
    let numbers = size_of::<Location>() - file - file_len;
    let line = numbers + 4 * usize::from(halves[numbers / 4] != known.line());
    BLOCK.location.file.store(file as u8, Relaxed);
    BLOCK.location.file_len.store(file_len as u8, Relaxed);
    BLOCK.location.line.store(line as u8, Relaxed);
}
