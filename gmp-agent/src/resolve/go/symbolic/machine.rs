//! The registers and stack slots of one function, and what an instruction does to them.

use super::{Event, Place, Value};
use crate::ids::LinkAddress;
use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

/// How many spilled values are remembered.
const MAX_SLOTS: usize = 24;

/// The runtime's code alone fills more than the start of this, and its data come after that. So a
/// smaller constant is no global's address, but it can be an offset into a P.
const ADDRESSES: std::ops::Range<u64> = 1 << 16..1 << 47;

/// What is known at one instruction.
#[derive(Clone, Default)]
pub struct Machine {
    registers: [Value; 16],
    /// By offset from the stack pointer, which a Go function moves only on entry and return.
    slots: Vec<(u64, Value)>,
}

impl Machine {
    /// What is known where two paths meet. A path that is `None` is never taken.
    pub fn join(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let (mut one, other) = match (one, other) {
            (Some(one), Some(other)) => (one, other),
            (one, other) => return one.or(other),
        };
        for (mine, theirs) in one.registers.iter_mut().zip(other.registers) {
            if *mine != theirs {
                *mine = Value::Unknown;
            }
        }
        one.slots.retain(|slot| other.slots.contains(slot));
        Some(one)
    }

    /// The first two arguments of a call made now.
    pub fn arguments(&self) -> [Value; 2] {
        [Register::RAX, Register::RBX].map(|register| self.get(register))
    }

    /// The state in which a function called now starts.
    pub fn callee(&self) -> Self {
        Self {
            registers: self.registers,
            slots: Vec::new(),
        }
    }

    /// A Go function saves no register for its caller.
    pub fn after_call(self, returned: Option<Self>) -> Self {
        Self {
            registers: returned.unwrap_or_default().registers,
            slots: self.slots,
        }
    }

    /// The write barrier saves all but one.
    pub fn after_write_barrier(mut self) -> Self {
        self.set(Register::R11, Value::Unknown);
        self
    }

    /// Carries out one instruction, apart from where it goes next.
    pub fn step(
        &mut self,
        instruction: &Instruction,
        effects: &mut InstructionInfoFactory,
        events: &mut Vec<Event>,
    ) {
        let result = self.result(instruction);
        let effects = effects.info(instruction);
        if let Some(operand) = instruction.op_kinds().position(|k| k == OpKind::Memory) {
            let access = effects.op_access(operand as u32);
            events.extend(self.event(instruction, access));
            if let Some(offset) = slot(instruction).filter(|_| writes(access)) {
                self.spill(offset, instruction.memory_size().size() as u64, result);
            }
        }
        for used in effects.used_registers() {
            if writes(used.access()) {
                self.set(used.register(), Value::Unknown);
            }
        }
        if result != Value::Unknown && instruction.op0_kind() == OpKind::Register {
            self.set(instruction.op0_register(), result);
        }
    }

    /// What the instruction leaves in its first operand.
    fn result(&self, instruction: &Instruction) -> Value {
        use Mnemonic::{Add, Lea, Mov, Movsx, Movsxd, Movzx};
        match instruction.mnemonic() {
            Mov | Movsx | Movsxd | Movzx => self.operand(instruction, 1),
            Lea => self.address(instruction),
            Add => sum(self.operand(instruction, 0), self.operand(instruction, 1)),
            _ => Value::Unknown,
        }
    }

    /// What the instruction does to a global through its memory operand.
    fn event(&self, instruction: &Instruction, access: OpAccess) -> Option<Event> {
        use Mnemonic::{Add, Dec, Inc, Lea, Sub, Xadd};
        let mnemonic = instruction.mnemonic();
        let adds = instruction.has_lock_prefix() && [Add, Dec, Inc, Sub, Xadd].contains(&mnemonic);
        let address = match self.address(instruction) {
            Value::Element(array) if adds => return Some(Event::Count(array)),
            Value::Element(array) => return Some(Event::Address(array)),
            Value::Constant(address) if ADDRESSES.contains(&address) => LinkAddress(address),
            _ => return None,
        };
        let place = place(address, instruction);
        match access {
            _ if mnemonic == Lea => Some(Event::Address(address)),
            _ if adds => Some(Event::AtomicAdd(place, self.operand(instruction, 1))),
            _ if writes(access) => Some(Event::Write(place)),
            OpAccess::Read | OpAccess::CondRead => Some(Event::Read(place)),
            _ => None,
        }
    }

    fn operand(&self, instruction: &Instruction, number: u32) -> Value {
        if number >= instruction.op_count() {
            return Value::Unknown;
        }
        match (instruction.op_kind(number), slot(instruction)) {
            (OpKind::Register, _) => self.get(instruction.op_register(number)),
            (OpKind::Memory, Some(offset)) => {
                let spilled = self.slots.iter().find(|slot| slot.0 == offset);
                spilled.map_or(Value::Unknown, |slot| slot.1)
            }
            (OpKind::Memory, None) => match self.address(instruction) {
                Value::Constant(at) => Value::Global(place(LinkAddress(at), instruction)),
                Value::Inside(offset) => Value::Member(offset),
                _ => Value::Unknown,
            },
            _ => (instruction.try_immediate(number)).map_or(Value::Unknown, Value::Constant),
        }
    }

    /// Where the instruction's memory operand is.
    fn address(&self, instruction: &Instruction) -> Value {
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let displacement = Value::Constant(instruction.memory_displacement64());
        if instruction.is_ip_rel_memory_operand() {
            return displacement;
        }
        if instruction.has_segment_prefix() || [Register::RSP, Register::None].contains(&base) {
            return Value::Unknown;
        }
        let index = match index {
            Register::None => Value::Constant(0),
            // Either register may then be the array, and the other the index.
            _ if instruction.memory_index_scale() == 1 => self.get(index),
            _ => Value::Unknown,
        };
        sum(sum(self.get(base), index), displacement)
    }

    fn spill(&mut self, offset: u64, len: u64, value: Value) {
        let overwritten = |slot: &(u64, Value)| slot.0.wrapping_sub(offset) < len.max(1);
        self.slots.retain(|slot| !overwritten(slot));
        if value != Value::Unknown {
            self.slots.insert(0, (offset, value));
            self.slots.truncate(MAX_SLOTS);
        }
    }

    fn get(&self, register: Register) -> Value {
        number(register).map_or(Value::Unknown, |number| self.registers[number])
    }

    fn set(&mut self, register: Register, value: Value) {
        if let Some(number) = number(register) {
            self.registers[number] = value;
        }
    }
}

fn sum(one: Value, other: Value) -> Value {
    use Value::{Constant, Element, Inside};
    match (one, other) {
        (Constant(a), Constant(b)) => Constant(a.wrapping_add(b)),
        (Element(array), Constant(offset)) => Element(array + offset),
        (Element(array), _) | (_, Element(array)) => Element(array),
        (Constant(array), _) | (_, Constant(array)) if ADDRESSES.contains(&array) => {
            Element(LinkAddress(array))
        }
        (Inside(a), Constant(b)) => Inside(a.wrapping_add(b)),
        (_, Constant(offset)) => Inside(offset),
        _ => Value::Unknown,
    }
}

fn place(address: LinkAddress, instruction: &Instruction) -> Place {
    let width = instruction.memory_size().size() as u8;
    Place { address, width }
}

/// The stack slot that is the instruction's memory operand, if one is.
fn slot(instruction: &Instruction) -> Option<u64> {
    (instruction.memory_base() == Register::RSP && instruction.memory_index() == Register::None)
        .then(|| instruction.memory_displacement64())
}

fn number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}
