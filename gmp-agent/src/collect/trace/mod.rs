//! Records a timeline of one process, in Perfetto's format.
//!
//! There are three sources, and a trace uses those that the layout and the agent's privileges allow:
//! samples of the scheduler, the kernel's context switches, and the runtime's full-rate probes.
//! [`Trace::prepare`] chooses them and foretells the [`Cost`]; the process pays nothing until
//! [`Trace::record`].

mod cost;
mod proto;
mod recorder;
mod timeline;
mod writer;

pub use cost::Cost;
pub use recorder::{Limits, Progress, Stop};
pub use timeline::{Count, Counts};

use crate::collect::Subject;
use crate::host::kernel;
use crate::host::kernel::Tracer;
use gmp_abi::probe::Probe;
use gmp_ebpf::trace::GPlan;
use gmp_inspect::layout::ProbeSite;
use gmp_model::facts::{Gap, Missing};
use recorder::Recorder;
use std::io::{self, Write};
use std::ops::ControlFlow;

/// Why there is no trace.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The scheduler could not be read.
    #[error(transparent)]
    Read(#[from] gmp_inspect::Error),
    /// The probes could be loaded, and not turned on.
    #[error("{0} (--sampled does without them)")]
    Probes(kernel::Error),
    /// The file could not be written.
    #[error("the trace cannot be written: {0}")]
    Write(#[from] io::Error),
}

/// A trace that is ready to start.
pub struct Trace<'a> {
    /// What it is expected to cost.
    pub cost: Cost,
    /// What it will lack, and why.
    pub missing: Vec<Gap>,
    subject: &'a Subject,
    tracer: Option<Tracer>,
    sites: Vec<ProbeSite>,
}

impl<'a> Trace<'a> {
    /// Loads what it can. Events will wait for the agent in a buffer of `buffer_bytes`.
    pub fn prepare(
        subject: &'a Subject,
        use_probes: bool,
        buffer_bytes: u32,
    ) -> Result<Self, Error> {
        use Probe::{Casgstatus, Handoff, Schedule, Steal};
        let plans = (super::plan::futex_plan(subject), g_plan(subject));
        let tracer = Tracer::load(subject.pid(), plans.0, plans.1, buffer_bytes);
        let mut sites = subject.layout().probes.clone();
        sites.retain(|site| matches!(site.probe, Casgstatus | Schedule | Steal | Handoff));
        let no_probes = match tracer.as_ref().map(Tracer::probe_error) {
            _ if sites.is_empty() => Some("the program has no probes".into()),
            _ if !use_probes => Some("the probes were left off".into()),
            Err(why) | Ok(Some(why)) => Some(why.to_string()),
            Ok(None) => None,
        };
        if no_probes.is_some() {
            sites.clear();
        }
        let missing = [
            no_probes.map(|why: String| Missing::TracedGoroutines.because(why)),
            (tracer.as_ref().err()).map(|why| Missing::TracedThreads.because(why)),
        ];
        let tracer = tracer.ok();
        let trap = tracer
            .as_ref()
            .filter(|_| !sites.is_empty())
            .map(cost::of_trap);
        Ok(Self {
            // This also checks that the id still meant the same process when the tracer used it.
            cost: Cost::measure(subject, tracer.is_some(), trap)?,
            missing: missing.into_iter().flatten().collect(),
            subject,
            tracer,
            sites,
        })
    }

    /// Records to `file` until a limit is reached, the process ends or `watch` says to stop.
    /// `watch` is called as the recording starts, and then every few milliseconds.
    pub fn record(
        self,
        limits: Limits,
        file: &mut impl Write,
        watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Stop, Progress), Error> {
        let tracer = self.tracer.as_ref().filter(|_| !self.sites.is_empty());
        let probes = tracer.map(|tracer| tracer.attach_probes(self.subject.pid(), &self.sites));
        if !self.subject.process.is_unchanged() {
            return Err(gmp_inspect::Error::ENDED.into());
        }
        let probes = probes.transpose().map_err(Error::Probes)?;
        Ok(Recorder::start(self.subject, self.tracer, probes, limits).run(file, watch)?)
    }
}

fn g_plan(subject: &Subject) -> GPlan {
    let layout = subject.layout();
    layout.walk.as_ref().map_or(GPlan::default(), |walk| GPlan {
        all_ms: subject.bias.apply(layout.ms.head).0,
        next: layout.ms.next.offset.into(),
        tid: layout.ms.tid.offset.into(),
        p: layout.ms.p.offset.into(),
        g: layout.ms.g.offset.into(),
        id: layout.gs.id.offset.into(),
        start: walk.start().offset.into(),
        reason: walk.reason.offset.into(),
    })
}
