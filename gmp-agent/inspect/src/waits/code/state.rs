//! What is known of a frame at one instruction: each register and slot as a symbol plus an offset, and
//! the locks that are held.

use super::effects::{Closure, Effect, Target};
use super::{Outcome, Place};
use crate::address::Address;
use crate::arch::{self, Access, Flow, Instruction, Location, Operand, Operation};
use std::hash::{BuildHasher, Hash};

/// The most slots and locks that are followed, and the most loads on the way to a lock.
const MAX_SLOTS: usize = 128;
const MAX_HELD: usize = 8;
const MAX_LOADS: u32 = 3;

/// The most that Go's routines that fill or copy a block write.
const BLOCK_BYTES: u64 = 1024;

/// Where an interface's table has its second method.
const LOCKER_UNLOCK: u64 = 32;

/// A number that the code does not show. Two uses of one symbol are the same number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Zero,
    /// The stack pointer.
    Frame,
    /// What a register held on entry.
    Entry(u8),
    /// What a step left in a register.
    Result(u32, u8),
    /// What paths that meet before a step disagree on, in the first place that has it.
    Merged(u32, u16),
    /// A sum or a multiple of others, by its hash. It is how an element of an array is named.
    Derived(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub base: Base,
    pub offset: u64,
}

/// The address from which each symbol was loaded.
pub type Loads = foldhash::HashMap<Base, Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Held {
    pub lock: Value,
    pub is_shared: bool,
    /// On every path.
    pub is_certain: bool,
    /// The step that took it.
    pub step: usize,
    /// The closure that is going to unlock it.
    pub deferred: Option<Closure>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct State {
    registers: [Value; arch::REGISTERS],
    /// By offset from the stack pointer, the latest last.
    slots: Vec<(u64, Value)>,
    /// The latest last.
    pub held: Vec<Held>,
    /// What it has unlocked without having locked it.
    pub unmatched: Vec<Value>,
    /// The last [`Effect::Closure`], and what was held before it, until the next call.
    closure: Option<(Closure, Vec<Held>)>,
    /// It has made a closure that unlocks, which another goroutine may have.
    pub has_lent_key: bool,
    /// It has called a method of an interface, which may have been `Locker.Unlock`.
    pub may_have_released: bool,
}

fn hash(what: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(what)
}

impl Value {
    fn of(base: Base) -> Self {
        Self { base, offset: 0 }
    }

    pub fn argument() -> Self {
        Self::of(Base::Entry(arch::go_arguments()[0] as u8))
    }

    fn plus(self, offset: u64) -> Self {
        let offset = self.offset.wrapping_add(offset);
        Self { offset, ..self }
    }

    fn sum(self, other: Self) -> Self {
        let base = match (self.base, other.base) {
            (base, Base::Zero) | (Base::Zero, base) => base,
            (one, other) => Base::Derived(hash(one).wrapping_add(hash(other))),
        };
        Self {
            base,
            ..self.plus(other.offset)
        }
    }

    fn times(self, factor: u64) -> Self {
        let base = match self.base {
            Base::Zero => Base::Zero,
            base => Base::Derived(hash((base, factor))),
        };
        Self {
            base,
            offset: self.offset.wrapping_mul(factor),
        }
    }

    /// Whether they are equal, or were loaded in the same way.
    fn is_like(self, other: Self, loads: &Loads, depth: u32) -> bool {
        let sources = loads
            .get(&self.base)
            .zip(loads.get(&other.base))
            .filter(|_| depth < MAX_LOADS);
        self == other
            || self.offset == other.offset
                && sources.is_some_and(|(a, b)| a.is_like(*b, loads, depth + 1))
    }
}

impl State {
    pub fn entry() -> Self {
        let mut registers = std::array::from_fn(|register| Value::of(Base::Entry(register as u8)));
        registers[arch::stack_pointer()] = Value::of(Base::Frame);
        Self {
            registers,
            slots: Vec::new(),
            held: Vec::new(),
            unmatched: Vec::new(),
            closure: None,
            has_lent_key: false,
            may_have_released: false,
        }
    }

    /// What is known where two paths meet, before the step `at`.
    pub fn join(mut self, other: &Self, at: usize) -> Self {
        let mut merged = Vec::new();
        let mut merge = |mine: &mut Value, theirs: Value, place: usize| {
            if *mine != theirs {
                let known = merged.iter().find(|&&(pair, _)| pair == (*mine, theirs));
                let value = known.map_or(
                    Value::of(Base::Merged(at as u32, place as u16)),
                    |&(_, value)| value,
                );
                merged.push(((*mine, theirs), value));
                *mine = value;
            }
        };
        for (place, (mine, theirs)) in self.registers.iter_mut().zip(other.registers).enumerate() {
            merge(mine, theirs, place);
        }
        self.slots.retain_mut(|(offset, mine)| {
            let theirs = other.slot(*offset).filter(|_| *offset < 1 << 15);
            theirs
                .map(|theirs| merge(mine, theirs, arch::REGISTERS + *offset as usize))
                .is_some()
        });
        let mut theirs = other.held.clone();
        for mine in &mut self.held {
            let same = theirs
                .iter()
                .position(|it| (it.lock, it.is_shared) == (mine.lock, mine.is_shared));
            let same = same.map(|at| theirs.remove(at));
            mine.is_certain &= same.is_some_and(|it| it.is_certain);
            mine.deferred = mine.deferred.or(same.and_then(|it| it.deferred));
        }
        self.held.extend(theirs.into_iter().map(|it| Held {
            is_certain: false,
            ..it
        }));
        // In a loop such a symbol now stands for another number than when it was locked.
        self.held.retain(|it| {
            it.is_certain || !matches!(it.lock.base, Base::Merged(step, _) if step == at as u32)
        });
        self.held.truncate(MAX_HELD);
        self.has_lent_key |= other.has_lent_key;
        self.may_have_released |= other.may_have_released;
        if self.unmatched.is_empty() {
            self.unmatched.clone_from(&other.unmatched);
        }
        self
    }

    /// Carries out one instruction, apart from where it goes next.
    pub fn step(
        &mut self,
        index: usize,
        instruction: &Instruction,
        effect: &Effect,
        outcome: &mut Outcome,
    ) {
        let address = instruction.access.and_then(|access| self.address(access));
        self.apply(index, instruction, effect, address, outcome);
        let in_frame = address
            .filter(|address| address.base == Base::Frame)
            .map(|address| address.offset);
        let is_word = instruction.access.is_some_and(|access| access.width == 8);
        let [old, source] = instruction.operands.map(|operand| match operand {
            Operand::Memory => self.slot(in_frame.filter(|_| is_word)?),
            other => self.value(other),
        });
        let result = match instruction.operation {
            Operation::Move => source,
            Operation::AddressOf => address,
            Operation::Add => old.zip(source).map(|(old, source)| old.sum(source)),
            _ => None,
        };
        if let Some((offset, access)) = in_frame
            .zip(instruction.access)
            .filter(|(_, access)| access.writes)
        {
            self.overwrite(offset, access.width as u64);
            self.spill(offset, result.filter(|_| is_word));
            let is_it = |(closure, _): &mut (Closure, _)| {
                result == Some(Value::of(Base::Zero).plus(closure.address))
            };
            if let Some(closure) = self.closure.take_if(is_it) {
                self.defer(closure, outcome);
            }
        }
        let lent = self
            .closure
            .take_if(|_| !matches!(instruction.flow, Flow::Next));
        self.has_lent_key |= lent.is_some();
        let clobbers = match (&instruction.flow, effect) {
            (_, Effect::WriteBarrier) => 1 << arch::go_write_barrier_clobber(),
            (Flow::Call(_), _) => u32::MAX,
            _ => instruction.clobbers,
        } & !(1 << arch::stack_pointer());
        for (register, value) in self.registers.iter_mut().enumerate() {
            if clobbers & 1 << register != 0 {
                *value = Value::of(Base::Result(index as u32, register as u8));
            }
        }
        self.held
            .retain(|it| !matches!(it.lock.base, Base::Result(step, _) if step == index as u32));
        let Operand::Register(register) = instruction.operands[0] else {
            return;
        };
        let is_load = instruction.operation == Operation::Move && is_word;
        match (result, address.filter(|_| is_load)) {
            _ if clobbers & 1 << register == 0 => {}
            (Some(result), _) => self.registers[register] = result,
            (
                None,
                Some(Value {
                    base: Base::Frame,
                    offset,
                }),
            ) => self.spill(offset, Some(self.registers[register])),
            (None, Some(source)) => _ = outcome.loads.insert(self.registers[register].base, source),
            (None, None) => {}
        }
    }

    fn apply(
        &mut self,
        step: usize,
        instruction: &Instruction,
        effect: &Effect,
        operand: Option<Value>,
        outcome: &mut Outcome,
    ) {
        let closure = self.registers[arch::go_closure()];
        let closure = Some(closure)
            .filter(|it| it.base == Base::Frame)
            .map_or(Some(closure), |it| self.slot(it.offset));
        match *effect {
            Effect::Lock {
                target,
                is_shared,
                is_certain,
            } => match self.target(target, operand) {
                Some(lock) => match self
                    .unmatched
                    .iter()
                    .position(|it| it.is_like(lock, &outcome.loads, 0))
                {
                    Some(given_up) => _ = self.unmatched.remove(given_up),
                    None if self.held.len() < MAX_HELD => self.held.push(Held {
                        lock,
                        is_shared,
                        is_certain: is_certain && !self.has_lent_key,
                        step,
                        deferred: None,
                    }),
                    None => {}
                },
                None => _ = self.unmatched.pop(),
            },
            // It may be the call of a deferred closure.
            Effect::Unlock { target } => {
                let is_deferred =
                    matches!(instruction.flow, Flow::Call(code) if self.run_deferred(code));
                if !is_deferred {
                    self.unlock(self.target(target, operand), outcome);
                }
            }
            // Until it is seen to be a deferred call, another goroutine may get it and call it.
            Effect::Closure(closure) => {
                self.closure = Some((closure, self.held.clone()));
                self.held
                    .iter_mut()
                    .for_each(|held| held.is_certain = false);
            }
            Effect::FillBlock => {
                let block = self.registers[arch::go_block_destination()];
                if block.base == Base::Frame {
                    self.overwrite(block.offset, BLOCK_BYTES);
                }
            }
            _ if matches!(instruction.flow, Flow::Call(0)) => {
                closure
                    .filter(|it| it.base == Base::Zero)
                    .map(|it| self.run_deferred(it.offset));
                let method = self
                    .value(instruction.operands[0])
                    .and_then(|code| outcome.loads.get(&code.base));
                if method.is_some_and(|slot| slot.offset == LOCKER_UNLOCK) {
                    self.held
                        .iter_mut()
                        .for_each(|held| held.is_certain = false);
                    self.may_have_released = true;
                }
            }
            _ => {}
        }
    }

    /// A closure that is kept in the frame does not outlive it. One that the compiler made is called
    /// only as the function returns.
    fn defer(&mut self, (closure, before): (Closure, Vec<Held>), outcome: &mut Outcome) {
        if closure.is_generated {
            self.held = before;
        }
        if let Some(held) = self.held.iter_mut().rfind(|held| held.deferred.is_none()) {
            held.deferred = Some(closure);
            outcome.released.insert(held.step);
        } else {
            self.unlock(None, outcome);
        }
    }

    fn run_deferred(&mut self, code: u64) -> bool {
        let at = self.held.iter().rposition(|held| {
            held.deferred
                .is_some_and(|it| [it.address, it.code].contains(&code))
        });
        at.map(|at| self.held.remove(at)).is_some()
    }

    fn unlock(&mut self, lock: Option<Value>, outcome: &mut Outcome) {
        let is_it =
            |held: &Held| lock.is_some_and(|lock| held.lock.is_like(lock, &outcome.loads, 0));
        if let Some(at) = self.held.iter().rposition(is_it) {
            let step = self.held.remove(at).step;
            // Paths that cannot both be taken may have listed it twice.
            self.held
                .iter_mut()
                .filter(|held| is_it(held))
                .for_each(|held| held.is_certain = false);
            outcome.released.insert(step);
            return;
        }
        // It may be any of them, under another name.
        self.held
            .iter_mut()
            .for_each(|held| held.is_certain = false);
        if self.unmatched.len() < MAX_HELD {
            self.unmatched.push(lock.unwrap_or(Value::of(Base::Frame)));
        }
    }

    /// Turns the state before a call into that during it, and returns the lock that it waits for.
    pub fn enter_call(&mut self, effect: &Effect) -> Option<Value> {
        match *effect {
            Effect::Await => return self.held.pop().map(|held| held.lock),
            Effect::Lock { target, .. } => return self.target(target, None),
            Effect::Unlock { .. } | Effect::RunDeferred | Effect::NoReturn => {
                self.held
                    .iter_mut()
                    .for_each(|held| held.is_certain = false);
            }
            _ => {}
        }
        None
    }

    /// How to get `value` from the frame alone, since a call leaves no register as it was.
    pub fn place(&self, value: Value, loads: &Loads) -> Option<Place> {
        self.place_within(value, loads, MAX_LOADS)
    }

    fn place_within(&self, value: Value, loads: &Loads, depth: u32) -> Option<Place> {
        match (
            value.base,
            self.slots.iter().rfind(|(_, held)| held.base == value.base),
        ) {
            (Base::Zero, _) => Some(Place::Global(Address(value.offset))),
            (Base::Frame, _) => None,
            (_, Some(&(slot, held))) => {
                Some(Place::Slot(slot, value.offset.wrapping_sub(held.offset)))
            }
            (base, None) => {
                let source = self.place_within(*loads.get(&base)?, loads, depth.checked_sub(1)?)?;
                Some(Place::Behind(source.into(), value.offset))
            }
        }
    }

    fn target(&self, target: Target, operand: Option<Value>) -> Option<Value> {
        match target {
            Target::Argument(offset) => Some(self.registers[arch::go_arguments()[0]].plus(offset)),
            Target::Operand(offset) => Some(operand?.plus(offset.wrapping_neg())),
            Target::Global(address) => Some(Value::of(Base::Zero).plus(address)),
            Target::Unknown => None,
        }
    }

    fn value(&self, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Register(register) => Some(self.registers[register]),
            Operand::Constant(number) => Some(Value::of(Base::Zero).plus(number)),
            Operand::Memory | Operand::Unknown => None,
        }
    }

    fn address(&self, access: Access) -> Option<Value> {
        match access.location {
            Location::Stack(offset) => Some(Value::of(Base::Frame).plus(offset)),
            Location::Sum([base, index, offset]) => {
                let scaled = || {
                    access
                        .scaled
                        .map(|(register, factor)| self.registers[register].times(factor))
                };
                let index = self.value(index).or_else(scaled)?;
                Some(self.value(base)?.sum(index).sum(self.value(offset)?))
            }
        }
    }

    fn slot(&self, offset: u64) -> Option<Value> {
        self.slots
            .iter()
            .find(|slot| slot.0 == offset)
            .map(|slot| slot.1)
    }

    fn overwrite(&mut self, offset: u64, len: u64) {
        (self.slots).retain(|slot| slot.0.wrapping_add(7).wrapping_sub(offset) >= len + 7);
    }

    fn spill(&mut self, offset: u64, value: Option<Value>) {
        // Past the limit the latest go, since the arguments and the locks' addresses come early.
        self.slots
            .truncate(MAX_SLOTS - usize::from(value.is_some()));
        self.slots.extend(value.map(|value| (offset, value)));
    }
}
