//! The names in a Go stack, chosen and spelt as Go's own tracebacks have them.

use super::Owner;
use super::{Step, Texts};
use crate::address::Address;
use crate::symbols::pclntab::{Functions, SourceFrame};
use gmp_model::facts::{Frame, Origin};
use std::borrow::Cow;
use std::sync::Arc;

/// The runtime's functions that a signal handler makes the interrupted code call.
const INJECTED: [&str; 3] = [
    "runtime.asyncPreempt",
    "runtime.sigpanic",
    "runtime.debugCallV2",
];

/// The runtime's functions under which a goroutine runs the program's code from the start.
const PROGRAMS_OWN: [&str; 2] = ["runtime.main", "runtime.corostart"];

/// The frames that are kept of one stack.
const MAX_SHOWN: usize = 1024;

/// One call at some address.
pub struct Call {
    frame: Frame,
    is_wrapper: bool,
    /// It is one of the runtime's unexported functions, or assembly with no package.
    is_internal: bool,
    /// It raises a panic, so that a wrapper which called it is to blame.
    panics: bool,
}

pub fn step(functions: Functions, pc: Address) -> Step {
    let step = || {
        let function = functions.at(pc)?;
        let name = functions.name(&function)?;
        if name == "runtime.goexit" {
            return Some(Step::Outermost);
        }
        Some(Step::Return {
            size: functions.frame_size(&function, pc)?,
            at_entry: pc == function.code.start,
            kind: crate::waits::stack::Kind::of(&name),
            interrupts: INJECTED.contains(&name.as_str()),
        })
    };
    step().unwrap_or(Step::Unknown)
}

pub fn owner(functions: Functions, start: Address) -> Owner {
    match functions
        .at(start)
        .and_then(|f| functions.name(&f))
        .as_deref()
    {
        Some(name) if gmp_model::facts::FINALIZERS.contains(&name) => Owner::Finalizer,
        Some(name) if name.starts_with("runtime.") && !PROGRAMS_OWN.contains(&name) => {
            Owner::Runtime
        }
        _ => Owner::Program,
    }
}

/// The innermost call at `pc` that was not inlined from the packages that implement locks.
pub fn caller(functions: Functions, texts: &mut Texts, pc: Address) -> Option<Frame> {
    let calls = calls(functions, texts, pc)?;
    calls
        .iter()
        .map(|call| &call.frame)
        .find(|frame| !frame.is_plumbing())
        .cloned()
}

pub fn origin(functions: Functions, texts: &mut Texts, start: Address, creator: Address) -> Origin {
    let function = functions.at(start).and_then(|function| {
        let name = functions.name(&functions.wrapped(&function).unwrap_or(function))?;
        Some(texts.share(&spelt(&name)))
    });
    let calls = calls(functions, texts, Address(creator.0.wrapping_sub(1)));
    let call = calls.as_deref().and_then(<[Call]>::first);
    let call = call.filter(|call| !call.is_internal);
    Origin {
        function,
        created_by: call.map(|call| call.frame.clone()),
    }
}

/// The calls under way at `pc`, innermost first.
pub fn calls(functions: Functions, texts: &mut Texts, pc: Address) -> Option<Arc<[Call]>> {
    let call = |source: SourceFrame| Call {
        is_wrapper: source.is_wrapper,
        is_internal: is_internal(&source.function),
        panics: ["runtime.gopanic", "runtime.sigpanic", "runtime.panicwrap"]
            .contains(&source.function.as_str()),
        frame: Frame {
            function: texts.share(&spelt(&source.function)),
            file: texts.share(&source.file),
            line: source.line,
        },
    };
    let function = functions.at(pc)?;
    // A goroutine that has not begun is shown at the start of what its `go` statement calls.
    let frames = match functions
        .wrapped(&function)
        .filter(|_| pc == function.code.start)
    {
        Some(called) => functions.frames(&called, called.code.start)?,
        None => functions.frames(&function, pc)?,
    };
    Some(frames.into_iter().map(call).collect())
}

/// The frames that a traceback shows, and whether they are all there.
pub fn shown(stack: impl Iterator<Item = Option<Arc<[Call]>>>) -> (Vec<Frame>, bool) {
    let (mut frames, mut callee_panics) = (Vec::new(), false);
    for calls in stack {
        let Some(calls) = calls.filter(|_| frames.len() < MAX_SHOWN) else {
            return (frames, false);
        };
        for call in calls.iter() {
            if !call.is_internal && (!call.is_wrapper || callee_panics) {
                frames.push(call.frame.clone());
            }
            callee_panics = call.panics;
        }
    }
    (frames, true)
}

fn is_internal(name: &str) -> bool {
    let Some(name) = name.strip_prefix("runtime.") else {
        return !name.contains('.');
    };
    let is_exported = |part: &str| {
        part.trim_start_matches("(*")
            .starts_with(char::is_uppercase)
    };
    name != "gopanic" && !name.split('.').all(is_exported)
}

/// Leaves out the type arguments of a generic function, which can run to kilobytes.
fn spelt(name: &str) -> Cow<'_, str> {
    if name == "runtime.gopanic" {
        return "panic".into();
    }
    let Some((before, rest)) = name.split_once('[') else {
        return name.into();
    };
    let after = rest.rsplit_once(']').map_or("", |(_, after)| after);
    format!("{before}[...]{after}").into()
}
