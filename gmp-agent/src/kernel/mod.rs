//! Loads the kernel programs, and points them at processes.
//!
//! Every kernel object hangs on a descriptor and nothing is pinned, so all of it goes when the
//! agent does, however it ends. Features are found by trying them.

mod btf;
mod error;
mod iterator;
mod offsets;
pub mod pool;
mod syscall;
mod tracer;
mod uprobe;

pub use error::Error;
pub use iterator::TaskIterator;
pub use tracer::Tracer;
pub use uprobe::ProbeLinks;

use crate::ids::Pid;
use crate::layout::ProbeSite;
use aya::maps::{HashMap, Map, MapData, PerCpuArray};
use aya::programs::{BtfTracePoint, Iter, ProgramFd};
use aya::{Btf, Ebpf, EbpfLoader};
use error::{refused, require};
use gmp_abi::MAX_PS;
use gmp_ebpf::sample::{BATCH, Page};
use gmp_ebpf::target::{Hit, Target};
use gmp_ebpf::task::Identity;
use parking_lot::Mutex;
use pool::{Lease, Pool};
use rustix::thread::CapabilitySet;
use std::os::fd::AsFd;
use std::sync::Arc;
use uprobe::ProbeProgram;

/// Pages of Ps for each process, on average: enough for 128 Ps.
const PAGES_PER_PROCESS: u32 = 8;

/// The futex waits that can be timed at once, for each process on average.
const WAITS_PER_PROCESS: u32 = 16;

/// The same, at least: more than the threads that either runtime allows a process by default.
const MIN_WAITS: u32 = 16_384;

/// The loaded programs and their maps.
pub struct Kernel {
    /// Holds the `sched_switch` link.
    _programs: Ebpf,
    identify: ProgramFd,
    sample: ProgramFd,
    census: ProgramFd,
    aggregate: Result<ProbeProgram, Error>,
    watched: Mutex<HashMap<MapData, u32, u32>>,
    hits: PerCpuArray<MapData, u64>,
    targets: Arc<Pool<Target>>,
    pages: Arc<Pool<Page>>,
}

impl Kernel {
    /// Loads the programs, with room for `processes`, and starts the futex program.
    pub fn load(processes: u32) -> Result<Arc<Self>, Error> {
        require(
            CapabilitySet::BPF | CapabilitySet::PERFMON,
            "CAP_BPF and CAP_PERFMON",
        )?;
        let loaded = Self::load_programs(processes);
        // SAFETY: it only returns free pages, of which the kernel's parsed types leave many.
        unsafe { libc::malloc_trim(0) };
        let kernel = loaded?;
        kernel.identify(Pid::own())?;
        Ok(Arc::new(kernel))
    }

    fn load_programs(processes: u32) -> Result<Self, Error> {
        let offsets = offsets::Types::read()?.task()?;
        let pages = processes * PAGES_PER_PROCESS + (MAX_PS / BATCH) as u32;
        let mut ebpf = EbpfLoader::new()
            .btf(None)
            .override_global("TASK_OFFSETS", &offsets, true)
            .map_max_entries("WATCHED", processes)
            .map_max_entries("TARGETS", processes)
            .map_max_entries("SCRATCH", processes)
            .map_max_entries("PAGES", pages)
            .map_max_entries(
                "FUTEX_WAITS",
                (processes * WAITS_PER_PROCESS).max(MIN_WAITS),
            )
            .load(gmp_ebpf::OBJECT)
            .map_err(refused("make the maps"))?;

        // Not before now, when the loader's own copy of it is gone.
        let btf = Btf::from_sys_fs().map_err(|error| Error::Btf(error.to_string()))?;
        let not_loaded = refused("load the programs, which need Linux 6.1");
        let mut iterator = |name| {
            let program: &mut Iter = program(&mut ebpf, name);
            program.load("task", &btf).map_err(&not_loaded)?;
            let fd = program.fd().map_err(&not_loaded)?.try_clone();
            fd.map_err(refused("copy a descriptor"))
        };
        let (identify, sample) = (iterator("identify")?, iterator("sample")?);
        let census = iterator("census")?;
        let switch: &mut BtfTracePoint = program(&mut ebpf, "sched_switch");
        switch.load("sched_switch", &btf).map_err(&not_loaded)?;
        switch.attach().map_err(&not_loaded)?;

        let aggregate = ProbeProgram::load(gmp_ebpf::OBJECT, &ebpf, "aggregate");
        let mut take = |name| ebpf.take_map(name).expect("the object has this map");
        let not_mapped = refused("share the maps");
        Ok(Self {
            targets: Pool::shared(map_fd(&take("TARGETS")), processes).map_err(&not_mapped)?,
            pages: Pool::shared(map_fd(&take("PAGES")), pages).map_err(&not_mapped)?,
            watched: Mutex::new(take("WATCHED").try_into().expect("a hash map")),
            hits: take("HITS").try_into().expect("a per-CPU array"),
            _programs: ebpf,
            identify,
            sample,
            census,
            aggregate,
        })
    }

