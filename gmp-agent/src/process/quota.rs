//! The CPU quota of a process's cgroup, in either version of cgroups, and what it has cost.

use super::Process;
use procfs::process::MountInfo;
use std::fs::read_to_string;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Quotas and cgroups seldom change, and finding them takes a read for each level.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// The quota that binds a process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quota {
    /// The tightest limit of its cgroup and those above, if any has one.
    pub cores: Option<f64>,
    /// The id of the cgroup that has that limit, which is its folder's inode number; else 0.
    pub cgroup: u64,
    /// How long that cgroup has been throttled, summed over the CPUs.
    pub throttled: Duration,
    /// The periods in which it was runnable.
    pub periods: u64,
    /// The periods in which it ran out.
    pub throttled_periods: u64,
}

/// Follows a process's quota through changes and moves, and adds up the increases.
#[derive(Default)]
pub struct QuotaMeter {
    looked: Option<Instant>,
    is_visible: bool,
    /// The cgroup with the tightest limit, and its own figures when last read.
    binding: Option<(PathBuf, Quota)>,
    total: Quota,
}

impl QuotaMeter {
    /// The totals since the first call, if the agent can see the process's cgroup.
    pub fn read(&mut self, process: &Process) -> Option<Quota> {
        if let Some((dir, then)) = &mut self.binding
            && let Some(now) = throttling(dir)
        {
            self.total.throttled += now.throttled.saturating_sub(then.throttled);
            self.total.periods += now.periods.saturating_sub(then.periods);
            self.total.throttled_periods +=
                now.throttled_periods.saturating_sub(then.throttled_periods);
            *then = now;
        }
        if self.looked.is_none_or(|at| at.elapsed() > LOOK_AGAIN_AFTER) {
            self.look(process);
        }
        self.is_visible.then_some(self.total)
    }

    fn look(&mut self, process: &Process) {
        self.looked = Some(Instant::now());
        let cgroup = cpu_cgroup(process);
        self.is_visible = cgroup.is_some();
        let tightest = cgroup.and_then(|(mount, dir)| tightest_limit(mount, &dir));
        self.total.cores = tightest.as_ref().map(|&(_, cores)| cores);
        self.binding = tightest.and_then(|(dir, _)| throttling(&dir).map(|now| (dir, now)));
        self.total.cgroup = self.binding.as_ref().map_or(0, |(_, now)| now.cgroup);
    }
}

/// The mounts of the hierarchy that has the CPU controller.
static MOUNTS: LazyLock<Vec<MountInfo>> = LazyLock::new(|| {
    let all = procfs::process::Process::myself().and_then(|me| me.mountinfo());
    let mut mounts = all.map(|all| all.0).unwrap_or_default();
    let is_v1 = |m: &MountInfo| m.fs_type == "cgroup" && m.super_options.contains_key("cpu");
    match mounts.iter().any(is_v1) {
        true => mounts.retain(is_v1),
        false => mounts.retain(|m| m.fs_type == "cgroup2"),
    }
    mounts
});

/// The mount point through which the process's cgroup is seen, and its folder there.
fn cpu_cgroup(process: &Process) -> Option<(&'static Path, PathBuf)> {
    let groups = process.dir.cgroups().ok()?.0;
    let v1 = groups
        .iter()
        .find(|g| g.controllers.iter().any(|c| c == "cpu"));
    let group = v1.or(groups.iter().find(|group| group.hierarchy == 0))?;
    MOUNTS.iter().find_map(|mount| {
        let is_its_version = (mount.fs_type == "cgroup") == v1.is_some();
        let below = Path::new(&group.pathname).strip_prefix(&mount.root).ok()?;
        // A cgroup outside the agent's cgroup namespace shows as a path that leaves the root.
        let is_inside = is_its_version && !below.starts_with("..");
        is_inside.then(|| (&*mount.mount_point, mount.mount_point.join(below)))
    })
}

fn tightest_limit(mount: &Path, cgroup: &Path) -> Option<(PathBuf, f64)> {
    let levels = cgroup.ancestors().take_while(|dir| dir.starts_with(mount));
    let limits = levels.filter_map(|dir| Some((dir.to_owned(), limit(dir)?)));
    limits.min_by(|a, b| a.1.total_cmp(&b.1))
}

/// No limit is written `max` in version 2, and `-1` in version 1.
fn limit(dir: &Path) -> Option<f64> {
    let file = |name| read_to_string(dir.join(name)).ok();
    let v1 = || Some(file("cpu.cfs_quota_us")? + &file("cpu.cfs_period_us")?);
    let text = file("cpu.max").or_else(v1)?;
    let mut numbers = text.split_whitespace().map(|n| n.parse::<u64>().ok());
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

fn throttling(dir: &Path) -> Option<Quota> {
    let text = read_to_string(dir.join("cpu.stat")).ok()?;
    let value = |key: &str| {
        let mut lines = text.lines().filter_map(|line| line.split_once(' '));
        lines.find(|&(name, _)| name == key)?.1.parse().ok()
    };
    let v1 = || value("throttled_time").map(Duration::from_nanos);
    Some(Quota {
        cores: None,
        cgroup: dir.metadata().ok()?.ino(),
        throttled: value("throttled_usec")
            .map(Duration::from_micros)
            .or_else(v1)?,
        periods: value("nr_periods")?,
        throttled_periods: value("nr_throttled")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn the_tightest_limit_of_any_level_binds_in_version_2() {
        let stat = "usage_usec 9\nnr_periods 40\nnr_throttled 10\nthrottled_usec 2500\n";
        let root = tree(&[
            ("a/cpu.max", "50000 100000\n"),
            ("a/cpu.stat", stat),
            ("a/b/cpu.max", "max 100000\n"),
            ("a/b/c/cpu.max", "200000 100000\n"),
        ]);
        let (dir, cores) = tightest_limit(root.path(), &root.path().join("a/b/c")).unwrap();
        assert_eq!((&dir, cores), (&root.path().join("a"), 0.5));
        let found = throttling(&dir).unwrap();
        assert_eq!(found.throttled, Duration::from_micros(2500));
        assert_eq!((found.periods, found.throttled_periods), (40, 10));
        assert_eq!(found.cgroup, dir.metadata().unwrap().ino());
    }

    #[test]
    fn minus_one_is_no_limit_in_version_1() {
        let root = tree(&[
            ("cpu.cfs_quota_us", "-1\n"),
            ("cpu.cfs_period_us", "100000\n"),
        ]);
        assert_eq!(tightest_limit(root.path(), root.path()), None);
    }
}
