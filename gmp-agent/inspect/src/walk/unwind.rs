//! Follows a stack from frame to frame, by the sizes in the function table.
//!
//! Frame pointers would need no table, but a goroutine in a system call keeps none before Go 1.23,
//! and they skip the caller of a function that was interrupted before it had set up its frame.

use super::g::G;
use crate::address::Address;
use crate::arch;
use crate::memory::{Memory, Span};
use crate::symbols::Step;
use gmp_abi::GStatus;
use gmp_model::facts::StackState;

/// The frames that are followed. Go's own dump prints 100.
const MAX_FRAMES: usize = 512;

/// The most of a stack that is read at a time.
const WINDOW: u64 = 4096;

/// A goroutine's place in the code, before it is named.
#[derive(Clone, Copy)]
pub struct RawStack<'a> {
    /// An address in each frame's present instruction, innermost first; or the one wait site.
    pub counters: &'a [Address],
    pub state: StackState,
}

impl<'a> RawStack<'a> {
    pub fn without_frames(state: StackState) -> Self {
        Self {
            counters: &[],
            state,
        }
    }

    pub fn of_site(site: &'a Address) -> Self {
        Self {
            counters: std::slice::from_ref(site),
            state: StackState::Complete,
        }
    }
}

/// The part of a G's stack to read before unwinding it: for most, all that is in use.
pub fn first_span(g: &G) -> Span {
    window(g.stack_pointer, g.stack_top)
}

fn window(start: Address, top: Address) -> Span {
    let len = top.0.saturating_sub(start.0).min(WINDOW) as usize;
    Span { start, len }
}

/// Appends the counters of `g`'s frames to `counters`. `first` holds its [`first_span`].
pub fn unwind(
    memory: &dyn Memory,
    g: &G,
    first: &[u8],
    mut step: impl FnMut(Address) -> Step,
    counters: &mut Vec<Address>,
) -> StackState {
    if g.status == GStatus::Running {
        return StackState::Running;
    }
    let (mut start, mut bytes) = (g.stack_pointer, std::borrow::Cow::Borrowed(first));
    let (mut pc, mut sp, mut interrupted) = (g.position, g.stack_pointer, false);
    for _ in 0..MAX_FRAMES {
        let (size, at_entry, interrupts) = match step(pc) {
            Step::Return {
                size,
                at_entry,
                interrupts,
            } => (size, at_entry, interrupts),
            Step::Outermost => return StackState::Complete,
            Step::Unknown => break,
        };
        counters.push(Address(pc.0 - u64::from(!at_entry && !interrupted)));
        let (slot, callers_sp) = arch::leave_frame(sp, size);
        if slot.0.wrapping_sub(start.0).saturating_add(8) > bytes.len() as u64 {
            let mut further = vec![0; window(slot, g.stack_top).len];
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
