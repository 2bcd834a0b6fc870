//! The CPU quotas over a process, in either version of cgroups, and what they have cost it.
//!
//! Any level can run out, not only the tightest: siblings spend their parent's quota together. A
//! cgroup's `cpu.stat` counts only what its own quota did. From Linux 6.6, `cpu.stat.local` counts
//! what any quota did to that cgroup, even one that the agent cannot see.

use super::Process;
use super::cgroup::{self, Place};
use gmp_model::facts::Quota;
use std::fs::read_to_string;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Quotas and cgroups seldom change, and finding them takes a read for each level.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// The same in readings, for a process that is seldom read.
const LOOK_AGAIN_AFTER_READINGS: u32 = 4;

/// Follows a process's quotas through changes and moves, and adds up the increases.
#[derive(Default)]
pub struct QuotaMeter {
    looked: Option<Instant>,
    readings: u32,
    hierarchy: Option<Hierarchy>,
    total: Quota,
}

impl QuotaMeter {
    /// The totals since the first call, if the agent can see the process's cgroup.
    pub fn read(&mut self, process: &Process) -> Option<Quota> {
        if let Some(hierarchy) = &mut self.hierarchy {
            hierarchy.add_to(&mut self.total);
        }
        self.readings += 1;
        let is_due = |at: Instant| {
            at.elapsed() > LOOK_AGAIN_AFTER && self.readings > LOOK_AGAIN_AFTER_READINGS
        };
        if self.looked.is_none_or(is_due) {
            (self.looked, self.readings) = (Some(Instant::now()), 0);
            self.hierarchy = cgroup::find(process, Some("cpu")).map(|place| Hierarchy::at(&place));
            self.hierarchy.as_mut()?.add_to(&mut self.total);
        }
        self.hierarchy.as_ref().map(|_| self.total)
    }
}

/// The cgroups over a process, with their counts when last read.
struct Hierarchy {
    /// Those that have a quota, the tightest first.
    limits: Vec<Limit>,
    /// The `cpu.stat.local` that covers the process, if there is anything that it could count.
    local: Option<Stat>,
    reaches_the_root: bool,
}

struct Limit {
    cores: f64,
    cgroup: u64,
    is_inherited: bool,
    stat: Stat,
}

impl Hierarchy {
    fn at(place: &Place) -> Self {
        let limit_of = |dir: &Path| {
            Some(Limit {
                cores: limit(dir)?,
                cgroup: dir.metadata().ok()?.ino(),
                is_inherited: dir != place.dir,
                stat: Stat::open(dir.join("cpu.stat"))?,
            })
        };
        let mut limits = Vec::from_iter(place.levels().filter_map(limit_of));
        limits.sort_by(|a, b| a.cores.total_cmp(&b.cores));
        let reaches_the_root = place.reaches_the_root();
        let can_be_throttled = !limits.is_empty() || !reaches_the_root;
        // The file is empty in a cgroup without the CPU controller, whose tasks count as its parent's.
        let mut levels = place.levels().filter(|_| can_be_throttled);
        Self {
            local: levels.find_map(|dir| Stat::open(dir.join("cpu.stat.local"))),
            limits,
            reaches_the_root,
        }
    }

    fn add_to(&mut self, total: &mut Quota) {
        let gains = Vec::from_iter(self.limits.iter_mut().map(|limit| limit.stat.gain()));
        let rank =
            |&(limit, gain): &(&Limit, &Counts)| (gain.throttled, limit.cgroup == total.cgroup);
        let binding = self.limits.iter().zip(&gains).rev().max_by_key(rank);
        let (limit, gain) = (
            binding.map(|b| b.0),
            binding.map(|b| *b.1).unwrap_or_default(),
        );
        total.cores = limit.map(|limit| limit.cores);
        total.cgroup = limit.map_or(0, |limit| limit.cgroup);
        total.is_inherited = limit.is_some_and(|limit| limit.is_inherited);
        total.periods += gain.periods;
        total.throttled_periods += gain.throttled_periods;

        let local = self.local.as_mut().map(|local| local.gain().throttled);
        total.throttled += local.unwrap_or(gain.throttled);
        let from_above = match self.reaches_the_root {
            true => Some(Duration::ZERO),
            false => local.map(|all| all.saturating_sub(gains.iter().map(|g| g.throttled).sum())),
        };
        let before = total.throttled_from_above.unwrap_or_default();
        total.throttled_from_above = from_above.map(|gain| before + gain);
    }
}

