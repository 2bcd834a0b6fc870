//! From an executable's bytes to its [`Layout`]. Each runtime has a resolver of its own.

mod gmp;
pub mod go;
mod usdt;

use crate::address::LinkAddress;
use crate::layout::Layout;
use gmp_model::facts::Runtime;
use object::LittleEndian as LE;
use object::elf::{FileHeader64, PF_X, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};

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
    /// It is a program on gmp-runtime.
    #[error(transparent)]
    Gmp(#[from] gmp::Error),
    /// It is a Go program, or may be.
    #[error(transparent)]
    Go(#[from] go::Error),
}

/// The runtime in `file`, supported or not. This reads little more than the file's headers.
pub fn runtime(file: &[u8]) -> Option<Runtime> {
    match gmp::resolve(file) {
        Ok(None) => go::is_go(file).then_some(Runtime::Go),
        _ => Some(Runtime::Gmp),
    }
}

/// What the executable with these bytes holds, or `None` if it has no scheduler.
pub fn resolve(file: &[u8]) -> Result<Option<Executable>, Error> {
    let layout = match gmp::resolve(file)? {
        None => go::resolve(file)?,
        found => found,
    };
    let executable = |(layout, code_start)| Executable { layout, code_start };
    Ok(layout.zip(code_start(file)).map(executable))
}

fn code_start(file: &[u8]) -> Option<LinkAddress> {
    let header = FileHeader64::<LE>::parse(file).ok()?;
    let segments = header.program_headers(LE, file).ok()?.iter();
    let code = segments.filter(|s| s.p_type(LE) == PT_LOAD && s.p_flags(LE) & PF_X != 0);
    code.map(|segment| LinkAddress(segment.p_vaddr(LE))).min()
}
