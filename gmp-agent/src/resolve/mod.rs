//! From an executable to its [`Layout`], once however many processes run it.

mod gmp;
pub mod go;
mod mapped;
mod usdt;

pub use mapped::{FileId, MappedFile};

use crate::ids::LinkAddress;
use crate::layout::{Layout, Runtime};
use crate::shortage::Shortage;
use object::LittleEndian as LE;
use object::elf::{FileHeader64, PF_X, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

/// Past this many, the results that no process uses are forgotten.
const REMEMBERED: usize = 2048;

/// An executable that holds a scheduler.
#[derive(Debug)]
pub struct Executable {
    /// Where the scheduler lies.
    pub layout: Layout,
    /// The lowest address of its code, which the kernel reports for each process that runs it.
    pub code_start: LinkAddress,
}

/// Why an executable's scheduler cannot be found.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be read.
    #[error("its executable cannot be read: {0}")]
    Unreadable(String),
    /// The agent lacks the means to read it now.
    #[error(transparent)]
    Shortage(Shortage),
    /// It is a program on gmp-runtime.
    #[error(transparent)]
    Gmp(#[from] gmp::Error),
    /// It is a Go program, or may be.
    #[error(transparent)]
    Go(#[from] go::Error),
}

fn unreadable(error: std::io::Error) -> Error {
    Shortage::of(&error).map_or_else(|| Error::Unreadable(error.to_string()), Error::Shortage)
}

/// `None` for a program that has neither runtime.
pub type Resolution = Result<Option<Arc<Executable>>, Error>;

/// Resolves executables, and remembers the results.
#[derive(Default)]
pub struct Resolver {
    known: Mutex<HashMap<FileId, Resolution>>,
}

impl Resolver {
    /// What `file` holds. Only what its bytes say is remembered, and no failure to read them.
    pub fn resolve(&self, file: &File) -> Resolution {
        let id = FileId::from(&file.metadata().map_err(unreadable)?);
        if let Some(known) = self.known.lock().get(&id) {
            return known.clone();
        }
        let resolution = mapped::read(file, resolve).map_err(unreadable)?;
        if FileId::from(&file.metadata().map_err(unreadable)?) != id {
            return Err(Error::Unreadable("it changed while it was read".into()));
        }
        let mut known = self.known.lock();
        if known.len() >= REMEMBERED {
            known.retain(|_, found| matches!(found, Ok(Some(exe)) if Arc::strong_count(exe) > 1));
        }
        known.insert(id, resolution.clone());
        resolution
    }
}

/// The runtime in `file`, supported or not. This reads little more than the file's headers.
pub fn runtime(file: &File) -> Result<Option<Runtime>, Error> {
    let runtime = |file: &[u8]| match gmp::resolve(file) {
        Ok(None) => go::is_go(file).then_some(Runtime::Go),
        _ => Some(Runtime::Gmp),
    };
    mapped::read(file, runtime).map_err(unreadable)
}

/// What the executable with these bytes holds.
pub fn resolve(file: &[u8]) -> Resolution {
    let layout = match gmp::resolve(file)? {
        None => go::resolve(file)?,
        found => found,
    };
    let executable = |(layout, code_start)| Arc::new(Executable { layout, code_start });
    Ok(layout.zip(code_start(file)).map(executable))
}

fn code_start(file: &[u8]) -> Option<LinkAddress> {
    let header = FileHeader64::<LE>::parse(file).ok()?;
    let segments = header.program_headers(LE, file).ok()?.iter();
    let code = segments.filter(|s| s.p_type(LE) == PT_LOAD && s.p_flags(LE) & PF_X != 0);
    code.map(|segment| LinkAddress(segment.p_vaddr(LE))).min()
}