/// No limit is written `max` in version 2, and `-1` in version 1.
fn limit(dir: &Path) -> Option<f64> {
    let file = |name| read_to_string(dir.join(name)).ok();
    let v1 = || Some(file("cpu.cfs_quota_us")? + &file("cpu.cfs_period_us")?);
    let text = file("cpu.max").or_else(v1)?;
    let mut numbers = text.split_whitespace().map(|n| n.parse::<u64>().ok());
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

/// A file that counts throttling.
struct Stat {
    path: PathBuf,
    last: Counts,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    throttled: Duration,
    periods: u64,
    throttled_periods: u64,
}

impl Stat {
    fn open(path: PathBuf) -> Option<Self> {
        Counts::read(&path).map(|last| Self { path, last })
    }

    fn gain(&mut self) -> Counts {
        let now = Counts::read(&self.path).unwrap_or(self.last);
        let then = std::mem::replace(&mut self.last, now);
        Counts {
            throttled: now.throttled.saturating_sub(then.throttled),
            periods: now.periods.saturating_sub(then.periods),
            throttled_periods: now.throttled_periods.saturating_sub(then.throttled_periods),
        }
    }
}

impl Counts {
    fn read(path: &Path) -> Option<Self> {
        let text = read_to_string(path).ok()?;
        let value = |key: &str| {
            let mut lines = text.lines().filter_map(|line| line.split_once(' '));
            lines.find(|&(name, _)| name == key)?.1.parse().ok()
        };
        let v1 = || value("throttled_time").map(Duration::from_nanos);
        Some(Self {
            throttled: value("throttled_usec")
                .map(Duration::from_micros)
                .or_else(v1)?,
            periods: value("nr_periods").unwrap_or(0),
            throttled_periods: value("nr_throttled").unwrap_or(0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNTOUCHED: &str = "usage_usec 9\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\n";
    const THROTTLED: &str = "usage_usec 9\nnr_periods 40\nnr_throttled 10\nthrottled_usec 2500\n";

    /// The quota of a process in `a/b/c`, once these files have changed as told.
    fn after(files: &[(&str, &str)], changes: &[(&str, &str)]) -> Quota {
        let root = tempfile::tempdir().unwrap();
        let (top, dir) = (Box::leak(root.path().into()), root.path().join("a/b/c"));
        std::fs::create_dir_all(&dir).unwrap();
        let write =
            |(path, text): &(&str, &str)| std::fs::write(root.path().join(path), text).unwrap();
        files.iter().for_each(write);
        let (mut hierarchy, mut total) = (Hierarchy::at(&Place { top, dir }), Quota::default());
        changes.iter().for_each(write);
        // The second reading finds nothing new, and changes nothing.
        (0..2).for_each(|_| hierarchy.add_to(&mut total));
        total
    }

    const NESTED: [(&str, &str); 6] = [
        ("cgroup.controllers", "cpu\n"),
        ("a/cpu.max", "60000 100000\n"),
        ("a/cpu.stat", UNTOUCHED),
        ("a/b/cpu.max", "max 100000\n"),
        ("a/b/c/cpu.max", "50000 100000\n"),
        ("a/b/c/cpu.stat", UNTOUCHED),
    ];

    #[test]
    fn the_tightest_limit_binds_until_another_throttles() {
        assert_eq!(after(&NESTED, &[]).cores, Some(0.5));
        let found = after(&NESTED, &[("a/cpu.stat", THROTTLED)]);
        assert_eq!((found.cores, found.is_inherited), (Some(0.6), true));
        assert_eq!(found.throttled, Duration::from_micros(2500));
        assert_eq!((found.periods, found.throttled_periods), (40, 10));
        assert_eq!(found.throttled_from_above, Some(Duration::ZERO));
    }

    #[test]
    fn a_quota_above_the_namespace_shows_in_the_local_count_or_is_unknown() {
        let mut files = vec![("cgroup.controllers", "cpu\n"), ("cgroup.type", "domain\n")];
        assert_eq!(after(&files, &[]).throttled_from_above, None);
        files.extend([
            ("a/b/c/cpu.stat.local", ""),
            ("a/b/cpu.stat.local", "throttled_usec 1\n"),
        ]);
        let found = after(&files, &[("a/b/cpu.stat.local", "throttled_usec 8\n")]);
        assert_eq!(found.throttled_from_above, Some(Duration::from_micros(7)));
    }

    #[test]
    fn minus_one_is_no_limit_in_version_1() {
        let files = [
            ("a/cpu.cfs_quota_us", "-1\n"),
            ("a/cpu.cfs_period_us", "100000\n"),
            (
                "a/cpu.stat",
                "nr_periods 0\nnr_throttled 0\nthrottled_time 0\n",
            ),
        ];
        assert_eq!(after(&files, &[]).cores, None);
    }
}
