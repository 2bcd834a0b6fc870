//! x86-64.

use super::{Access, Flow, Instruction, Location, Operand, Operation, Register};
use crate::address::Address;
use iced_x86::Register::{self as Iced, R11, RAX, RBX, RDI, RDX, RSP};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
};

pub const NAME: &str = "x86-64";
pub const ELF_MACHINE: u16 = object::elf::EM_X86_64;

/// The bytes in a page of memory.
pub const PAGE: usize = 4096;

/// The addresses of a process lie below this.
pub const ADDRESS_LIMIT: u64 = 1 << 47;

/// Go's tables count code in units of so many bytes.
pub const INSTRUCTION_UNIT: u64 = 1;

pub const REGISTERS: usize = 16;

/// Those in which Go passes the first two arguments.
pub fn go_arguments() -> [Register; 2] {
    [RAX, RBX].map(Iced::number)
}

/// The one that holds a closure when Go calls it.
pub fn go_closure() -> Register {
    RDX.number()
}

/// The one that says where Go's routines that fill or copy a block write.
pub fn go_block_destination() -> Register {
    RDI.number()
}

pub fn stack_pointer() -> Register {
    RSP.number()
}

/// The one that Go's write barrier does not save.
pub fn go_write_barrier_clobber() -> Register {
    R11.number()
}

/// Where the return address is, and the caller's stack pointer, for a frame of `size` bytes at `sp`.
pub fn leave_frame(sp: Address, size: u32) -> (Address, Address) {
    let slot = sp + size.into();
    (slot, slot + 8)
}

/// The top of the locals of a frame whose caller's stack pointer is `callers_sp`. The return address
/// and the frame pointer lie in between.
pub fn locals_top(callers_sp: Address) -> Address {
    Address(callers_sp.0.wrapping_sub(16))
}

/// The instructions in `code`, which starts at `address`.
pub fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    let mut effects = InstructionInfoFactory::new();
    let decoder = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
    decoder.into_iter().map(move |full| {
        let effects = effects.info(&full);
        let in_memory = full.op_kinds().position(|kind| kind == OpKind::Memory);
        let written = effects
            .used_registers()
            .iter()
            .filter(|used| writes(used.access()));
        let written = written.filter_map(|used| number(used.register()));
        Instruction {
            address: full.ip(),
            operation: operation(&full),
            operands: [0, 1].map(|which| operand(&full, which)),
            access: in_memory.map(|which| access(&full, effects.op_access(which as u32))),
            clobbers: written.fold(0, |bits, register| bits | 1 << register),
            flow: match full.flow_control() {
                FlowControl::Next => Flow::Next,
                FlowControl::ConditionalBranch => Flow::Branch(full.near_branch_target()),
                FlowControl::UnconditionalBranch => Flow::Jump(full.near_branch_target()),
                FlowControl::Call | FlowControl::IndirectCall => {
                    Flow::Call(full.near_branch_target())
                }
                FlowControl::Return => Flow::Return,
                FlowControl::IndirectBranch => Flow::Jump(0),
                _ => Flow::Stop,
            },
        }
    })
}

fn operation(full: &iced_x86::Instruction) -> Operation {
    use Mnemonic::{Add, Dec, Inc, Lea, Mov, Movsx, Movsxd, Movzx, Sub, Xadd};
    match full.mnemonic() {
        Add | Dec | Inc | Sub | Xadd if full.has_lock_prefix() => Operation::AtomicAdd,
        Mnemonic::Cmpxchg => Operation::CompareAndSwap,
        Mov | Movsx | Movsxd | Movzx => Operation::Move,
        Lea => Operation::AddressOf,
        Add => Operation::Add,
        _ => Operation::Other,
    }
}

fn operand(full: &iced_x86::Instruction, which: u32) -> Operand {
    match full.op_kinds().nth(which as usize) {
        Some(OpKind::Register) => register(full.op_register(which)),
        Some(OpKind::Memory) => Operand::Memory,
        Some(_) => full
            .try_immediate(which)
            .map_or(Operand::Unknown, Operand::Constant),
        None => Operand::Unknown,
    }
}

fn access(full: &iced_x86::Instruction, how: OpAccess) -> Access {
    use Operand::{Constant, Unknown};
    let offset = full.memory_displacement64();
    let sum = |base, index| Location::Sum([base, index, Constant(offset)]);
    Access {
        location: match (full.memory_base(), full.memory_index()) {
            (RSP, Iced::None) => Location::Stack(offset),
            _ if full.is_ip_rel_memory_operand() => sum(Constant(0), Constant(0)),
            (base, _) if full.has_segment_prefix() || matches!(base, RSP | Iced::None) => {
                Location::Sum([Unknown; 3])
            }
            (base, Iced::None) => sum(register(base), Constant(0)),
            // Either register may then be the array, and the other the index.
            (base, index) if full.memory_index_scale() == 1 => sum(register(base), register(index)),
            (base, _) => sum(register(base), Unknown),
        },
        scaled: number(full.memory_index()).zip(Some(full.memory_index_scale().into())),
        width: full.memory_size().size(),
        reads: matches!(how, OpAccess::Read | OpAccess::CondRead),
        writes: writes(how),
    }
}

fn register(named: Iced) -> Operand {
    number(named).map_or(Operand::Unknown, Operand::Register)
}

fn number(named: Iced) -> Option<Register> {
    named.is_gpr().then(|| named.full_register().number())
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}
