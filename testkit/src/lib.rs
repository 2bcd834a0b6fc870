//! What the tests and benchmarks share: the tools that they need, the programs that they watch,
//! and child processes that end with them. Everything here panics on failure, as a test would.

mod agent;
pub mod bpftrace;
mod browser;
pub mod cgroup;
mod child;
pub mod conda;
pub mod go;
mod namespace;
pub mod need;
pub mod npm;
pub mod perfetto;
pub mod prometheus;
pub mod rust;
pub mod scenarios;
mod scrape;
pub mod swap;
pub mod systemd;
mod terminal;
mod usage;

pub use agent::{Agent, get};
pub use browser::Browser;
pub use child::{Child, eventually, output};
pub use namespace::{Namespace, Resident};
pub use scrape::{Sample, Scrape};
pub use terminal::Terminal;
pub use usage::{kernel_objects, peak_memory};

use std::path::{Path, PathBuf};

/// A variable that is set in the virtual machine. That is many times slower than its host, on which
/// the same tests have just run and left all that they build.
pub const EMULATED: &str = "GMP_TEST_EMULATED";

/// Whether [`EMULATED`] is set.
pub fn is_emulated() -> bool {
    std::env::var_os(EMULATED).is_some()
}

/// Ends a test early in the virtual machine, which is too slow for it. Its host has just run it.
#[macro_export]
macro_rules! not_in_the_vm {
    () => {
        if $crate::is_emulated() {
            return;
        }
    };
}

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("testkit is in the workspace")
}

/// A folder inside the build folder, made if it is missing.
pub fn build_dir(name: &str) -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let dir = root().join(target).join(name);
    std::fs::create_dir_all(&dir).expect("the build folder is writable");
    dir
}

/// Calls `make` for `file` once in a run of the tests, each of which is a process of its own.
pub fn once(file: &Path, make: impl FnOnce()) {
    if is_emulated() {
        return;
    }
    let run = std::env::var("NEXTEST_RUN_ID").unwrap_or(std::process::id().to_string());
    let (lock, stamp) = (
        file.with_added_extension("lock"),
        file.with_added_extension("run"),
    );
    let lock = std::fs::File::create(lock).expect("the build folder is writable");
    lock.lock().expect("the build folder allows locks");
    if std::fs::read_to_string(&stamp).ok().as_ref() != Some(&run) {
        make();
        std::fs::write(stamp, run).expect("the build folder is writable");
    }
}

/// Does `work` on each of `all` at the same time, and returns the results in order.
pub fn side_by_side<T: Sync, R: Send>(all: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(all.iter().map(|one| scope.spawn(|| work(one))));
        let results = threads.into_iter().map(|thread| thread.join());
        Vec::from_iter(
            results.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        )
    })
}

/// The variable that `cargo xtask test --full` sets.
pub const FULL: &str = "GMP_TEST_FULL";

/// Whether the tests are to try every case, and not a few of each kind.
pub fn is_full() -> bool {
    std::env::var_os(FULL).is_some()
}
