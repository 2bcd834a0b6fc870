//! Reads a trace with Perfetto's own Python package, fetched into the build folder on first use.

use crate::need::{self, Missing};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

const VERSION: &str = "0.59.1";

/// What a trace file holds. Times are in nanoseconds.
#[derive(Debug, Deserialize)]
pub struct Trace {
    /// The name of each track.
    pub tracks: Vec<String>,
    /// The slices and instants, by their start.
    pub slices: Vec<Slice>,
    /// The times and values of each counter, by its name.
    pub counters: BTreeMap<String, Vec<(u64, i64)>>,
}

/// A slice or an instant.
#[derive(Debug, Deserialize)]
#[allow(missing_docs)]
pub struct Slice {
    pub track: String,
    pub category: String,
    pub name: String,
    pub start: u64,
    pub end: u64,
    /// How many slices of its track were open as it began.
    pub depth: u32,
    pub is_instant: bool,
    pub args: serde_json::Value,
}

/// The package, and the Python that runs it.
pub struct Reader {
    python: PathBuf,
    packages: PathBuf,
}

impl Reader {
    /// Fetches the package if need be.
    pub fn install() -> Result<Self, Missing> {
        let python = need::program("python3", "python3-pip")?;
        let packages = crate::build_dir(&format!("tools/perfetto-{VERSION}"));
        let lock = std::fs::File::create(packages.join(".lock")).expect("the folder is writable");
        lock.lock().expect("the build folder allows locks");
        let complete = packages.join(".complete");
        if !complete.exists() {
            crate::output(
                Command::new(&python)
                    .args(["-m", "pip", "install", "--upgrade", "--target"])
                    .arg(&packages)
                    .arg(format!("perfetto=={VERSION}")),
            );
            std::fs::File::create(complete).expect("the folder is writable");
        }
        Ok(Self { python, packages })
    }

    /// Reads `file`, which must be well formed.
    #[track_caller]
    pub fn read(&self, file: &Path) -> Trace {
        let json = crate::output(
            Command::new(&self.python)
                .env("PYTHONPATH", &self.packages)
                .args(["-c", include_str!("perfetto.py")])
                .arg(file),
        );
        serde_json::from_str(&json).expect("the script prints a trace")
    }
}
