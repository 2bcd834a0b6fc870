//! Loads the tracing programs for one process, and reads their ring.

use super::error::{Error, refused};
use super::loader::{self, Loader};
use super::pool::{Lease, Pool};
use super::uprobe::{ProbeLinks, ProbeProgram};
use super::{TaskIterator, map_fd};
use crate::host::clock;
use aya::maps::{MapData, RingBuf};
use aya::{Ebpf, EbpfLoader};
use gmp_ebpf::TRACE_OBJECT;
use gmp_ebpf::futex::FutexPlan;
use gmp_ebpf::trace::{Event, GPlan, Recording};
use gmp_inspect::layout::ProbeSite;
use gmp_model::ids::Pid;

/// Each program, and its tracepoint.
const TRACEPOINTS: [(&str, &str); 3] = [
    ("trace_switch", "sched_switch"),
    ("trace_wakeup", "sched_wakeup"),
    ("trace_birth", "sched_wakeup_new"),
];

/// The tracing programs, pointed at one process. The recording starts paused.
pub struct Tracer {
    /// Holds the tracepoints' links.
    _programs: Ebpf,
    probe: Result<ProbeProgram, Error>,
    survey: TaskIterator,
    recording: Lease<Recording>,
    ring: RingBuf<MapData>,
    /// The recording's count of missed events when it last resumed.
    missed_before: u64,
}

impl Tracer {
    /// Loads the programs, and attaches all but the one for probes.
    pub fn load(
        pid: Pid,
        futex_plan: FutexPlan,
        g_plan: GPlan,
        ring_bytes: u32,
    ) -> Result<Self, Error> {
        let types = loader::types()?;
        let (task, thread) = (types.task()?, types.thread()?);
        drop(types);
        let mut loader = Loader::new(
            TRACE_OBJECT,
            EbpfLoader::new()
                .override_global("TASK_OFFSETS", &task, true)
                .override_global("THREAD_OFFSETS", &thread, true)
                .map_max_entries("EVENTS", ring_bytes),
        )?;

        let shared = loader.ebpf.map("RECORDING");
        let shared = shared.expect("the object has this map");
        let pool = Pool::shared(map_fd(shared), 1).map_err(refused("share the maps"))?;
        let recording = pool.lease(Recording {
            futex_plan,
            g_plan,
            ..Recording::default()
        });
        let recording = recording.expect("the pool is new");
        recording.paused_at.set(clock::monotonic());

        let survey = TaskIterator::new(&loader.iterator("trace_survey")?, pid);
        let survey = survey.map_err(refused("make an iterator"))?;
        let tgid = survey.run().map_err(refused("iterate over a process"))?;
        let tgid = tgid.try_into().map(u32::from_ne_bytes);
        let tgid = tgid.or(Err(Error::Unsupported("limit an iterator to a process")))?;
        recording.tgid.set(tgid.into());
        for (name, tracepoint) in TRACEPOINTS {
            loader.tracepoint(name, tracepoint)?;
        }

        let mut ebpf = loader.finish();
        let probe = ProbeProgram::load(TRACE_OBJECT, &ebpf, "trace_probe");
        let ring = ebpf.take_map("EVENTS").expect("the object has this map");
        Ok(Self {
            ring: ring.try_into().map_err(refused("share the ring"))?,
            _programs: ebpf,
            probe,
            survey,
            recording,
            missed_before: 0,
        })
    }

    /// Why USDT probes cannot be used, if they cannot.
    pub fn probe_error(&self) -> Option<&Error> {
        self.probe.as_ref().err()
    }

    /// Turns on the probes at `sites` in `pid`. Only those of the traced process are recorded.
    pub fn attach_probes(&self, pid: Pid, sites: &[ProbeSite]) -> Result<ProbeLinks, Error> {
        self.probe
            .as_ref()
            .map_err(Error::clone)?
            .attach(pid, sites)
    }

    /// Takes the oldest event from the ring.
    pub fn next_event(&mut self) -> Option<Event> {
        let record = self.ring.next()?;
        assert_eq!(record.len(), size_of::<Event>());
        // SAFETY: there are enough bytes, and an event is made of integers.
        Some(unsafe { record.as_ptr().cast::<Event>().read_unaligned() })
    }

    /// When the recording paused, if it has. An event that does not fit in the ring pauses it.
    pub fn paused_at(&self) -> Option<u64> {
        Some(self.recording.paused_at.get()).filter(|&time| time != 0)
    }

    /// The events that were not recorded since the recording last resumed.
    pub fn missed(&self) -> u64 {
        self.recording.missed.get() - self.missed_before
    }

    /// Records from now on, starting with the waits that are under way. Returns how many events
    /// the pause cost, and a time after which none is missing.
    pub fn resume(&mut self) -> (u64, u64) {
        self.recording.paused_at.set(0);
        let (missed, now) = (self.missed(), clock::monotonic());
        self.missed_before += missed;
        if let Err(error) = self.survey.run() {
            tracing::debug!("cannot survey the threads: {error}");
        }
        (missed, now)
    }
}
