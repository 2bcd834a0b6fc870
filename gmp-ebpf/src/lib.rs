//! The kernel programs of gmp-agent, the types of their maps, and the logic that they share with it.
//!
//! The programs' entry points are in `programs/`, and `cargo xtask ebpf` builds them into
//! [`OBJECT`]. Everything here compiles for both sides: without the privilege for eBPF, the agent
//! runs the same [`sample`] code over `process_vm_readv`.
#![no_std]
#![cfg_attr(
    target_arch = "bpf",
    feature(asm_experimental_arch, core_intrinsics),
    allow(internal_features)
)]

pub mod counter;
pub mod directory;
pub mod exec;
pub mod futex;
pub mod histogram;
pub mod sample;
pub mod target;
pub mod task;
pub mod trace;

#[cfg(not(target_arch = "bpf"))]
macro_rules! include_object {
    ($path:literal) => {{
        /// The ELF parser reads the headers in place.
        #[repr(C, align(8))]
        struct Aligned<T: ?Sized>(T);
        static ALIGNED: &Aligned<[u8]> = &Aligned(*include_bytes!($path));
        &ALIGNED.0
    }};
}

/// The programs that watch processes, as an ELF object.
#[cfg(not(target_arch = "bpf"))]
pub static OBJECT: &[u8] = include_object!("../gmp.bpf.o");

/// The programs that trace one process. They are apart so that the daemon makes none of their maps.
#[cfg(not(target_arch = "bpf"))]
pub static TRACE_OBJECT: &[u8] = include_object!("../trace.bpf.o");

/// The program that reports execs. It is apart because only an agent that watches every process needs it.
#[cfg(not(target_arch = "bpf"))]
pub static EXEC_OBJECT: &[u8] = include_object!("../exec.bpf.o");

/// The memory of a watched process.
pub trait ReadMemory {
    /// Fills `into` from `address`, or fails as a whole.
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()>;

    /// The 8-byte word at `address`.
    #[inline(always)]
    fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Some(u64::from_le_bytes(bytes))
    }
}

/// Hides from the optimiser what it knows of `value`, so that the arithmetic and the bounds checks
/// that follow reach the verifier as they are written.
#[inline(always)]
fn opaque(value: u64) -> u64 {
    #[cfg(target_arch = "bpf")]
    let value = {
        let mut value = value;
        // SAFETY: the template is empty.
        unsafe { core::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack)) };
        value
    };
    value
}
