//! What an instruction means for locks: by the function that it calls, or that it was inlined from.

use super::Body;
use crate::address::Address;
use crate::arch::{Flow, Instruction, Location, Operand, Operation};
use crate::memory::Memory;
use crate::symbols::pclntab::{Function, Functions};

/// From the start of a `sync.RWMutex` to its count of readers.
const READER_COUNT: u64 = 16;

/// Functions of up to so many bytes may be wrappers of a lock, and so many calls deep.
pub const WRAPPER_BYTES: u64 = 384;
const WRAPPER_DEPTH: u32 = 2;

/// A lock's fast path branches on its atomic within so many instructions.
const TEST_WITHIN: usize = 8;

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
        /// Otherwise it is a wrapper that calls more, which may undo it.
        is_certain: bool,
    },
    Unlock {
        target: Target,
    },
    /// The call waits for the lock that the inlined code has just tried.
    Await,
    /// It takes the address of a closure that unlocks, and which the compiler may have made for a `defer`.
    Closure(Closure),
    /// The call runs the deferred calls.
    RunDeferred,
    NoReturn,
    /// The call starts a goroutine.
    Go,
    /// The call keeps the registers.
    WriteBarrier,
    /// The call keeps most registers, and writes a block that may be in the frame.
    FillBlock,
}

/// A closure that unlocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Closure {
    /// The address that the instruction takes: that of its code, or of a word which holds that.
    pub address: u64,
    pub code: u64,
    pub is_generated: bool,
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
    /// The largest callee that is looked into.
    pub reach: u64,
}

impl Reader<'_> {
    /// That of the first of `code`.
    pub fn effect(&self, code: &[Instruction]) -> Effect {
        let instruction = &code[0];
        let found = match (&instruction.flow, instruction.operation) {
            (&Flow::Call(target), _) => self.call(Address(target)),
            _ if is_atomic(instruction) => self.atomic(code),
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
            name if name == "runtime.newproc" || name.ends_with("Group).Go") => Effect::Go,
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
        let is_small = callee.code.end.0.wrapping_sub(callee.code.start.0) <= self.reach;
        (is_small && self.depth < WRAPPER_DEPTH).then_some(())?;
        Body::at_depth(
            self.functions,
            self.memory,
            callee,
            self.depth + 1,
            WRAPPER_BYTES,
        )?
        .summary()
    }

    /// Before Go 1.24 the table often gives an inlined atomic to the caller, and only the test of its
    /// result to the function that it came from.
    fn atomic(&self, code: &[Instruction]) -> Option<Effect> {
        let ends = |it: &Instruction| is_atomic(it) || !matches!(it.flow, Flow::Next);
        let end = code
            .iter()
            .skip(1)
            .take(TEST_WITHIN)
            .position(ends)
            .map(|at| at + 1);
        let branch = end.filter(|&at| matches!(code[at].flow, Flow::Branch(_)));
        code[..=branch.unwrap_or(0)]
            .iter()
            .find_map(|it| self.inlined(it))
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
        (self.depth <= WRAPPER_DEPTH).then_some(())?;
        let closure = starting_at(Address(address)).or_else(behind)?;
        let summary = Body::at_depth(
            self.functions,
            self.memory,
            &closure,
            self.depth + 1,
            WRAPPER_BYTES,
        )?
        .summary()?;
        let outermost = self.functions.frames(&closure, closure.code.start)?.pop()?;
        let is_generated = outermost.is_wrapper && !outermost.function.ends_with("-fm");
        matches!(summary, Effect::Unlock { .. }).then_some(Effect::Closure(Closure {
            address,
            code: closure.code.start.0,
            is_generated,
        }))
    }
}

fn is_atomic(instruction: &Instruction) -> bool {
    matches!(
        instruction.operation,
        Operation::AtomicAdd | Operation::CompareAndSwap
    )
}

fn method(name: &str, target: Target) -> Option<Effect> {
    let method = (name.strip_prefix("sync.(*Mutex).")).or(name.strip_prefix("sync.(*RWMutex)."))?;
    match method {
        "Lock" | "RLock" => Some(Effect::Lock {
            target,
            is_shared: method == "RLock",
            is_certain: true,
        }),
        "Unlock" | "RUnlock" => Some(Effect::Unlock { target }),
        _ => None,
    }
}
