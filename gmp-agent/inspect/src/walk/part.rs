//! Reads one part of the Gs with their stacks, and tries again those that moved meanwhile.
//!
//! A running G has no stack to read, but it is checked like the rest. Were it accepted at once,
//! each attempt would be another chance to be counted as running.

use super::batch::Batch;
use super::g::{self, G};
use super::unwind::{self, RawStack};
use crate::address::Address;
use crate::symbols::{Pages, Symbols};
use crate::{AddressSpace, Error};
use gmp_abi::GStatus;
use gmp_model::facts::StackState;

/// How many Gs are read together in each attempt. Fewer take less time, in which to move.
const ATTEMPTS: [usize; 6] = [usize::MAX, 32, 4, 1, 1, 1];

/// The buffers for reading a part.
#[derive(Default)]
pub struct Part {
    gs: Batch,
    stacks: Batch,
    /// The program counters of all the stacks, one after another.
    counters: Vec<Address>,
}

/// A G that is to be tried again, as it was last seen.
type Unsettled = (Address, Option<G>);

impl Part {
    /// Calls `found` once for each live goroutine at `addresses` that is not the runtime's own.
    pub fn visit(
        &mut self,
        space: AddressSpace,
        pages: &Pages,
        symbols: &mut Symbols,
        mut addresses: Vec<Address>,
        mut found: impl FnMut(&G, RawStack),
    ) -> Result<(), Error> {
        let mut unsettled = Vec::new();
        for together in ATTEMPTS {
            unsettled.clear();
            for some in addresses.chunks(together) {
                unsettled.extend(self.attempt(space, pages, symbols, some, &mut found)?);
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
            found(&g, RawStack::without_frames(state));
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        space: AddressSpace,
        pages: &Pages,
        symbols: &mut Symbols,
        addresses: &[Address],
        found: &mut impl FnMut(&G, RawStack),
    ) -> Result<Vec<Unsettled>, Error> {
        let functions = space.functions(pages);
        let (mut still, mut unsettled) = (Vec::with_capacity(addresses.len()), Vec::new());
        for (&address, g) in addresses
            .iter()
            .zip(g::read(space, addresses, &mut self.gs)?)
        {
            match (g, functions) {
                (None, _) => unsettled.push((address, None)),
                (Some(g), _) if g.status == GStatus::Dead => {}
                (Some(g), None) => found(&g, RawStack::of_site(&g.position)),
                (Some(g), Some(functions)) if symbols.is_runtimes_own(functions, g.start) => {}
                (Some(g), _) => still.push(g),
            }
        }
        let Some(functions) = functions else {
            return Ok(unsettled);
        };

        let spans: Vec<_> = still.iter().map(unwind::first_span).collect();
        self.stacks.read(space.memory, &spans)?;
        self.counters.clear();
        let mut stacks = Vec::with_capacity(still.len());
        for (g, bytes) in still.iter().zip(self.stacks.spans()) {
            let start = self.counters.len();
            let step = |pc| symbols.step(functions, pc);
            let bytes = bytes.unwrap_or_default();
            let state = unwind::unwind(space.memory, g, bytes, step, &mut self.counters);
            stacks.push((start..self.counters.len(), state));
        }

        let addresses: Vec<_> = still.iter().map(|g| g.address).collect();
        let again = g::read(space, &addresses, &mut self.gs)?;
        for ((g, again), (range, state)) in still.iter().zip(again).zip(stacks) {
            if again == Some(*g) {
                let counters = &self.counters[range];
                found(g, RawStack { counters, state });
            } else {
                unsettled.push((g.address, Some(*g)));
            }
        }
        Ok(unsettled)
    }
}
