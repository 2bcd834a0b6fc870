//! The workspace's own programs, built on demand.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A variable that `cargo xtask test` sets once it has built every example.
pub const EXAMPLES_BUILT: &str = "GMP_TEST_EXAMPLES_BUILT";

/// `cargo`, in the root of the checkout.
pub fn cargo() -> Command {
    cargo_like(env!("CARGO").as_ref())
}

/// A program that calls cargo, in the root of the checkout.
pub fn cargo_like(program: &Path) -> Command {
    let mut cargo = Command::new(program);
    // What cargo sets for the running program would make build scripts look out of date.
    let is_ours =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars().filter(|(name, _)| is_ours(name)) {
        cargo.env_remove(name);
    }
    cargo.current_dir(crate::root());
    cargo
}

/// Runs `cargo build` with `args`, which must select one program, and returns that program.
pub fn build(args: &[&str]) -> PathBuf {
    let messages = crate::output(
        cargo()
            .args(["build", "--message-format=json-render-diagnostics"])
            .args(args),
    );
    let executable = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    let found = messages.lines().rev().find_map(executable);
    found.expect("the arguments select a program")
}

/// An example, as `cargo xtask test` builds it: selecting one package would change the features of
/// its dependencies, and so build them again.
pub fn example(name: &str) -> PathBuf {
    match std::env::var_os(EXAMPLES_BUILT).is_some() {
        true => crate::build_dir("debug/examples").join(name),
        false => build(&["--workspace", "--example", name]),
    }
}
