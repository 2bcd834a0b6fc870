//! Finds the folder of a process's cgroup, in either version of cgroups.

use super::Process;
use procfs::process::MountInfo;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A cgroup, as the agent sees it.
pub struct Place {
    /// The mount point through which it is seen.
    pub top: &'static Path,
    /// Its folder.
    pub dir: PathBuf,
}

impl Place {
    /// Its folder, and those above it.
    pub fn levels(&self) -> impl Iterator<Item = &Path> {
        self.dir
            .ancestors()
            .take_while(|dir| dir.starts_with(self.top))
    }

    /// Whether no cgroup lies above those. Inside a cgroup namespace, some do.
    pub fn reaches_the_root(&self) -> bool {
        let has = |file| self.top.join(file).exists();
        has("release_agent") || has("cgroup.controllers") && !has("cgroup.type")
    }
}

/// The mounts of cgroups. A failure to read them is not remembered.
fn mounts() -> Option<&'static [MountInfo]> {
    static MOUNTS: OnceLock<Vec<MountInfo>> = OnceLock::new();
    if MOUNTS.get().is_none() {
        let mut mounts = procfs::process::Process::myself().ok()?.mountinfo().ok()?.0;
        mounts.retain(|mount| mount.fs_type.starts_with("cgroup"));
        MOUNTS.set(mounts).ok();
    }
    MOUNTS.get().map(Vec::as_slice)
}

/// The process's cgroup in the hierarchy that has `controller`, or else in the unified one.
pub fn find(process: &Process, controller: Option<&str>) -> Option<Place> {
    let groups = process.dir.cgroups().ok()?.0;
    let v1 = controller.and_then(|name| {
        let has_it = |group: &&procfs::ProcessCGroup| group.controllers.iter().any(|c| c == name);
        Some((name, groups.iter().find(has_it)?))
    });
    let unified = || groups.iter().find(|group| group.hierarchy == 0);
    let group = v1.map(|(_, group)| group).or_else(unified)?;
    mounts()?.iter().find_map(|mount| {
        let is_its_hierarchy = match v1 {
            Some((name, _)) => mount.super_options.contains_key(name),
            None => mount.fs_type == "cgroup2",
        };
        let below = Path::new(&group.pathname).strip_prefix(&mount.root).ok()?;
        let (top, dir) = (&*mount.mount_point, mount.mount_point.join(below));
        // A cgroup outside the agent's cgroup namespace shows as a path that leaves the root, and
        // a mount may be hidden under another.
        let is_seen =
            is_its_hierarchy && !below.starts_with("..") && dir.join("cgroup.procs").exists();
        is_seen.then_some(Place { top, dir })
    })
}
