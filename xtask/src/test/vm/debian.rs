//! Debian packages, unpacked into the build folder. Installing them would take root, put a kernel
//! in `/boot`, and can remove packages that conflict.

use anyhow::Context;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use testkit::{need, output};

/// The folder that holds the files of the packages that `select` names, fetched on first use.
pub fn unpacked(name: &str, select: impl FnOnce() -> Vec<String>) -> anyhow::Result<PathBuf> {
    let folder = testkit::build_dir("tools/vm").join(name);
    let complete = folder.join(".complete");
    if complete.exists() {
        return Ok(folder);
    }
    let apt = need::program("apt-get", "apt").context("the virtual machine is built on Debian")?;
    let downloads = tempfile::tempdir()?;
    fs::create_dir_all(&folder)?;
    let packages = select();
    if !packages.is_empty() {
        eprintln!("fetching {}", packages.join(" "));
        output(
            Command::new(apt)
                .current_dir(&downloads)
                .arg("download")
                .args(packages),
        );
    }
    for archive in fs::read_dir(&downloads)? {
        output(
            Command::new("dpkg")
                .arg("-x")
                .arg(archive?.path())
                .arg(&folder),
        );
    }
    File::create(complete)?;
    Ok(folder)
}

/// What installing `package` would add to this machine.
pub fn missing_for(package: &str) -> Vec<String> {
    let simulate = ["--simulate", "--no-install-recommends", "install", package];
    words_after("Inst ", &output(Command::new("apt-get").args(simulate)))
}

/// The packages that `package` depends on directly.
pub fn dependencies(package: &str) -> Vec<String> {
    let mut apt = Command::new("apt-cache");
    let listing = output(apt.env("LC_ALL", "C").args(["depends", package]));
    words_after("  Depends: ", &listing)
}

fn words_after(prefix: &str, listing: &str) -> Vec<String> {
    let word = |line: &str| Some(line.strip_prefix(prefix)?.split(' ').next()?.to_owned());
    listing.lines().filter_map(word).collect()
}
