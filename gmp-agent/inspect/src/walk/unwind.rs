//! Follows a stack from frame to frame, by the sizes in the function table.
//!
//! Frame pointers would need no table, but a goroutine in a system call keeps none before Go 1.23,
//! and they skip the caller of a function that was interrupted before it had set up its frame.

use super::g::G;
use crate::address::Address;
use crate::arch;
use crate::memory::{Memory, Span};
use crate::symbols::Step;
use crate::waits::stack::Kind;
use gmp_abi::GStatus;
use gmp_model::facts::StackState;

/// The frames that are followed. Go's own dump prints 100.
const MAX_FRAMES: usize = 512;

/// The most of a stack that is read at a time.
const WINDOW: u64 = 4096;

/// A frame before it is named.
#[derive(Clone, Copy)]
pub struct RawFrame {
    /// An address in its present instruction; or a wait site.
    pub pc: Address,
    pub sp: Address,
    /// Its arguments start here.
    pub callers_sp: Address,
    /// A signal stopped it, so it is not in a call.
    pub is_interrupted: bool,
    pub kind: Kind,
}

impl RawFrame {
    /// The place at which a goroutine without a stack waits.
    pub fn site(pc: Address) -> Self {
        Self {
            pc,
            sp: Address(0),
            callers_sp: Address(0),
            is_interrupted: false,
            kind: Kind::Other,
        }
    }
}

/// The part of a G's stack to read before unwinding it: for most, all that is in use.
pub fn first_span(g: &G) -> Span {
    window(g.stack_pointer, g.stack_top, WINDOW)
}

/// The stack from `start` up, or so much of it.
pub fn window(start: Address, top: Address, most: u64) -> Span {
    let len = top.0.saturating_sub(start.0).min(most) as usize;
    Span { start, len }
}

/// Appends `g`'s frames to `frames`. `first` holds its [`first_span`].
pub fn unwind(
    memory: &dyn Memory,
    g: &G,
    first: &[u8],
    mut step: impl FnMut(Address) -> Step,
    frames: &mut Vec<RawFrame>,
) -> StackState {
    if g.status == GStatus::Running {
        return StackState::Running;
    }
    let (mut start, mut bytes) = (g.stack_pointer, std::borrow::Cow::Borrowed(first));
    let (mut pc, mut sp, mut interrupted) = (g.position, g.stack_pointer, false);
    for _ in 0..MAX_FRAMES {
        let (size, at_entry, interrupts, kind) = match step(pc) {
            Step::Return {
                size,
                at_entry,
                interrupts,
                kind,
            } => (size, at_entry, interrupts, kind),
            Step::Outermost => return StackState::Complete,
            Step::Unknown => break,
        };
        let inside = Address(pc.0 - u64::from(!at_entry && !interrupted));
        let (slot, callers_sp) = arch::leave_frame(sp, size);
        frames.push(RawFrame {
            pc: inside,
            sp,
            callers_sp,
            is_interrupted: interrupted || interrupts || at_entry,
            kind,
        });
        if slot.0.wrapping_sub(start.0).saturating_add(8) > bytes.len() as u64 {
            let mut further = vec![0; window(slot, g.stack_top, WINDOW).len];
            if further.len() < 8 || memory.read(slot, &mut further).is_err() {
                break;
            }
            (start, bytes) = (slot, further.into());
        }
        let word = bytes[slot.0.wrapping_sub(start.0) as usize..].first_chunk();
        pc = Address(u64::from_le_bytes(
            *word.expect("the window holds the slot"),
        ));
        (sp, interrupted) = (callers_sp, interrupts);
    }
    StackState::Partial
}
