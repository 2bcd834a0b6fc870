//! Packages from conda-forge, fetched into the build folder on first use.

use crate::need::{self, Missing};
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

/// The prefix that holds `package` at `version`. `flags` go to `micromamba create`.
pub fn install(package: &str, version: &str, flags: &[&str]) -> Result<PathBuf, Missing> {
    let tools = crate::build_dir("tools").canonicalize().expect("just made");
    let prefix = tools.join(format!("{package}-{version}"));
    let complete = prefix.join(".complete");
    if complete.exists() {
        return Ok(prefix);
    }
    let micromamba = need::program("micromamba", "").map_err(|_| {
        Missing("needs `micromamba` on the PATH: Debian 12 lacks it, and the mamba project has a single binary".into())
    })?;
    let lock = File::create(tools.join("conda.lock")).expect("the build folder is writable");
    lock.lock().expect("the build folder allows locks");
    if !complete.exists() {
        // An interrupted run leaves half a prefix.
        std::fs::remove_dir_all(&prefix).ok();
        crate::output(
            Command::new(micromamba)
                .args(["create", "--yes", "--quiet", "--override-channels"])
                .args(["--channel", "conda-forge", "--prefix"])
                .arg(&prefix)
                .args(flags)
                .arg(format!("{package}={version}")),
        );
        File::create(complete).expect("the prefix is writable");
    }
    Ok(prefix)
}
