//! The USDT probes: a one-byte `nop`, a SystemTap note and a semaphore for each.
//!
//! A probe has a single site, in a function that is called only while a tracer is attached.

use gmp_abi::probe::Probe;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

/// The kernel adds 1 for each tracer. It finds them by file offset, so they cannot be in `.bss`.
#[unsafe(link_section = ".probes")]
static SEMAPHORES: [AtomicU16; Probe::ALL.len()] = [const { AtomicU16::new(0) }; _];

#[inline(always)]
pub(super) fn enabled(probe: Probe) -> bool {
    SEMAPHORES[probe as usize].load(Relaxed) != 0
}

macro_rules! probe {
    ($name:ident, $probe:ident, $first:ident in $first_register:tt $(, $rest:ident in $register:tt)*) => {
        #[cold]
        #[inline(never)]
        pub(super) fn $name($first: u64 $(, $rest: u64)*) {
            // SAFETY: the one instruction is a `nop`; the rest is data in other sections.
            unsafe {
                std::arch::asm!(
                    "2: nop",
                    ".pushsection .note.stapsdt, \"o\", @note, {function}",
                    ".balign 4",
                    ".4byte 4f - 3f, 6f - 5f, 3",
                    "3: .asciz \"stapsdt\"",
                    "4: .balign 4",
                    "5: .8byte 2b, _.stapsdt.base, {semaphores} + {offset}",
                    ".asciz \"gmp\"",
                    concat!(".asciz \"", stringify!($name), "\""),
                    concat!(".asciz \"8@%", $first_register, $(" 8@%", $register,)* "\""),
                    "6: .balign 4",
                    ".popsection",
                    ".ifndef _.stapsdt.base",
                    ".pushsection .stapsdt.base, \"aGR\", @progbits, .stapsdt.base, comdat",
                    ".weak _.stapsdt.base",
                    ".hidden _.stapsdt.base",
                    "_.stapsdt.base: .space 1",
                    ".size _.stapsdt.base, 1",
                    ".popsection",
                    ".endif",
                    function = sym $name,
                    semaphores = sym SEMAPHORES,
                    offset = const Probe::$probe as usize * size_of::<u16>(),
                    in($first_register) $first,
                    $(in($register) $rest,)*
                    options(att_syntax, readonly, nostack, preserves_flags),
                );
            }
        }
    };
}

probe!(casgstatus, Casgstatus, id in "rdi", from in "rsi", to in "rdx");
probe!(schedule, Schedule, id in "rdi", p in "rsi", source in "rdx");
probe!(steal, Steal, thief in "rdi", victim in "rsi", size in "rdx");
probe!(handoff, Handoff, p in "rdi", tid in "rsi", taken in "rdx");
probe!(casgstatus_sampled, CasgstatusSampled,
    id in "rdi", from in "rsi", to in "rdx", nanos in "rcx", weight in "r8");
probe!(schedule_sampled, ScheduleSampled,
    id in "rdi", p in "rsi", source in "rdx", nanos in "rcx", weight in "r8");
probe!(steal_sampled, StealSampled,
    thief in "rdi", victim in "rsi", size in "rdx", nanos in "rcx", weight in "r8");
