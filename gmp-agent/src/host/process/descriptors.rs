//! A process's descriptors: how many it has and may have, what each is, and its accept queues.

use super::Process;
use foldhash::HashMap;
use gmp_model::facts::Dump;
use gmp_model::text::printable;
use procfs::process::{FDTarget, LimitValue};
use std::cell::LazyCell;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

/// The limit seldom changes, so it is read at one reading in so many, or when it is near.
const LIMIT_EVERY: u32 = 16;

/// The state of a listening socket in `/proc/net/tcp`, which lists those first.
const LISTEN: &str = "0A";

/// Counts a process's descriptors.
#[derive(Default)]
pub struct DescriptorMeter {
    limit: u64,
    readings: u32,
}

impl DescriptorMeter {
    /// How many it has open, and the most that it may.
    pub fn read(&mut self, process: &Process) -> Option<[u64; 2]> {
        // From Linux 6.2 this takes one system call.
        let open = process.dir.fd_count().ok()? as u64;
        if self.readings.is_multiple_of(LIMIT_EVERY) || 2 * open > self.limit {
            self.limit = match process.dir.limits().ok()?.max_open_files.soft_limit {
                LimitValue::Value(limit) => limit,
                LimitValue::Unlimited => u64::MAX,
            };
        }
        self.readings = self.readings.wrapping_add(1);
        Some([open, self.limit])
    }
}

impl Process {
    /// Gives the descriptors in `dumps` their paths or peers, as of now.
    pub fn name_descriptors<'a>(&self, dumps: impl Iterator<Item = &'a mut Dump>) {
        let peers = LazyCell::new(|| {
            let sockets = [self.dir.tcp(), self.dir.tcp6()]
                .into_iter()
                .flatten()
                .flatten();
            HashMap::from_iter(sockets.map(|it| match it.remote_address.port() {
                0 => (it.inode, format!("listening on {}", it.local_address)),
                _ => (it.inode, format!("TCP to {}", it.remote_address)),
            }))
        });
        let name = |number| {
            Some(Arc::<str>::from(
                match self.dir.fd_from_fd(number).ok()?.target {
                    FDTarget::Path(path) => printable(path.as_os_str().as_bytes()),
                    FDTarget::Socket(inode) => {
                        peers.get(&inode).cloned().unwrap_or("a socket".into())
                    }
                    FDTarget::Pipe(inode) => format!("pipe {inode}"),
                    _ => return None,
                },
            ))
        };
        let (mut names, groups) = (
            HashMap::default(),
            dumps.flat_map(|dump| Arc::make_mut(&mut dump.groups)),
        );
        for descriptor in groups.filter_map(|group| group.wait.as_mut()?.object.descriptor_mut()) {
            descriptor.name = names
                .entry(descriptor.number)
                .or_insert_with(|| name(descriptor.number))
                .clone();
        }
    }

    /// The connections that wait for it to accept them.
    pub fn unaccepted(&self) -> Option<u64> {
        let tables = ["net/tcp", "net/tcp6"]
            .into_iter()
            .filter_map(|name| self.dir.open_relative(name).ok());
        let rows = tables.flat_map(|table| {
            let lines = BufReader::with_capacity(1024, table)
                .lines()
                .skip(1)
                .map_while(Result::ok);
            lines.map_while(|line| {
                let fields = Vec::from_iter(line.split_whitespace());
                let queued = u64::from_str_radix(fields.get(4)?.split_once(':')?.1, 16).ok()?;
                (fields[3] == LISTEN).then_some((fields.get(9)?.parse::<u64>().ok()?, queued))
            })
        });
        let queues = HashMap::from_iter(rows.filter(|&(_, queued)| queued > 0));
        if queues.is_empty() {
            return Some(0);
        }
        let own = self
            .dir
            .fd()
            .ok()?
            .flatten()
            .filter_map(|fd| match fd.target {
                FDTarget::Socket(inode) => queues.get(&inode).copied(),
                _ => None,
            });
        Some(own.max().unwrap_or(0))
    }
}
