//! Loads the program that reports execs, and reads its ring.

use super::error::{Error, refused};
use super::loader::{self, Loader};
use super::offsets::Types;
use aya::maps::{HashMap, MapData, RingBuf};
use aya::{Ebpf, EbpfLoader};
use gmp_ebpf::exec::{Exec, ExecOffsets};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// The execs in the agent's PID namespace and in those inside it.
pub struct ExecReports {
    /// Holds the tracepoint's link.
    _program: Ebpf,
    ring: RingBuf<MapData>,
    foreign: HashMap<MapData, u64, u8>,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Offsets(ExecOffsets);

// SAFETY: it is a `repr(C)` struct of `u32`s, with no padding.
unsafe impl aya::Pod for Offsets {}

impl ExecReports {
    /// Loads the program, and starts it.
    pub fn load() -> Result<Self, Error> {
        let offsets = offsets(loader::types()?)?;
        let namespace = std::fs::metadata("/proc/self/ns/pid");
        let namespace = namespace.map_err(refused("name the PID namespace"))?.ino() as u32;
        let mut loader = Loader::new(
            gmp_ebpf::EXEC_OBJECT,
            EbpfLoader::new()
                .override_global("OFFSETS", &offsets, true)
                .override_global("NAMESPACE", &namespace, true),
        )?;
        let attached = loader.tracepoint("report_exec", "sched_process_exec");
        let mut ebpf = loader.finish();
        attached?;
        let mut take = |name| ebpf.take_map(name).expect("the object has this map");
        Ok(Self {
            ring: (take("EXECS").try_into()).map_err(refused("share the ring"))?,
            foreign: take("FOREIGN").try_into().expect("a hash map"),
            _program: ebpf,
        })
    }

    /// Those since the last call, oldest first. If there are none it waits up to `patience` for one.
    pub fn take(&mut self, patience: Duration) -> Vec<Exec> {
        let mut ring = [PollFd::new(&self.ring, PollFlags::IN)];
        poll(&mut ring, Timespec::try_from(patience).ok().as_ref()).ok();
        Vec::from_iter(std::iter::from_fn(|| {
            let record = self.ring.next()?;
            assert_eq!(record.len(), size_of::<Exec>());
            // SAFETY: there are enough bytes, and an `Exec` is made of integers.
            Some(unsafe { record.as_ptr().cast::<Exec>().read_unaligned() })
        }))
    }

    /// Stops the reports of an executable, until many others have pushed it out.
    pub fn ignore(&mut self, executable: u64) {
        self.foreign.insert(executable, 0, 0).ok();
    }
}

fn offsets(types: Types) -> Result<Offsets, Error> {
    let of = types.index();
    Ok(Offsets(ExecOffsets {
        file: of("linux_binprm", "file")?,
        inode: of("file", "f_inode")?,
        inode_number: of("inode", "i_ino")?,
        generation: of("inode", "i_generation")?,
        size: of("inode", "i_size")?,
        dentry: of("file", "f_path")? + of("path", "dentry")?,
        file_name: of("dentry", "d_name")? + of("qstr", "name")?,
        pid: of("task_struct", "thread_pid")?,
        level: of("pid", "level")?,
        numbers: of("pid", "numbers")?,
        namespace_id: of("pid_namespace", "ns")? + of("ns_common", "inum")?,
        cgroups: of("task_struct", "cgroups")?,
        cgroup: of("css_set", "dfl_cgrp")?,
        parent: of("cgroup", "self")? + of("cgroup_subsys_state", "parent")?,
        node: of("cgroup", "kn")?,
        node_name: of("kernfs_node", "name")?,
    }))
}
