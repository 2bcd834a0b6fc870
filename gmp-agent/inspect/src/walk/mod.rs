//! Lists the goroutines of a running process, grouped by where they are in the code.
//!
//! The process is never stopped. Its Gs are taken a part at a time: a part's Gs are read, then their
//! stacks, then the Gs again, and a G that changed in between is tried again. So each stack is one
//! that its goroutine really had, while different goroutines are seen at different moments.
//!
//! [`Walk`] walks everything, at once or in steps, and [`running`] names the
//! few on Ms. The runtime's own goroutines are left out, as `runtime.NumGoroutine` leaves them out.

pub(crate) mod batch;
pub(crate) mod g;
mod grouping;
mod list;
mod part;
pub(crate) mod unwind;

use crate::address::Address;
use crate::layout::{CodeFrom, WalkLayout};
use crate::symbols::pclntab::Functions;
use crate::symbols::{Owner, Pages, Symbols};
use crate::waits::{Earlier, Graph, Source};
use crate::{AddressSpace, Error};
use gmp_abi::GStatus;
use gmp_model::facts::{Dump, Running};
use gmp_model::ids::Time;
use grouping::Grouping;
use list::Cursor;
use part::{Context, Part};

/// The words of distinct stacks that a single dump keeps, and that a repeated one does.
const ROOM_ONCE: usize = 1 << 20;
const ROOM_REPEATED: usize = 1 << 15;

impl<'a> AddressSpace<'a> {
    fn walk(&self) -> Result<&'a WalkLayout, Error> {
        self.layout.walk.as_ref().ok_or(Error::Unsupported)
    }

    /// Its constant memory, with enough reads to name `room` addresses.
    fn pages(&self, room: usize) -> Pages<'a> {
        Pages::new(self.memory, room * 256)
    }

    /// Its function table, if its goroutines have stacks that one describes.
    pub(crate) fn functions(&self, pages: &'a Pages) -> Option<Functions<'a>> {
        match &self.layout.walk.as_ref()?.code {
            CodeFrom::Stack(stack) => Some(Functions::new(&stack.functions, pages, self.bias)),
            CodeFrom::Sites(_) => None,
        }
    }
}

/// The goroutines that Ms run, and where each began.
pub fn running(space: AddressSpace) -> Result<Vec<Running>, Error> {
    let (walk, pages) = (space.walk()?, space.pages(ROOM_REPEATED));
    let mut symbols = Symbols::default();
    let addresses = list::gs_of_ms(space, space.layout.ms.g)?;
    let gs = g::read(space, &addresses, &mut batch::Batch::default())?;
    let mut running = Vec::new();
    for g in gs.into_iter().flatten() {
        let functions = space.functions(&pages);
        if matches!(g.status, GStatus::Running | GStatus::Syscall)
            && functions.is_none_or(|functions| symbols.owner(functions, g.start) == Owner::Program)
        {
            running.push(Running {
                id: g.id,
                status: g.status,
                origin: symbols.origin(walk, &pages, space.bias, g.start, g.creator),
            });
        }
    }
    pages.check()?;
    Ok(running)
}

/// The function that a G's start field stands for.
pub fn function(space: AddressSpace, start: u64) -> Result<Option<std::sync::Arc<str>>, Error> {
    let (walk, pages) = (space.walk()?, space.pages(ROOM_REPEATED));
    let origin = Symbols::default().origin(walk, &pages, space.bias, start, 0);
    Ok(origin.function)
}

/// Walks one process over and over, in steps. It remembers the code that it has named, so it must
/// always be given the same process.
pub struct Walk {
    room: usize,
    symbols: Symbols,
    earlier: Earlier,
    under_way: Option<UnderWay>,
}

struct UnderWay {
    started: Time,
    cursor: Cursor,
    locked: Vec<Address>,
    grouping: Grouping,
    graph: Graph,
}

impl Default for Walk {
    fn default() -> Self {
        Self::with_room(ROOM_REPEATED)
    }
}

impl Walk {
    fn with_room(room: usize) -> Self {
        Self {
            room,
            symbols: Symbols::default(),
            earlier: Earlier::default(),
            under_way: None,
        }
    }

    /// One for dumps on demand, which has more room and reads more.
    pub fn thorough() -> Self {
        Self::with_room(ROOM_ONCE)
    }

    /// Every goroutine of the process, now.
    pub fn dump(&mut self, space: AddressSpace) -> Result<Dump, Error> {
        let (pages, mut part) = (space.pages(self.room), Part::default());
        loop {
            let outcome = self.step(space, &pages, &mut part);
            if let Some(dump) = outcome.inspect_err(|_| self.symbols = Symbols::default())? {
                return Ok(dump);
            }
        }
    }

    /// Whether the last dump lacks edges that another would find, even if nothing has changed.
    pub fn is_unsettled(&self) -> bool {
        self.earlier.is_unsettled
    }

    /// Reads the next thousand Gs or so, which takes about a millisecond, and gives the dump if
    /// they were the last. After a dump or an error, the next call starts afresh.
    pub fn advance(&mut self, space: AddressSpace) -> Result<Option<Dump>, Error> {
        let outcome = self.step(space, &space.pages(self.room), &mut Part::default());
        outcome.inspect_err(|_| self.symbols = Symbols::default())
    }

    fn step(
        &mut self,
        space: AddressSpace,
        pages: &Pages,
        part: &mut Part,
    ) -> Result<Option<Dump>, Error> {
        let mut walk = match self.under_way.take() {
            Some(walk) => walk,
            None => UnderWay {
                started: space.now,
                cursor: Cursor::start(space)?,
                locked: list::gs_of_ms(space, space.layout.ms.locked_g)?,
                grouping: Grouping::new(self.room),
                graph: Graph::new(space.now, self.room / 16),
            },
        };
        let gs = walk.cursor.next_part(space)?;
        let now = space.clock();
        let earlier = &self.earlier;
        let context = Context {
            space,
            pages,
            symbols: &mut self.symbols,
            earlier,
        };
        part.visit(context, gs, |g, frames, state, seen| {
            let is_locked = walk.locked.binary_search(&g.address).is_ok();
            let kind = walk.grouping.add(g, is_locked, frames, state, now);
            walk.graph.add(space, earlier, kind, g, state, seen);
        })?;
        walk.graph.read_channels(space)?;
        pages.check()?;
        if !walk.cursor.is_done() {
            self.under_way = Some(walk);
            return Ok(None);
        }
        let (mut groups, kinds) = walk.grouping.groups(space, pages, &mut self.symbols)?;
        let (symbols, is_thorough) = (&mut self.symbols, self.room == ROOM_ONCE);
        let source = Source {
            space,
            pages,
            symbols,
            is_thorough,
        };
        self.earlier = walk.graph.finish(earlier, &mut groups, &kinds, source);
        pages.check()?;
        self.symbols.forget_beyond(self.room / 8);
        Ok(Some(Dump {
            groups: groups.into(),
            started: walk.started,
        }))
    }
}
