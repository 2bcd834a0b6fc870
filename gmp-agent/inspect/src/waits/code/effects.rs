//! What an instruction means for locks: by the function that it calls, or that it was inlined from.

use super::Body;
use crate::address::Address;
use crate::arch::{Flow, Instruction, Location, Operand, Operation};
use crate::memory::Memory;
use crate::symbols::pclntab::{Function, Functions};

/// From the start of a `sync.RWMutex` to its count of readers.
const READER_COUNT: u64 = 16;

/// Functions of up to so many bytes may be wrappers of a lock, and so many calls deep.
const WRAPPER_BYTES: u64 = 384;
const WRAPPER_DEPTH: u32 = 2;

const NEVER_RETURN: [&str; 6] = [
    "runtime.panic",
    "runtime.goPanic",
    "runtime.gopanic",
    "runtime.throw",
    "runtime.morestack",
    "runtime.Goexit",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    Lock {
        target: Target,
        is_shared: bool,
    },
    Unlock {
        target: Target,
    },
    /// The call waits for the lock that the inlined code has just tried.
    Await,
    /// It takes the address of a closure that unlocks, and which the compiler may have made for a `defer`.
    Closure {
        address: u64,
        is_generated: bool,
    },
    /// The call runs the deferred calls.
    RunDeferred,
    NoReturn,
    /// The call keeps the registers.
    WriteBarrier,
    /// The call keeps most registers, and writes a block that may be in the frame.
    FillBlock,
}

/// Which lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The call's first argument, plus so much.
    Argument(u64),
    /// The instruction's operand in memory, less so much.
    Operand(u64),
    Global(u64),
    Unknown,
}

pub struct Reader<'a> {
    pub functions: Functions<'a>,
    pub memory: &'a dyn Memory,
    pub function: &'a Function,
    pub depth: u32,
}

impl Reader<'_> {
    pub fn effect(&self, instruction: &Instruction) -> Effect {
        let found = match (&instruction.flow, instruction.operation) {
            (&Flow::Call(target), _) => self.call(Address(target)),
            (_, Operation::AtomicAdd | Operation::CompareAndSwap) => self.inlined(instruction),
            (_, Operation::AddressOf) => self.closure(instruction),
            _ => None,
        };
        found.unwrap_or(Effect::None)
    }

    fn call(&self, target: Address) -> Option<Effect> {
        let callee = self.functions.at(target)?;
        let name = self.functions.name(&callee)?;
        Some(match name.strip_prefix("internal/").unwrap_or(&name) {
            "sync.(*Mutex).lockSlow"
            | "sync.runtime_SemacquireRWMutexR"
            | "sync.runtime_SemacquireMutex" => Effect::Await,
            "runtime.deferreturn" => Effect::RunDeferred,
            name if name.starts_with("runtime.gcWriteBarrier") => Effect::WriteBarrier,
            name if name.starts_with("runtime.duff") => Effect::FillBlock,
            name if NEVER_RETURN.iter().any(|start| name.starts_with(start)) => Effect::NoReturn,
            name if name.starts_with("sync.") || name.starts_with("runtime.") => {
                method(name, Target::Argument(0))?
            }
            _ => self.wrapper(&callee)?,
        })
    }

    fn wrapper(&self, callee: &Function) -> Option<Effect> {
        let is_small = callee.code.end.0.wrapping_sub(callee.code.start.0) <= WRAPPER_BYTES;
        (is_small && self.depth < WRAPPER_DEPTH).then_some(())?;
        Body::at_depth(self.functions, self.memory, callee, self.depth + 1)?.summary()
    }

    fn inlined(&self, instruction: &Instruction) -> Option<Effect> {
        let calls = self
            .functions
            .frames(self.function, Address(instruction.address))?;
        let mut names = calls.iter().map(|call| {
            call.function
                .strip_prefix("internal/")
                .unwrap_or(&call.function)
        });
        match names.find(|name| name.starts_with("sync.("))? {
            name if name.starts_with("sync.(*Mutex)") => method(name, Target::Operand(0)),
            name @ ("sync.(*RWMutex).RLock" | "sync.(*RWMutex).RUnlock") => {
                method(name, Target::Operand(READER_COUNT))
            }
            _ => None,
        }
    }

    /// A closure's code is named directly if it captures something, and else through a constant word.
    fn closure(&self, instruction: &Instruction) -> Option<Effect> {
        let Location::Sum([Operand::Constant(0), _, Operand::Constant(address)]) =
            instruction.access?.location
        else {
            return None;
        };
        let starting_at = |address| {
            self.functions
                .at(address)
                .filter(|found| found.code.start == address)
        };
        let behind = || starting_at(Address(self.memory.word(Address(address)).ok()?));
        (self.depth == 0).then_some(())?;
        let closure = starting_at(Address(address)).or_else(behind)?;
        let summary = Body::at_depth(self.functions, self.memory, &closure, 1)?.summary()?;
        let outermost = self.functions.frames(&closure, closure.code.start)?.pop()?;
        let is_generated = outermost.is_wrapper && !outermost.function.ends_with("-fm");
        matches!(summary, Effect::Unlock { .. }).then_some(Effect::Closure {
            address,
            is_generated,
        })
    }
}

fn method(name: &str, target: Target) -> Option<Effect> {
    let method = (name.strip_prefix("sync.(*Mutex).")).or(name.strip_prefix("sync.(*RWMutex)."))?;
    match method {
        "Lock" | "RLock" => Some(Effect::Lock {
            target,
            is_shared: method == "RLock",
        }),
        "Unlock" | "RUnlock" => Some(Effect::Unlock { target }),
        _ => None,
    }
}
