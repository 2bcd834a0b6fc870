//! The npm packages of the checkout.

use crate::need::{self, Missing};
use std::path::PathBuf;
use std::process::Command;

/// The package in `folder` of the checkout, with its dependencies installed.
pub fn package(folder: &str) -> Result<PathBuf, Missing> {
    let folder = crate::root().join(folder);
    // Unlike `npm ci` this does nothing, and needs no network, once the packages are there.
    let install = ["install", "--no-save", "--no-audit", "--prefer-offline"];
    let mut npm = Command::new(need::program("npm", "npm")?);
    crate::output(npm.current_dir(&folder).args(install));
    Ok(folder)
}

/// Runs one of that package's scripts, which must succeed.
pub fn run(folder: &str, script: &str) -> Result<String, Missing> {
    let mut npm = Command::new("npm");
    npm.current_dir(package(folder)?).args(["run", script]);
    Ok(crate::output(&mut npm))
}
