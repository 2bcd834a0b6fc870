//! Where one process's samples and events are summed: in the kernel's maps, or else in the agent.

use super::{Error, Subject, plan};
use crate::host::kernel;
use crate::host::kernel::pool::{Lease, Pool};
use crate::host::kernel::{Attachment, Kernel, ProbeLinks};
use gmp_abi::MAX_PS;
use gmp_abi::probe::Probe;
use gmp_ebpf::sample::{BATCH, Page};
use gmp_ebpf::target::Target;
use gmp_inspect::memory::ReadError;
use gmp_model::facts::{Gap, Missing};
use parking_lot::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const MAX_PAGES: usize = MAX_PS / BATCH;

/// The totals of one process, and the kernel programs that add to them, if any do.
pub struct Aggregates {
    /// First, so that the programs lose sight of the rest before it is lent again.
    pub(super) kernel: Option<Attachment>,
    probes: Option<ProbeLinks>,
    pub(super) target: Arc<Lease<Target>>,
    page_pool: Arc<Pool<Page>>,
    pages: [OnceLock<Lease<Page>>; MAX_PAGES],
    /// What is absent for want of the kernel programs.
    pub(super) gaps: Vec<Gap>,
    /// The process's CPU clock, unless it has been sampled since that was read.
    cpu_clock: Mutex<Option<Duration>>,
}

impl Aggregates {
    /// Uses as much of `kernel` as works for this process.
    pub fn new(
        subject: &Subject,
        kernel: Result<&Arc<Kernel>, &kernel::Error>,
    ) -> Result<Self, Error> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let sample_plan = plan::sample_plan(subject)?;
        let target = |identity| Target {
            serial: SERIAL.fetch_add(1, Relaxed),
            identity,
            sample_plan,
            futex_plan: plan::futex_plan(subject),
            ..Target::default()
        };
        let pid = subject.pid();
        let attached = kernel.map_err(kernel::Error::clone).and_then(|kernel| {
            let attachment = kernel.attach(pid, target(kernel.identify(pid)?))?;
            Ok((kernel, attachment))
        });
        let aggregates = match attached {
            Ok((kernel, attachment)) => {
                let mut aggregates = Self::over(attachment.target.clone(), kernel.pages().clone());
                aggregates.kernel = Some(attachment);
                aggregates.attach_probes(subject, kernel);
                aggregates
            }
            Err(why) => {
                let target = Pool::private(1)
                    .map_err(ReadError::Other)?
                    .lease(target(<_>::default()));
                let pages = Pool::private(MAX_PAGES as u32).map_err(ReadError::Other)?;
                let mut aggregates = Self::over(Arc::new(target.expect("the pool is new")), pages);
                aggregates.gaps.push(Missing::FutexWaits.because(&why));
                if !subject.layout().probes.is_empty() {
                    aggregates.gaps.push(Missing::Probes.because(&why));
                }
                aggregates
            }
        };
        // Everything above named the process by its id.
        subject
            .process
            .is_unchanged()
            .then_some(aggregates)
            .ok_or(Error::ENDED)
    }

    fn over(target: Arc<Lease<Target>>, page_pool: Arc<Pool<Page>>) -> Self {
        Self {
            kernel: None,
            probes: None,
            target,
            page_pool,
            pages: [const { OnceLock::new() }; MAX_PAGES],
            gaps: Vec::new(),
            cpu_clock: Mutex::default(),
        }
    }

    fn attach_probes(&mut self, subject: &Subject, kernel: &Kernel) {
        use Probe::{CasgstatusSampled, ScheduleSampled, StealSampled};
        let mut sites = subject.layout().probes.clone();
        sites.retain(|site| {
            matches!(
                site.probe,
                CasgstatusSampled | ScheduleSampled | StealSampled
            )
        });
        if !sites.is_empty() {
            match kernel.attach_probes(subject.pid(), &sites) {
                Ok(links) => self.probes = Some(links),
                Err(why) => self.gaps.push(Missing::Probes.because(&why)),
            }
        }
    }

    /// Whether the kernel programs vouch that no thread has run since the last sample began.
    pub fn has_not_run(&self) -> bool {
        self.kernel.is_some() && self.target.has_run.get() == 0
    }

    /// Whether the last sample found the process suspended.
    pub(super) fn is_suspended(&self) -> bool {
        self.target.sampled.is_suspended.get() != 0
    }

    /// Starts to look out for the next run.
    pub(super) fn begin_sample(&self) {
        self.target.has_run.set(0);
        self.target.sampled.idle_until.set(0);
        *self.cpu_clock.lock() = None;
    }

    /// The process's CPU clock. It takes no system call while the process is idle.
    pub fn cpu_clock(&self, subject: &Subject) -> Option<Duration> {
        let mut known = self.cpu_clock.lock();
        *known = known
            .filter(|_| self.has_not_run())
            .or_else(|| subject.process.cpu_clock());
        *known
    }

    pub(super) fn has_probes(&self) -> bool {
        self.probes.is_some()
    }

    /// The totals of a batch of Ps, which are given room when they are first sampled.
    pub(super) fn page(&self, batch: usize) -> Option<&Lease<Page>> {
        let page = self.pages.get(batch)?;
        if page.get().is_none() {
            page.set(self.page_pool.lease(Page::default())?).ok();
        }
        page.get()
    }

    pub(super) fn pages(&self) -> impl Iterator<Item = &Page> {
        self.pages
            .iter()
            .map_while(|page| page.get().map(|page| &**page))
    }

    /// The finished futex waits so far, timed or not.
    pub(super) fn futex_waits(&self) -> u64 {
        let buckets = self
            .target
            .futex_waits
            .iter()
            .flat_map(|kind| &kind.buckets);
        buckets.map(|count| count.get()).sum()
    }
}
