//! Reads one part of the Gs with their stacks, and tries again those that moved meanwhile.
//!
//! A running G has no stack to read, but it is checked like the rest. Were it accepted at once,
//! each attempt would be another chance to be counted as running.

use super::batch::Batch;
use super::g::{self, G};
use super::unwind::{self, RawFrame};
use crate::address::Address;
use crate::symbols::{Owner, Pages, Symbols};
use crate::waits::Earlier;
use crate::waits::records::Users;
use crate::waits::stack::{Kind, Reader, Seen};
use crate::{AddressSpace, Error};
use gmp_abi::GStatus;
use gmp_model::facts::StackState;

/// How many Gs are read together in each attempt. Fewer take less time, in which to move.
const ATTEMPTS: [usize; 6] = [usize::MAX, 32, 4, 1, 1, 1];

/// The most of a stack that is searched for pointers.
const MAX_SEARCHED: u64 = 1 << 16;

/// The buffers for reading a part.
#[derive(Default)]
pub struct Part {
    gs: Batch,
    stacks: Batch,
    /// The frames of all the stacks, one after another.
    frames: Vec<RawFrame>,
}

/// What a part is read through.
pub struct Context<'a> {
    pub space: AddressSpace<'a>,
    pub pages: &'a Pages<'a>,
    pub symbols: &'a mut Symbols,
    pub earlier: &'a Earlier,
}

/// A G that is to be tried again, as it was last seen.
type Unsettled = (Address, Option<G>);

impl Part {
    /// Calls `found` once for each live goroutine at `addresses` that is not the runtime's own.
    pub fn visit(
        &mut self,
        mut context: Context,
        mut addresses: Vec<Address>,
        mut found: impl FnMut(&G, &[RawFrame], StackState, Seen),
    ) -> Result<(), Error> {
        let mut unsettled = Vec::new();
        for together in ATTEMPTS {
            unsettled.clear();
            for some in addresses.chunks(together) {
                unsettled.extend(self.attempt(&mut context, some, &mut found)?);
            }
            addresses = unsettled.iter().map(|(address, _)| *address).collect();
        }
        for (_, g) in unsettled {
            let g = g.ok_or(Error::Goroutines(
                "one cannot be read, or has no known status",
            ))?;
            let state = match g.status {
                GStatus::Running => StackState::Running,
                _ => StackState::Moved,
            };
            found(&g, &[], state, Seen::default());
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        context: &mut Context,
        addresses: &[Address],
        found: &mut impl FnMut(&G, &[RawFrame], StackState, Seen),
    ) -> Result<Vec<Unsettled>, Error> {
        let Context {
            space,
            pages,
            earlier,
            ref mut symbols,
        } = *context;
        let functions = space.functions(pages);
        let (mut still, mut unsettled) = (Vec::with_capacity(addresses.len()), Vec::new());
        let users = Users::read(space.memory, earlier)?;
        let gs = g::read(space, addresses, &mut self.gs)?;
        let users = users.confirmed(&Users::read(space.memory, earlier)?);
        for (&address, g) in addresses.iter().zip(gs) {
            match (
                g,
                functions
                    .zip(g)
                    .map(|(functions, g)| symbols.owner(functions, g.start)),
            ) {
                (None, _) => unsettled.push((address, None)),
                (Some(g), owner) if g.status == GStatus::Dead || owner == Some(Owner::Runtime) => {}
                (Some(g), Some(owner)) => still.push((g, owner)),
                (Some(g), None) => {
                    let site = RawFrame::site(g.position);
                    found(&g, &[site], StackState::Complete, users.look(&g));
                }
            }
        }
        let Some(functions) = functions else {
            return Ok(unsettled);
        };

        let span = |(g, _): &(G, _)| match earlier.has_interests() {
            true => unwind::window(g.stack_pointer, g.stack_top, MAX_SEARCHED),
            false => unwind::first_span(g),
        };
        self.stacks
            .read(space.memory, &Vec::from_iter(still.iter().map(span)))?;
        self.frames.clear();
        let mut stacks = Vec::with_capacity(still.len());
        for ((g, _), bytes) in still.iter().zip(self.stacks.spans()) {
            let (start, bytes) = (self.frames.len(), bytes.unwrap_or_default());
            let state = unwind::unwind(
                space.memory,
                g,
                bytes,
                |pc| symbols.step(functions, pc),
                &mut self.frames,
            );
            let frames = &self.frames[start..];
            let bytes = if frames.is_empty() { &[] } else { bytes };
            let seen = earlier.look(Reader {
                memory: space.memory,
                constants: pages,
                functions,
                symbols,
                frames,
                bytes,
            });
            stacks.push((start..self.frames.len(), state, seen));
        }

        let addresses: Vec<_> = still.iter().map(|(g, _)| g.address).collect();
        let again = g::read(space, &addresses, &mut self.gs)?;
        for (((g, owner), again), (range, state, seen)) in still.iter().zip(again).zip(stacks) {
            let frames = &self.frames[range];
            if *owner == Owner::Finalizer
                && (again != Some(*g) || frames.iter().all(|frame| frame.kind == Kind::Runtime))
            {
                continue;
            }
            match again == Some(*g) {
                true => found(g, frames, state, seen),
                false => unsettled.push((g.address, Some(*g))),
            }
        }
        Ok(unsettled)
    }
}
