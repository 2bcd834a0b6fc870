//! Loads the kernel programs, and points them at processes.
//!
//! Every kernel object hangs on a descriptor and nothing is pinned, so all of it goes when the
//! agent does, however it ends. Features are found by trying them.

mod btf;
mod error;
mod execs;
mod iterator;
mod loader;
mod offsets;
pub mod pool;
mod syscall;
mod tracer;
mod uprobe;

pub use error::Error;
pub use execs::ExecReports;
pub use iterator::TaskIterator;
pub use tracer::Tracer;
pub use uprobe::ProbeLinks;

use aya::maps::{Map, MapData, PerCpuArray};
use aya::programs::ProgramFd;
use aya::{Ebpf, EbpfLoader};
use error::refused;
use gmp_abi::MAX_PS;
use gmp_ebpf::directory::{BUCKETS_PER_PROCESS, Bucket, bucket_of};
use gmp_ebpf::sample::{BATCH, Page};
use gmp_ebpf::target::{Hit, Target};
use gmp_ebpf::task::{Identity, Thread};
use gmp_inspect::layout::ProbeSite;
use gmp_model::ids::Pid;
use loader::Loader;
use parking_lot::Mutex;
use pool::{Lease, Pool};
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
    threads: ProgramFd,
    aggregate: Result<ProbeProgram, Error>,
    directory: Mutex<Vec<Lease<Bucket>>>,
    hits: PerCpuArray<MapData, u64>,
    targets: Arc<Pool<Target>>,
    pages: Arc<Pool<Page>>,
}

impl Kernel {
    /// Loads the programs, with room for `processes`, and starts the futex program.
    pub fn load(processes: u32) -> Result<Arc<Self>, Error> {
        let offsets = loader::types()?.task()?;
        let buckets = processes * BUCKETS_PER_PROCESS;
        let pages = processes * PAGES_PER_PROCESS + (MAX_PS / BATCH) as u32;
        let waits = (processes * WAITS_PER_PROCESS).max(MIN_WAITS);
        let mut loader = Loader::new(
            gmp_ebpf::OBJECT,
            EbpfLoader::new()
                .override_global("TASK_OFFSETS", &offsets, true)
                .override_global("BUCKETS", &buckets, true)
                .map_max_entries("DIRECTORY", buckets)
                .map_max_entries("TARGETS", processes)
                .map_max_entries("SCRATCH", processes)
                .map_max_entries("PAGES", pages)
                .map_max_entries("FUTEX_WAITS", waits),
        )?;
        let [identify, sample, threads] =
            ["identify", "sample", "threads"].map(|name| loader.iterator(name));
        let attached = loader.tracepoint("sched_switch", "sched_switch");
        let mut ebpf = loader.finish();
        attached?;

        let aggregate = ProbeProgram::load(gmp_ebpf::OBJECT, &ebpf, "aggregate");
        let mut take = |name| ebpf.take_map(name).expect("the object has this map");
        let not_mapped = refused("share the maps");
        let directory = Pool::shared(map_fd(&take("DIRECTORY")), buckets).map_err(&not_mapped)?;
        let kernel = Self {
            directory: Mutex::new(Vec::from_iter(std::iter::from_fn(|| {
                directory.lease(Bucket::default())
            }))),
            targets: Pool::shared(map_fd(&take("TARGETS")), processes).map_err(&not_mapped)?,
            pages: Pool::shared(map_fd(&take("PAGES")), pages).map_err(&not_mapped)?,
            hits: take("HITS").try_into().expect("a per-CPU array"),
            _programs: ebpf,
            identify: identify?,
            sample: sample?,
            threads: threads?,
            aggregate,
        };
        kernel.identify(crate::host::process::own_pid())?;
        Ok(Arc::new(kernel))
    }

    /// Lets `change` write the part of the directory that has `target`, given its id and index.
    fn enter<T>(&self, target: &Lease<Target>, change: fn(&Bucket, u32, u32) -> T) -> T {
        let (tgid, directory) = (target.identity.tgid as u32, self.directory.lock());
        let bucket = &directory[bucket_of(tgid, directory.len() as u32) as usize];
        change(bucket, tgid, target.index())
    }

    /// Why USDT probes cannot be used, if they cannot.
    pub fn probe_error(&self) -> Option<&Error> {
        self.aggregate.as_ref().err()
    }

    /// Whether USDT probes work only because the agent has `CAP_SYS_ADMIN`.
    pub fn probes_need_admin(&self) -> bool {
        (self.aggregate.as_ref()).is_ok_and(ProbeProgram::uses_perf_events)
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
            threads: iterate(&self.threads)?,
            target: Arc::new(self.targets.lease(target).ok_or(Error::Full)?),
            kernel: self.clone(),
        };
        let entered = self.enter(&attachment.target, Bucket::insert);
        entered.map(|()| attachment).ok_or(Error::Full)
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
    threads: TaskIterator,
    kernel: Arc<Kernel>,
}

impl Attachment {
    /// Every thread, now. A pass stops early if the thread that it has reached ends, so one that
    /// finds fewer than `expected` is made again, and the longest counts.
    pub fn threads(&self, expected: usize) -> std::io::Result<Vec<Thread>> {
        const PASSES: usize = 3;
        let mut output = self.threads.run()?;
        for _ in 1..PASSES {
            if output.len() < expected * size_of::<Thread>() {
                output = std::cmp::max_by_key(output, self.threads.run()?, Vec::len);
            }
        }
        let (records, _) = output.as_chunks::<{ size_of::<Thread>() }>();
        // SAFETY: the sizes are equal, and a `Thread` is made of integers.
        let thread = |record: &[u8; _]| unsafe { std::mem::transmute::<[u8; _], Thread>(*record) };
        Ok(records.iter().map(thread).collect())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.kernel.enter(&self.target, Bucket::remove);
    }
}

fn map_fd(map: &Map) -> std::os::fd::BorrowedFd<'_> {
    use Map::*;
    match map {
        Array(data) | PerCpuArray(data) | LruHashMap(data) | RingBuf(data) => data.fd().as_fd(),
        _ => unreachable!("the object has no other kind of map"),
    }
}
