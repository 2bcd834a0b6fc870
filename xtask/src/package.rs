//! `cargo xtask package`: the Debian package. Its contents are listed in `gmp-agent/Cargo.toml`.

use anyhow::{Context, ensure};
use std::path::PathBuf;
use std::process::Command;
use testkit::rust::{cargo, cargo_like};

const CARGO_DEB_VERSION: &str = "3.8.0";

/// Builds the package and prints its path.
pub fn run() -> anyhow::Result<()> {
    // cargo-deb asks it which libraries the binary needs.
    testkit::need::program("dpkg-shlibdeps", "dpkg-dev")?;

    let manual = testkit::build_dir("release/manual");
    std::fs::remove_dir_all(&manual)?;
    succeed(Command::new(testkit::rust::example("manual")).arg(&manual))?;
    succeed(
        Command::new("sh")
            .current_dir(&manual)
            .args(["-c", "gzip -9n ./*.1"]),
    )?;

    succeed(cargo_like(&cargo_deb()?).args(["--package", "gmp-agent", "--locked"]))
}

/// cargo-deb, built into the build folder on first use.
fn cargo_deb() -> anyhow::Result<PathBuf> {
    let prefix = testkit::build_dir("tools").join(format!("cargo-deb-{CARGO_DEB_VERSION}"));
    let program = prefix.join("bin/cargo-deb");
    if !program.exists() {
        succeed(
            cargo()
                .args(["install", "cargo-deb", "--version", CARGO_DEB_VERSION])
                .args(["--locked", "--debug", "--root"])
                .arg(prefix),
        )?;
    }
    Ok(program)
}

fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let status = command.status();
    let status = status.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?}: {status}");
    Ok(())
}
