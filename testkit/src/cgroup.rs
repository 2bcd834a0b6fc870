//! Control groups that end with their test.

use crate::eventually;
use crate::need::{self, Missing};
use std::fs;
use std::path::{Path, PathBuf};

const MOUNTS: &str = "/sys/fs/cgroup";
const PERIOD_MICROS: f64 = 100_000.0;

/// A new group. Dropping it waits until its processes have gone, so declare it before them.
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// One in the unified hierarchy, whichever controllers that has.
    pub fn unified() -> Result<Self, Missing> {
        let mut hierarchies = ["", "unified"].into_iter();
        let found = hierarchies.find(|name| {
            Path::new(MOUNTS)
                .join(name)
                .join("cgroup.controllers")
                .exists()
        });
        Self::new(found.ok_or(Missing("needs the unified cgroup hierarchy".into()))?)
    }

    /// One whose processes may use `cores` between them, in either version of cgroups.
    pub fn with_quota(cores: f64) -> Result<Self, Missing> {
        match Path::new(MOUNTS).join("cpu/cpu.cfs_quota_us").exists() {
            true => Self::new("cpu")?.limited(cores),
            false => Self::unified()?.limited(cores),
        }
    }

    /// One below this, with a quota of its own. This one can then hold no process.
    pub fn child_with_quota(&self, cores: f64) -> Result<Self, Missing> {
        // Only version 2 has this file.
        fs::write(self.0.join("cgroup.subtree_control"), "+cpu").ok();
        Self::new(&self.0)?.limited(cores)
    }

    fn limited(self, cores: f64) -> Result<Self, Missing> {
        let v1 = Some(self.0.join("cpu.cfs_quota_us")).filter(|file| file.exists());
        let quota = (cores * PERIOD_MICROS).round().to_string();
        let written = fs::write(v1.unwrap_or(self.0.join("cpu.max")), quota);
        written.map_err(|error| Missing(format!("needs the cgroup CPU controller: {error}")))?;
        Ok(self)
    }

    /// One for each version of the freezer that this machine has.
    pub fn freezers() -> Result<Vec<Self>, Missing> {
        let has_v1 = Path::new(MOUNTS).join("freezer/tasks").exists();
        let v1 = has_v1.then(|| Self::new("freezer"));
        v1.into_iter().chain([Self::unified()]).collect()
    }

    /// Freezes or thaws its processes.
    pub fn freeze(&self, frozen: bool) {
        let (file, words) = match self.0.join("freezer.state").exists() {
            true => ("freezer.state", ["THAWED", "FROZEN"]),
            false => ("cgroup.freeze", ["0", "1"]),
        };
        fs::write(self.0.join(file), words[usize::from(frozen)]).expect("it has a freezer");
    }

    fn new(parent: impl AsRef<Path>) -> Result<Self, Missing> {
        need::root()?;
        let folder = tempfile::Builder::new()
            .prefix("gmp-test-")
            .tempdir_in(Path::new(MOUNTS).join(parent));
        let folder = folder.map_err(|error| Missing(format!("needs to make a cgroup: {error}")))?;
        Ok(Self(folder.keep()))
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Moves a process into it.
    pub fn add(&self, pid: u32) {
        fs::write(self.0.join("cgroup.procs"), pid.to_string()).expect("the process lives");
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        eventually("the cgroup is empty", || remove_groups(&self.0).ok());
    }
}

fn remove_groups(group: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(group)? {
        let path = entry?.path();
        if path.is_dir() {
            remove_groups(&path)?;
        }
    }
    fs::remove_dir(group)
}
