//! What a function does with globals, found by running its code on symbolic values.
//!
//! One pass goes through the code in order of address, carrying what is known along each forward
//! jump. Calls of the runtime's small accessors are followed, so the events are the same whether or
//! not the compiler inlined them.

mod machine;

use super::image::Image;
use crate::address::{Address, LinkAddress};
use crate::arch::{self, Flow};
use crate::symbols::pclntab::{Function, Functions};
use machine::Machine;
use std::collections::BTreeMap;

/// Ten times the instructions that any true function takes.
const MAX_STEPS: usize = 30_000;

/// Ten times the jumps that are ever waiting for their targets.
const MAX_ARRIVALS: usize = 1024;

/// No call that tells of a global has a longer name.
const MAX_NAME: usize = 32;

/// How many calls deep accessors are followed.
const MAX_DEPTH: usize = 3;

/// The starts of the names of the functions that are followed.
const ACCESSORS: [&str; 6] = [
    "internal/runtime/atomic.",
    "runtime/internal/atomic.",
    "runtime.(*gList).",
    "runtime.(*gQueue).",
    "runtime.(*timeHistogram).record",
    "runtime.waitReason.String",
];

/// What is known of the content of a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Unknown,
    /// A number, or the address of a global.
    Constant(u64),
    /// The address of some element of the array that starts here.
    Element(LinkAddress),
    /// What this global holds.
    Global(Place),
    /// The address of what lies so far into some struct.
    Inside(u64),
    /// What lies so far into some struct.
    Member(u64),
}

/// A global, or part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub address: LinkAddress,
    /// In bytes.
    pub width: u8,
}

/// Something that a function does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// It takes the address of a global.
    Address(LinkAddress),
    Read(Place),
    /// It writes, other than by an atomic addition.
    Write(Place),
    AtomicAdd(Place, Value),
    /// It adds atomically to some element of the array that starts here.
    Count(LinkAddress),
    /// It calls the named function, with these as its first two arguments.
    Call(String, [Value; 2]),
}

/// What `function` does, or nothing if it is too long to be true.
pub fn events(function: &Function, image: &Image, functions: Functions) -> Vec<Event> {
    let mut interpreter = Interpreter {
        image,
        functions,
        events: Vec::new(),
        steps: 0,
    };
    interpreter.run(function, Machine::default(), 0);
    if interpreter.steps > MAX_STEPS {
        interpreter.events.clear();
    }
    interpreter.events
}

struct Interpreter<'a> {
    image: &'a Image<'a>,
    functions: Functions<'a>,
    events: Vec<Event>,
    steps: usize,
}

impl Interpreter<'_> {
    /// Runs `function` from the state `entry`, and gives the state in which it returns.
    fn run(&mut self, function: &Function, entry: Machine, depth: usize) -> Option<Machine> {
        let (start, end) = (function.code.start.0, function.code.end.0);
        let code = self.image.from(LinkAddress(start))?;
        let code = code.get(..end.checked_sub(start)? as usize)?;
        let mut arrivals = BTreeMap::new();
        let (mut flowing, mut returned) = (Some(entry), None);
        for instruction in arch::decode(code, start) {
            self.steps += if arrivals.len() < MAX_ARRIVALS {
                1
            } else {
                MAX_STEPS
            };
            if self.steps > MAX_STEPS {
                return None;
            }
            // Of code that only a backward jump or a table reaches, nothing is known.
            let arrived = arrivals.remove(&instruction.address);
            let mut machine = Machine::join(flowing.take(), arrived).unwrap_or_default();
            machine.step(&instruction, &mut self.events);
            let mut jump = |target, machine| {
                if target > instruction.address {
                    let joined = Machine::join(arrivals.remove(&target), Some(machine));
                    arrivals.extend(joined.map(|machine| (target, machine)));
                }
            };
            match instruction.flow {
                Flow::Branch(target) => jump(target, flowing.insert(machine).clone()),
                Flow::Jump(target) => jump(target, machine),
                Flow::Return => returned = Machine::join(returned, Some(machine)),
                Flow::Call(target) => flowing = self.call(Address(target), machine, depth),
                Flow::Next => flowing = Some(machine),
                Flow::Stop => {}
            }
        }
        returned
    }

    /// The state after a call, unless it never returns.
    fn call(&mut self, target: Address, machine: Machine, depth: usize) -> Option<Machine> {
        let callee = self.functions.at(target);
        let Some((name, callee)) = callee.and_then(|f| Some((self.functions.name(&f)?, f))) else {
            return Some(machine.after_call(None));
        };
        if name == "runtime.throw" || name.starts_with("runtime.panic") {
            return None;
        }
        if name.starts_with("runtime.gcWriteBarrier") {
            return Some(machine.after_write_barrier());
        }
        let is_accessor = ACCESSORS.iter().any(|start| name.starts_with(start));
        let result = if is_accessor && depth < MAX_DEPTH {
            self.run(&callee, machine.callee(), depth + 1)
        } else {
            if name.len() <= MAX_NAME {
                self.events.push(Event::Call(name, machine.arguments()));
            }
            None
        };
        Some(machine.after_call(result))
    }
}
