//! The registers and stack slots of one function, and what an instruction does to them.

use super::{Event, Place, Value};
use crate::address::LinkAddress;
use crate::arch::{self, Access, Instruction, Location, Operand, Operation};

/// How many spilled values are remembered.
const MAX_SLOTS: usize = 24;

/// The runtime's code alone fills more than the start of this, and its data come after that. So a
/// smaller constant is no global's address, but it can be an offset into a P.
const ADDRESSES: std::ops::Range<u64> = 1 << 16..arch::ADDRESS_LIMIT;

/// What is known at one instruction.
#[derive(Clone, Default)]
pub struct Machine {
    registers: [Value; arch::REGISTERS],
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
        arch::go_arguments().map(|register| self.registers[register])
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
        self.registers[arch::go_write_barrier_clobber()] = Value::Unknown;
        self
    }

    /// Carries out one instruction, apart from where it goes next.
    pub fn step(&mut self, instruction: &Instruction, events: &mut Vec<Event>) {
        let access = instruction.access;
        let [old, source] = (instruction.operands).map(|operand| self.value(operand, access));
        let result = match instruction.operation {
            Operation::Move => source,
            Operation::AddressOf => access.map_or(Value::Unknown, |access| self.address(access)),
            Operation::Add => sum(old, source),
            _ => Value::Unknown,
        };
        if let Some(access) = access {
            events.extend(self.event(instruction.operation, access, source));
            if let (Location::Stack(offset), true) = (access.location, access.writes) {
                self.spill(offset, access.width as u64, result);
            }
        }
        for (register, value) in self.registers.iter_mut().enumerate() {
            if instruction.clobbers & 1 << register != 0 {
                *value = Value::Unknown;
            }
        }
        if let (Operand::Register(register), true) =
            (instruction.operands[0], result != Value::Unknown)
        {
            self.registers[register] = result;
        }
    }

    /// What an access does to a global.
    fn event(&self, operation: Operation, access: Access, source: Value) -> Option<Event> {
        let address = match self.address(access) {
            Value::Element(array) if operation == Operation::AtomicAdd => {
                return Some(Event::Count(array));
            }
            Value::Element(array) => return Some(Event::Address(array)),
            Value::Constant(address) if ADDRESSES.contains(&address) => address,
            _ => return None,
        };
        let place = place(address, access);
        match operation {
            Operation::AddressOf => Some(Event::Address(place.address)),
            Operation::AtomicAdd => Some(Event::AtomicAdd(place, source)),
            _ if access.writes => Some(Event::Write(place)),
            _ => access.reads.then_some(Event::Read(place)),
        }
    }

    fn value(&self, operand: Operand, access: Option<Access>) -> Value {
        match (operand, access) {
            (Operand::Register(register), _) => self.registers[register],
            (Operand::Constant(number), _) => Value::Constant(number),
            (Operand::Memory, Some(access)) => match (access.location, self.address(access)) {
                (Location::Stack(offset), _) => {
                    let spilled = self.slots.iter().find(|slot| slot.0 == offset);
                    spilled.map_or(Value::Unknown, |slot| slot.1)
                }
                (_, Value::Constant(at)) => Value::Global(place(at, access)),
                (_, Value::Inside(offset)) => Value::Member(offset),
                _ => Value::Unknown,
            },
            _ => Value::Unknown,
        }
    }

    fn address(&self, access: Access) -> Value {
        let Location::Sum(terms) = access.location else {
            return Value::Unknown;
        };
        let [base, index, offset] = terms.map(|term| self.value(term, None));
        sum(sum(base, index), offset)
    }

    fn spill(&mut self, offset: u64, len: u64, value: Value) {
        let overwritten = |slot: &(u64, Value)| slot.0.wrapping_sub(offset) < len.max(1);
        self.slots.retain(|slot| !overwritten(slot));
        if value != Value::Unknown {
            self.slots.insert(0, (offset, value));
            self.slots.truncate(MAX_SLOTS);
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

fn place(address: u64, access: Access) -> Place {
    let (address, width) = (LinkAddress(address), access.width as u8);
    Place { address, width }
}
