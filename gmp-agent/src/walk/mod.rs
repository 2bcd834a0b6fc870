//! Lists the goroutines of a running process, grouped by where they are in the code.
//!
//! The process is never stopped. Its Gs are taken a part at a time: a part's Gs are read, then their
//! stacks, then the Gs again, and a G that changed in between is tried again. So each stack is one
//! that its goroutine really had, while different goroutines are seen at different moments.
//!
//! [`census`] walks everything now, [`Walk`] does the same in steps, and [`running`] names the
//! few on Ms. The runtime's own goroutines are left out, as `runtime.NumGoroutine` leaves them out.

mod batch;
mod census;
mod g;
mod list;
mod names;
mod pages;
mod part;
pub mod pprof;
mod tally;
mod unwind;

pub use census::{Census, Frame, Group, Origin, Running, StackState};

use crate::ids::{Address, Bias};
use crate::layout::{CodeFrom, Layout, WalkLayout};
use crate::memory::{Memory, ReadError};
use crate::pclntab::Functions;
use gmp_abi::GStatus;
use list::Cursor;
use names::Names;
use pages::Pages;
use part::Part;
use std::time::Instant;
use tally::Tally;

/// The words of distinct stacks that a single census keeps, and that a repeated one does.
const ROOM_ONCE: usize = 1 << 20;
const ROOM_REPEATED: usize = 1 << 15;

/// Why a walk failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The layout has no [`Layout::walk`]; its gaps say why.
    #[error("its executable does not show where the goroutines are")]
    Unsupported,
    /// What should be the goroutines is something else.
    #[error("its goroutines make no sense: {0}")]
    Garbage(&'static str),
    /// The process could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
}

/// The process to walk. The caller checks afterwards that it is still the one that it meant.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// Its memory.
    pub memory: &'a dyn Memory,
    /// Its executable's layout.
    pub layout: &'a Layout,
    /// Where that executable was loaded.
    pub bias: Bias,
    /// What its time namespace adds to `CLOCK_MONOTONIC`, in nanoseconds, with wrapping.
    pub clock_offset: u64,
}

impl<'a> View<'a> {
    fn walk(&self) -> Result<&'a WalkLayout, Error> {
        self.layout.walk.as_ref().ok_or(Error::Unsupported)
    }

    /// Its constant memory, with enough reads to name `room` addresses.
    fn pages(&self, room: usize) -> Pages<'a> {
        Pages::new(self.memory, room * 256)
    }

    /// Its function table, if its goroutines have stacks that one describes.
    fn functions(&self, pages: &'a Pages) -> Option<Functions<'a>> {
        match &self.layout.walk.as_ref()?.code {
            CodeFrom::Stack(stack) => Some(Functions::new(&stack.functions, pages, self.bias)),
            CodeFrom::Sites(_) => None,
        }
    }

    /// The process's `CLOCK_MONOTONIC`.
    fn now(&self) -> u64 {
        crate::clock::monotonic().wrapping_add(self.clock_offset)
    }
}

/// Every goroutine of the process, now.
pub fn census(view: View) -> Result<Census, Error> {
    let (mut walk, pages) = (Walk::with_room(ROOM_ONCE), view.pages(ROOM_ONCE));
    let mut part = Part::default();
    loop {
        if let Some(census) = walk.step(view, &pages, &mut part)? {
            return Ok(census);
        }
    }
}

/// The goroutines that Ms run, and where each began.
pub fn running(view: View) -> Result<Vec<Running>, Error> {
    let (walk, pages) = (view.walk()?, view.pages(ROOM_REPEATED));
    let mut names = Names::default();
    let addresses = list::gs_of_ms(view, view.layout.ms.g)?;
    let gs = g::read(view, &addresses, &mut batch::Batch::default())?;
    let mut running = Vec::new();
    for g in gs.into_iter().flatten() {
        let functions = view.functions(&pages);
        if matches!(g.status, GStatus::Running | GStatus::Syscall)
            && !functions.is_some_and(|functions| names.is_runtimes_own(functions, g.start))
        {
            running.push(Running {
                id: g.id,
                status: g.status,
                origin: names.origin(walk, &pages, view.bias, g.start, g.creator),
            });
        }
    }
    pages.check()?;
    Ok(running)
}

/// The function that a G's start field stands for.
pub fn function(view: View, start: u64) -> Result<Option<std::sync::Arc<str>>, Error> {
    let (walk, pages) = (view.walk()?, view.pages(ROOM_REPEATED));
    let origin = Names::default().origin(walk, &pages, view.bias, start, 0);
    Ok(origin.function)
}

/// Walks one process over and over, in steps. It remembers the code that it has named, so it must
/// always be given the same process.
pub struct Walk {
    room: usize,
    names: Names,
    under_way: Option<UnderWay>,
}

struct UnderWay {
    started: Instant,
    cursor: Cursor,
    locked: Vec<Address>,
    tally: Tally,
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
            names: Names::default(),
            under_way: None,
        }
    }

    /// Reads the next thousand Gs or so, which takes about a millisecond, and gives the census if
    /// they were the last. After a census or an error, the next call starts afresh.
    pub fn advance(&mut self, view: View) -> Result<Option<Census>, Error> {
        let outcome = self.step(view, &view.pages(self.room), &mut Part::default());
        outcome.inspect_err(|_| self.names = Names::default())
    }

    fn step(
        &mut self,
        view: View,
        pages: &Pages,
        part: &mut Part,
    ) -> Result<Option<Census>, Error> {
        let mut walk = match self.under_way.take() {
            Some(walk) => walk,
            None => UnderWay {
                started: Instant::now(),
                cursor: Cursor::start(view)?,
                locked: list::gs_of_ms(view, view.layout.ms.locked_g)?,
                tally: Tally::new(self.room),
            },
        };
        let gs = walk.cursor.next_part(view)?;
        let now = view.now();
        part.visit(view, pages, &mut self.names, gs, |g, stack| {
            let is_locked = walk.locked.binary_search(&g.address).is_ok();
            walk.tally.add(g, is_locked, stack, now);
        })?;
        pages.check()?;
        if !walk.cursor.is_done() {
            self.under_way = Some(walk);
            return Ok(None);
        }
        let groups = walk.tally.groups(view, pages, &mut self.names)?;
        pages.check()?;
        self.names.forget_beyond(self.room / 8);
        Ok(Some(Census {
            groups: groups.into(),
            started: walk.started,
        }))
    }
}
