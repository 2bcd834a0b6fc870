//! What a test needs from the machine. Without it the test says so and is skipped; in CI it fails.
//!
//! ```no_run
//! use testkit::need;
//! need!(need::root());
//! let bpftrace = need!(need::program("bpftrace", "bpftrace"));
//! ```

use std::io::Write;
use std::path::PathBuf;

/// A variable that names a file, to which each test that is skipped adds a line with the reason.
pub const SKIPS: &str = "GMP_TEST_SKIPS";

/// Why a test cannot run here, and how to change that.
#[derive(Debug)]
pub struct Missing(pub String);

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Missing {}

impl Missing {
    /// Reports the current test as skipped, or fails it in CI.
    pub fn skip(self) {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("a test");
        assert!(std::env::var_os("CI").is_none(), "{test} {self}");
        // Unlike `eprintln!`, this gets past the test harness's capture.
        writeln!(std::io::stderr(), "SKIPPED {test}: {self}").expect("stderr is open");
        if let Some(list) = std::env::var_os(SKIPS) {
            let list = std::fs::File::options().append(true).open(list);
            let written = list.and_then(|mut list| list.write_all(format!("{self}\n").as_bytes()));
            written.expect("the list is writable");
        }
    }
}

/// Unwraps a `Result<T, Missing>`, or skips the rest of the test.
#[macro_export]
macro_rules! need {
    ($result:expr) => {
        match $result {
            Ok(found) => found,
            Err(missing) => return $crate::need::Missing::skip(missing),
        }
    };
}

/// The test must run as root.
pub fn root() -> Result<(), Missing> {
    let is_root = rustix::process::geteuid().is_root();
    is_root.then_some(()).ok_or(Missing("needs root".into()))
}

/// The path of a program that the named package installs.
pub fn program(name: &str, package: &str) -> Result<PathBuf, Missing> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
        .ok_or_else(|| Missing(format!("needs `{name}`: install the package {package}")))
}
