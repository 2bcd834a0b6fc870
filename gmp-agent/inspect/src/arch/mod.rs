//! All that depends on the processor: pages, frames, registers, and instructions in one small form.
//!
//! The kernel programs have their own share, in `gmp_ebpf::task`.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("gmp-agent runs only on Linux on x86-64");

mod x86_64;

pub use x86_64::PAGE;
pub(crate) use x86_64::*;

/// A general register, by its number under [`REGISTERS`].
pub(crate) type Register = usize;

/// What the analyses of code need to know of an instruction.
pub(crate) struct Instruction {
    pub address: u64,
    pub operation: Operation,
    /// The destination, and the source.
    pub operands: [Operand; 2],
    pub access: Option<Access>,
    /// A bit for each register that it may change.
    pub clobbers: u32,
    pub flow: Flow,
}

/// What an instruction leaves in its destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    /// The source, perhaps widened.
    Move,
    /// The address of its [`Access`], which it does not make.
    AddressOf,
    Add,
    /// It adds or subtracts atomically.
    AtomicAdd,
    CompareAndSwap,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Register(Register),
    Constant(u64),
    /// That of the instruction's [`Access`].
    Memory,
    Unknown,
}

/// An instruction's use of memory.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    /// The register and the factor that an unknown second term of its sum stands for.
    pub scaled: Option<(Register, u64)>,
    pub location: Location,
    /// In bytes.
    pub width: usize,
    pub reads: bool,
    pub writes: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Location {
    /// So far from the stack pointer.
    Stack(u64),
    /// The sum of a base, an index and an offset.
    Sum([Operand; 3]),
}

/// Where an instruction goes next. A target that is computed is 0.
pub(crate) enum Flow {
    Next,
    /// To the target or to the next.
    Branch(u64),
    Jump(u64),
    Call(u64),
    Return,
    /// Nowhere that can be known.
    Stop,
}
