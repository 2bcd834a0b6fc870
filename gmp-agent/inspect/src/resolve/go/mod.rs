//! Finds the scheduler in a Go executable, with no symbols and no table of offsets.
//!
//! Three things survive `strip`, because the runtime needs them. The function table names the
//! code. The descriptors of `g`, `m` and `p`, which the allocator is given, name their fields.
//! The code of a few of the runtime's functions says where its globals are. A fact is taken only
//! when exactly one candidate fits.

mod globals;
mod image;
mod module;
mod program;
mod records;
mod symbolic;
mod totals;
mod types;
mod version;
mod walk;

use crate::layout::Layout;
use gmp_model::facts::{Gap, Missing, Runtime};
use image::Image;
use program::Program;
use records::Structs;

/// Why an executable cannot be observed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Its code is compressed, whatever language it was written in.
    #[error("it is packed with UPX, which hides its code; unpack it with `upx -d`")]
    Packed,
    /// It was built with this version.
    #[error("it was built with {0}, and the oldest supported is go1.{oldest}", oldest = version::OLDEST)]
    TooOld(String),
    /// It is for another processor.
    #[error("it is a Go program, but not for {}", crate::arch::NAME)]
    Architecture,
    /// The file contradicts itself.
    #[error("it is a damaged Go program: {0}")]
    Damaged(&'static str),
    /// Something that every report needs was not found.
    #[error("its Go runtime is not understood: {0}")]
    NotUnderstood(#[from] NotFound),
}

/// A fact that the executable does not show, or shows in more than one way.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} was not found")]
pub struct NotFound(String);

impl NotFound {
    fn new(what: impl Into<String>) -> Self {
        Self(what.into())
    }
}

/// Whether `file` is a Go program, supported or not.
pub fn is_go(file: &[u8]) -> bool {
    !matches!(Image::of_go_program(file), Ok(None) | Err(Error::Packed))
}

/// The layout of the Go program in `file`, or `None` if it is no Go program.
pub fn resolve(file: &[u8]) -> Result<Option<Layout>, Error> {
    let Some(image) = Image::of_go_program(file)? else {
        return Ok(None);
    };
    let version = version::supported(&image)?;
    let program = Program::new(&image)?;
    let structs = Structs::find(&program)?;
    let mut gaps = Gaps::default();
    let walk = walk::layout(&program, &structs, &version, &mut gaps);
    Ok(Some(Layout {
        runtime: Runtime::Go,
        version,
        schedulers: records::scheduler(&program)?,
        ps: records::ps(&program, &structs, &mut gaps)?,
        ms: records::ms(&program, &structs, &mut gaps)?,
        gs: records::gs(&structs)?,
        walk: gaps.note(Missing::GoroutineList, walk),
        totals: totals::all(&program, &structs, &mut gaps),
        counts_every_stop: totals::counts_every_stop(&program),
        latency: gaps.note(Missing::Latency, totals::latency(&program)),
        probes: Vec::new(),
        gaps: gaps.0,
    }))
}

/// The facts that the rest can do without, and that were not found.
#[derive(Default)]
struct Gaps(Vec<Gap>);

impl Gaps {
    fn note<T>(&mut self, what: Missing, found: Result<T, NotFound>) -> Option<T> {
        found.map_err(|why| self.0.push(what.because(why))).ok()
    }
}

/// The one value that `candidates` holds, however often.
fn only<T: PartialEq>(what: &str, candidates: impl IntoIterator<Item = T>) -> Result<T, NotFound> {
    let mut candidates = candidates.into_iter();
    let first = candidates.next();
    first
        .filter(|first| candidates.all(|other| other == *first))
        .ok_or_else(|| NotFound::new(what))
}
