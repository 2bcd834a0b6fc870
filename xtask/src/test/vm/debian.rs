//! Debian packages, unpacked into the build folder. Installing them would take root, put a kernel
//! in `/boot`, and can remove packages that conflict.

use anyhow::Context;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;
use testkit::{need, output};

/// Debian 12.
pub const STABLE: &str = "bookworm";

/// Newer programs, built for it.
pub const BACKPORTS: &str = "bookworm-backports";

/// The folder that holds the files of the packages that `select` names, fetched on first use.
pub fn unpacked(name: &str, select: impl FnOnce(&Apt) -> Vec<String>) -> anyhow::Result<PathBuf> {
    let folder = testkit::build_dir("tools/vm").join(name);
    let complete = folder.join(".complete");
    if complete.exists() {
        return Ok(folder);
    }
    let (apt, downloads) = (Apt::new()?, tempfile::tempdir()?);
    fs::create_dir_all(&folder)?;
    let packages = select(&apt);
    eprintln!("fetching {}", packages.join(" "));
    let mut download = apt.command("apt-get");
    output(
        download
            .current_dir(&downloads)
            .arg("download")
            .args(packages),
    );
    for archive in fs::read_dir(&downloads)? {
        output(
            Command::new("dpkg")
                .arg("-x")
                .args([&archive?.path(), &folder]),
        );
    }
    File::create(complete)?;
    Ok(folder)
}

/// apt with lists of its own, of both suites, from the mirror that this machine uses.
pub struct Apt(TempDir);

impl Apt {
    fn new() -> anyhow::Result<Self> {
        let apt_get =
            need::program("apt-get", "apt").context("the virtual machine is built on Debian")?;
        let mirrors = output(Command::new(apt_get).args([
            "indextargets",
            "--no-release-info",
            "--format=$(REPO_URI)",
            &format!("Release: {STABLE}"),
        ]));
        let mirror = mirrors.lines().next().context("this needs Debian 12")?;
        let apt = Self(tempfile::tempdir()?);
        let sources = [STABLE, BACKPORTS].map(|suite| format!("deb {mirror} {suite} main\n"));
        fs::write(apt.0.path().join("sources.list"), sources.concat())?;
        fs::create_dir_all(apt.0.path().join("lists/partial"))?;
        output(apt.command("apt-get").args(["update", "--error-on=any"]));
        Ok(apt)
    }

    fn command(&self, program: &str) -> Command {
        let (mut apt, own) = (Command::new(program), self.0.path().display());
        apt.env("LC_ALL", "C").args([
            format!("-oDir::Etc::SourceList={own}/sources.list"),
            format!("-oDir::Etc::SourceParts={own}/lists/partial"),
            format!("-oDir::State::Lists={own}/lists"),
            format!("-oDir::Cache={own}"),
        ]);
        apt
    }

    /// `package` from `suite`, and what installing it would add to this machine.
    pub fn with_what_is_missing(&self, package: &str, suite: &str) -> Vec<String> {
        let mut simulate = self.command("apt-get");
        simulate.args(["--simulate", "--no-install-recommends", "--reinstall"]);
        let listing = output(simulate.args(["--target-release", suite, "install", package]));
        // Inst NAME [INSTALLED] (VERSION ...)
        let pinned = |line: &str| {
            let (name, rest) = line.strip_prefix("Inst ")?.split_once(' ')?;
            let version = rest.split_once('(')?.1.split(' ').next()?;
            Some(format!("{name}={version}"))
        };
        listing.lines().filter_map(pinned).collect()
    }

    /// The packages on which `package` in `suite` depends directly.
    pub fn dependencies(&self, package: &str, suite: &str) -> Vec<String> {
        let mut depends = self.command("apt-cache");
        let listing = output(depends.args(["depends", &format!("{package}/{suite}")]));
        let name = |line: &str| line.strip_prefix("  Depends: ").map(String::from);
        listing.lines().filter_map(name).collect()
    }
}
