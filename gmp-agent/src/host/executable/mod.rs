//! Resolves executables, each once however many processes run it.

mod mapped;

pub use mapped::{FileId, MappedFile};

use super::Refusal;
use super::shortage::Shortage;
use gmp_inspect::resolve::{self, Executable};
use gmp_model::facts::Runtime;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

/// Past this many, the results that no process uses are forgotten.
const REMEMBERED: usize = 2048;

fn unreadable(error: std::io::Error) -> Refusal {
    let why = || Refusal::Unsupported(format!("its executable cannot be read: {error}"));
    Shortage::of(&error).map_or_else(why, Refusal::Shortage)
}

type Resolution = Result<Arc<Executable>, Refusal>;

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
        let resolution = match mapped::read(file, resolve::resolve).map_err(unreadable)? {
            Ok(found) => found.map(Arc::new).ok_or(Refusal::Foreign),
            Err(why) => Err(Refusal::Unsupported(why.to_string())),
        };
        if FileId::from(&file.metadata().map_err(unreadable)?) != id {
            return Err(unreadable(std::io::Error::other(
                "it changed while it was read",
            )));
        }
        let mut known = self.known.lock();
        if known.len() >= REMEMBERED {
            known.retain(|_, found| matches!(found, Ok(exe) if Arc::strong_count(exe) > 1));
        }
        known.insert(id, resolution.clone());
        resolution
    }
}

/// See [`resolve::runtime`].
pub fn runtime(file: &File) -> std::io::Result<Option<Runtime>> {
    mapped::read(file, resolve::runtime)
}