    /// Why USDT probes cannot be used, if they cannot.
    pub fn probe_error(&self) -> Option<&Error> {
        self.aggregate.as_ref().err()
    }

    /// How often each program has run on a watched process's time.
    pub fn hits(&self) -> impl Iterator<Item = (Hit, u64)> {
        let total = |hit| Some((hit, self.hits.get(&(hit as u32), 0).ok()?.iter().sum()));
        Hit::ALL.into_iter().filter_map(total)
    }

    /// Where the totals of Ps are kept.
    pub fn pages(&self) -> &Arc<Pool<Page>> {
        &self.pages
    }

    /// How the kernel knows the process that has this id in the agent's namespace.
    pub fn identify(&self, pid: Pid) -> Result<Identity, Error> {
        let output = TaskIterator::new(&self.identify, pid).and_then(|tasks| tasks.run());
        let output = output.map_err(refused("iterate over a process"))?;
        match output.as_chunks() {
            ([tgid, start_time, exec_id], []) => Ok(Identity {
                tgid: u64::from_ne_bytes(*tgid),
                start_time: u64::from_ne_bytes(*start_time),
                exec_id: u64::from_ne_bytes(*exec_id),
            }),
            _ => Err(Error::Unsupported("limit an iterator to a process")),
        }
    }

    /// Puts `target` in the maps, where the programs find it until the attachment is dropped.
    pub fn attach(self: &Arc<Self>, pid: Pid, target: Target) -> Result<Attachment, Error> {
        let iterate =
            |program| TaskIterator::new(program, pid).map_err(refused("make an iterator"));
        let attachment = Attachment {
            sample: iterate(&self.sample)?,
            census: iterate(&self.census)?,
            target: Arc::new(self.targets.lease(target).ok_or(Error::Full)?),
            kernel: self.clone(),
        };
        let (tgid, index) = attachment.entry();
        let inserted = self.watched.lock().insert(tgid, index, 0);
        inserted.map_err(refused("add to a map"))?;
        Ok(attachment)
    }

    /// Turns on the probes at `sites` in one process, and feeds them to its target.
    pub fn attach_probes(&self, pid: Pid, sites: &[ProbeSite]) -> Result<ProbeLinks, Error> {
        self.aggregate
            .as_ref()
            .map_err(Error::clone)?
            .attach(pid, sites)
    }
}

/// One process, as the kernel programs know it.
pub struct Attachment {
    /// Its entry in the maps.
    pub target: Arc<Lease<Target>>,
    /// Each read takes the step that the target requests.
    pub sample: TaskIterator,
    /// Each run counts the threads that wait on a futex.
    pub census: TaskIterator,
    kernel: Arc<Kernel>,
}

impl Attachment {
    fn entry(&self) -> (u32, u32) {
        (self.target.identity.tgid as u32, self.target.index())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let (tgid, index) = self.entry();
        let mut watched = self.kernel.watched.lock();
        // After an exec the id may already lead to the new program's target.
        if watched.get(&tgid, 0).is_ok_and(|found| found == index) {
            watched.remove(&tgid).ok();
        }
    }
}

fn program<'a, P>(ebpf: &'a mut Ebpf, name: &str) -> P
where
    P: TryFrom<&'a mut aya::programs::Program, Error: std::fmt::Debug>,
{
    let program = ebpf.program_mut(name).expect("the object has this program");
    program.try_into().expect("the program has this type")
}

fn map_fd(map: &Map) -> std::os::fd::BorrowedFd<'_> {
    use Map::*;
    match map {
        Array(data) | PerCpuArray(data) | HashMap(data) | LruHashMap(data) | RingBuf(data) => {
            data.fd().as_fd()
        }
        _ => unreachable!("the object has no other kind of map"),
    }
}
