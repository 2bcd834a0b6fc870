//! The agent's own cost and blind spots.

use super::budget::Tier;
use super::catalog::Metric;
use super::points::Points;
use crate::fleet::Fleet;

/// More than [`points`] ever makes. The series budget sets them aside.
pub const MAX_SERIES: usize = 32;

/// What one scrape holds of the watched processes.
#[derive(Default)]
pub struct Coverage {
    pub observed: usize,
    /// Watched, but with no valid reading.
    pub unreadable: usize,
    /// The same, while the agent is short of descriptors.
    pub postponed: usize,
    pub series: usize,
    pub dropped: [usize; Tier::ALL.len()],
}

pub fn points(fleet: &Fleet, coverage: &Coverage) -> Points<'static> {
    let mut points = Points::default();
    points.count(
        Metric::AgentBuild,
        &[("version", env!("CARGO_PKG_VERSION"))],
        1,
    );

    let unwatched = fleet.unwatched();
    for (state, watched) in [
        ("observed", coverage.observed),
        ("unsupported", coverage.unreadable),
        ("denied", 0),
        ("postponed", coverage.postponed),
    ] {
        let refused = unwatched
            .iter()
            .filter(|process| process.refusal.state() == state);
        points.count(
            Metric::AgentProcesses,
            &[("state", state)],
            (watched + refused.count()) as u64,
        );
    }

    let kernel = fleet.kernel().ok();
    let has_ebpf = kernel.is_some();
    let has_probes = kernel.is_some_and(|kernel| kernel.probe_error().is_none());
    points.count(Metric::AgentEbpf, &[], u64::from(has_ebpf));
    for (feature, has) in [
        ("sampler", Some(has_ebpf)),
        ("probes", Some(has_probes)),
        ("futex", Some(has_ebpf)),
        ("starts", fleet.exec_reports().map(|loaded| loaded.is_ok())),
    ] {
        points.count(
            Metric::AgentFeature,
            &[("feature", feature)],
            has.map(u64::from),
        );
    }
    for (hit, count) in kernel.iter().flat_map(|kernel| kernel.hits()) {
        points.count(Metric::AgentProbeHits, &[("probe", hit.name())], count);
    }

    let counters = fleet.counters();
    points.count(Metric::AgentSamples, &[], counters.samples.get());
    for (kind, count) in [
        ("sample", &counters.failed_samples),
        ("observation", &counters.failed_observations),
        ("stuck", &counters.threads.stuck),
        ("panic", &counters.threads.panics),
        ("shortage", &counters.shortages),
    ] {
        points.count(Metric::AgentErrors, &[("kind", kind)], count.get());
    }

    points.count(Metric::AgentStalled, &[], fleet.stalled().len() as u64);

    points.count(Metric::AgentSeries, &[], coverage.series as u64);
    for (tier, count) in Tier::ALL.iter().zip(coverage.dropped) {
        points.count(Metric::AgentDropped, &[("tier", tier.name())], count as u64);
    }
    points.number(
        Metric::AgentCpu,
        &[],
        crate::host::clock::process_cpu().as_secs_f64(),
    );
    let memory = procfs::process::Process::myself().and_then(|me| me.statm());
    let resident = memory
        .ok()
        .map(|pages| pages.resident * gmp_inspect::arch::PAGE as u64);
    points.count(Metric::AgentResident, &[], resident);
    points
}
