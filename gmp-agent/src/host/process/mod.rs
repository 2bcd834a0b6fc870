//! What the kernel tells about a process: its program, its service, and its use of the CPUs.

mod cgroup;
mod cpu;
mod cpus;
pub mod descriptors;
mod memory;
pub mod neighbours;
pub mod quota;
mod service;
pub mod suspension;
pub mod threads;
pub mod timeslices;

pub use cpu::cpu_time;
pub use memory::ProcessMemory;

use gmp_model::ids::Pid;
use gmp_model::text::printable;
use procfs::ProcResult;
use procfs::process::Stat;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::time::Duration;

/// One run of one program. A later process with the same id, or this one after an exec, is another.
pub struct Process {
    pid: Pid,
    memory: ProcessMemory,
    /// The folder in `/proc`, which dies with the process.
    dir: procfs::process::Process,
    /// `/proc/PID/maps` stays with the address space that it was opened on.
    address_space: File,
}

impl Process {
    /// Takes hold of the program that `pid` runs now.
    pub fn open(pid: Pid) -> ProcResult<Self> {
        let dir = procfs::process::Process::new(pid.0)?;
        let address_space = dir.open_relative("maps")?;
        Ok(Self {
            pid,
            memory: ProcessMemory(pid),
            dir,
            address_space,
        })
    }

    /// Whether it still runs that program, so that all that was read until now came from it.
    pub fn is_unchanged(&self) -> bool {
        matches!(self.address_space.read_at(&mut [0], 0), Ok(1))
    }

    /// Its memory.
    pub fn memory(&self) -> &ProcessMemory {
        &self.memory
    }

    /// Its executable, even if that is deleted or in another mount namespace.
    pub fn executable(&self) -> ProcResult<File> {
        self.dir.open_relative("exe")
    }

    /// What it is called.
    pub fn names(&self) -> Names {
        Names::in_dir(&self.dir)
    }

    /// `/proc/PID/stat`.
    pub fn stat(&self) -> ProcResult<Stat> {
        self.dir.stat()
    }

    /// The process of which this is a thread, if it is not the first one.
    pub fn thread_of(&self) -> Option<Pid> {
        let owner = Pid(self.dir.status().ok()?.tgid);
        (owner != self.pid).then_some(owner)
    }

    /// What its time namespace adds to `CLOCK_MONOTONIC`.
    pub fn clock_offset(&self) -> u64 {
        let offsets = self.dir.open_relative("timens_offsets");
        offsets.map_or(0, crate::host::clock::namespace_offset)
    }
}

/// What a process is called, as far as the agent may know.
#[derive(Clone, Default)]
pub struct Names {
    /// Its `.service` unit, if it has one that a person chose.
    pub unit: Option<String>,
    /// The base name of its executable.
    pub exe: Option<String>,
}

impl Names {
    /// Those of whatever process has this id now.
    pub fn of(pid: Pid) -> Self {
        let dir = procfs::process::Process::new(pid.0);
        dir.as_ref().map(Self::in_dir).unwrap_or_default()
    }

    fn in_dir(dir: &procfs::process::Process) -> Self {
        let base_name = |path: std::path::PathBuf| {
            let name = path.file_name().unwrap_or_default().as_bytes();
            printable(name.strip_suffix(b" (deleted)").unwrap_or(name))
        };
        Self {
            unit: dir.cgroups().ok().and_then(|all| service::unit(&all.0)),
            exe: dir.exe().ok().map(base_name),
        }
    }

    /// Its executable, or nothing if that is not known.
    pub fn exe(&self) -> &str {
        self.exe.as_deref().unwrap_or_default()
    }

    /// Its service, unless the settings name it otherwise: its unit, else its executable.
    pub fn service(&self) -> Option<&str> {
        self.unit.as_deref().or(self.exe.as_deref())
    }
}

/// The agent's own id.
pub fn own_pid() -> Pid {
    Pid(std::process::id().cast_signed())
}

/// `/proc/PID/stat` of whatever process has this id now.
pub fn stat(pid: Pid) -> ProcResult<Stat> {
    procfs::process::Process::new(pid.0)?.stat()
}

/// How long ago a process started.
pub fn age(stat: &Stat) -> Duration {
    super::clock::uptime().saturating_sub(ticks(stat.starttime))
}

fn ticks(count: u64) -> Duration {
    Duration::from_secs(count) / procfs::ticks_per_second() as u32
}

/// The ids of all processes.
pub fn all() -> ProcResult<Vec<Pid>> {
    let id = |entry: std::fs::DirEntry| entry.file_name().to_str()?.parse().ok().map(Pid);
    let entries = std::fs::read_dir("/proc")?;
    Ok(entries.flatten().filter_map(id).collect())
}

/// How strictly Yama limits the reading of other processes, from 0 to 3.
pub fn ptrace_scope() -> u8 {
    let setting = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    setting
        .ok()
        .and_then(|text| text.trim().parse().ok())
        .unwrap_or(0)
}
