//! What each M does, where the runtime keeps no code for it.

use crate::address::Address;
use crate::layout::MStateFrom;
use crate::records::Record;
use crate::{AddressSpace, Error};
use gmp_abi::{GStatus, MState};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// Tells the states of the Ms in one reading.
pub struct MStates<'a> {
    space: AddressSpace<'a>,
    /// What the words that name the Ms' start functions hold. There are only a few.
    functions: HashMap<Address, u64>,
}

impl<'a> MStates<'a> {
    pub fn new(space: AddressSpace<'a>) -> Self {
        let functions = HashMap::new();
        Self { space, functions }
    }

    /// The state of `m`, which runs `g`.
    pub fn of(&mut self, m: Record, g: Option<Record>) -> Result<MState, Error> {
        let ms = &self.space.layout.ms;
        let (spinning, start, housekeepers) = match ms.state {
            MStateFrom::Flags {
                spinning,
                start,
                housekeepers,
            } => (spinning, start, housekeepers),
            MStateFrom::Code(code) => {
                let state = MState::from_code(m.get(code));
                return state.ok_or(Error::Inconsistent("an M has an unknown state"));
            }
        };
        Ok(match g.and_then(|g| self.status(g)) {
            _ if self.is_foreign(m, g) => MState::Other,
            _ if m.get(spinning) != 0 => MState::Spinning,
            Some(GStatus::Syscall) => MState::Syscall,
            _ if m.get(ms.p) != 0 => MState::Running,
            _ if g.is_some() || m.get(ms.locked_g) != 0 => MState::Other,
            _ => match self.function(m.pointer(start))? {
                Some(entry) if housekeepers.contains(&self.space.bias.remove(entry)) => {
                    MState::Other
                }
                // On its futex, in the network poller, or on its way to one of them.
                _ => MState::Idle,
            },
        })
    }

    /// Whether `m` is only kept for threads that the runtime did not start, and none is using it.
    /// Its goroutine is then dead, or seems to be in a call that never returns.
    pub fn is_foreign(&self, m: Record, g: Option<Record>) -> bool {
        let is_spare = m.get(self.space.layout.ms.p) == 0
            && g.is_some_and(|g| self.status(g) == Some(GStatus::Dead));
        is_spare || (self.space.layout.ms.foreign).is_some_and(|field| m.get(field) != 0)
    }

    fn status(&self, g: Record) -> Option<GStatus> {
        let gs = &self.space.layout.gs;
        let code = g.get(gs.status) & gs.status_mask;
        gs.statuses.get(code as usize).copied()
    }

    fn function(&mut self, word: Option<Address>) -> Result<Option<Address>, Error> {
        let entry = match word.map(|word| (word, self.functions.entry(word))) {
            None => 0,
            Some((_, Entry::Occupied(known))) => *known.get(),
            Some((word, Entry::Vacant(place))) => *place.insert(self.space.memory.word(word)?),
        };
        Ok(Address::from_pointer(entry))
    }
}
