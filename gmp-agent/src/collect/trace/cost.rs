//! Foretells what a trace will cost, from the process's own event rates.

use super::Error;
use crate::collect::Subject;
use crate::host::cpu_budget;
use crate::host::kernel::Tracer;
use crate::host::process::threads::KernelWaitMeter;
use gmp_inspect::layout::ProbeSite;
use gmp_model::facts::Total;
use procfs::process::Process;
use serde::Serialize;
use std::time::{Duration, Instant};

/// How long the rates are measured for.
const WINDOW: Duration = Duration::from_millis(200);

/// What recording adds to a probe's trap, and to a context switch, which is three events.
const PROBE_SECONDS: f64 = 400e-9;
const SWITCH_SECONDS: f64 = 450e-9;

/// A probe's cost where it cannot be measured.
const USUAL_TRAP: Duration = Duration::from_micros(1);

/// What each event takes in the file, on average.
const PROBE_BYTES: f64 = 70.0;
const SWITCH_BYTES: f64 = 90.0;
const SAMPLE_BYTES_PER_BUSY_P: f64 = 100.0;

/// What a trace is expected to cost, if the process goes on as it has.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Cost {
    /// How often the process would pass a probe that is on, were they free.
    pub probe_hits_per_second: u64,
    /// What one hit costs on this machine.
    pub nanos_per_probe_hit: Option<u64>,
    /// How often its threads get a CPU, if that is recorded.
    pub thread_switches_per_second: u64,
    /// The CPU that it uses now.
    pub process_cores: f64,
    /// The CPU that it would need on top of that, to keep its pace.
    pub added_cores: f64,
    /// How fast the file would grow.
    pub bytes_per_second: u64,
}

impl Cost {
    /// Watches the process for a moment. `trap` is the cost of a probe, if they will be on.
    pub(super) fn measure(
        subject: &Subject,
        has_kernel: bool,
        trap: Option<Duration>,
    ) -> Result<Self, Error> {
        let mut switches = KernelWaitMeter::default();
        let mut read = || {
            let (state, process) = (subject.state()?, &subject.process);
            let fire = state
                .totals
                .iter()
                .filter(|(total, _)| fires_a_probe(**total));
            let hits = fire.fold(0u64, |sum, (_, &count)| sum.wrapping_add(count));
            let switches = switches.read(process).map_or(0, |wait| wait.timeslices);
            let cpu = process.cpu_clock().unwrap_or_default().as_secs_f64();
            Ok::<_, Error>((
                Instant::now(),
                [hits as f64, switches as f64, cpu],
                state.ps.len(),
            ))
        };
        let (start, before, _) = read()?;
        std::thread::sleep(WINDOW);
        let (end, after, ps) = read()?;
        let rate = |i: usize| (after[i] - before[i]).max(0.0) / (end - start).as_secs_f64();
        let hits = trap.map_or(0.0, |_| rate(0));
        let switches = if has_kernel { rate(1) } else { 0.0 };
        let per_hit = trap.map(|trap| trap.as_secs_f64() + PROBE_SECONDS);
        let added_cores = hits * per_hit.unwrap_or(0.0) + switches * SWITCH_SECONDS;
        let pace = (ps as f64 / (rate(2) + added_cores)).min(1.0);
        let samples = rate(2).min(ps as f64) / super::recorder::SAMPLE_PERIOD.as_secs_f64();
        let of_events = pace * (hits * PROBE_BYTES + switches * SWITCH_BYTES);
        Ok(Self {
            probe_hits_per_second: hits as u64,
            nanos_per_probe_hit: per_hit.map(|seconds| (seconds * 1e9) as u64),
            thread_switches_per_second: switches as u64,
            process_cores: rate(2),
            added_cores,
            bytes_per_second: (of_events + samples * SAMPLE_BYTES_PER_BUSY_P) as u64,
        })
    }
}

fn fires_a_probe(total: Total) -> bool {
    use Total::{Handoffs, Schedules, Steals, Transitions};
    matches!(total, Transitions(..) | Schedules(_) | Steals | Handoffs)
}

/// What it costs to pass a probe. That differs tenfold between machines, so the agent tries one of its own.
pub(super) fn of_trap(tracer: &Tracer) -> Duration {
    const HITS: u32 = 500;
    let links = own_site().and_then(|site| {
        tracer
            .attach_probes(crate::host::process::own_pid(), &[site])
            .ok()
    });
    let round = |_| {
        let hit = |_| std::hint::black_box(probe_point as extern "C" fn())();
        cpu_budget::measure(|| (0..HITS).for_each(hit)).1 / HITS
    };
    let measured = links.as_ref().and_then(|_| (0..4).map(round).min());
    measured.unwrap_or(USUAL_TRAP)
}

/// The same instruction as a USDT probe has.
// SAFETY: it returns at once, and changes no register.
#[unsafe(naked)]
extern "C" fn probe_point() {
    std::arch::naked_asm!("nop", "ret")
}

fn own_site() -> Option<ProbeSite> {
    let address = (probe_point as *const ()).addr() as u64;
    let maps = Process::myself().ok()?.maps().ok()?;
    let code = (maps.iter()).find(|map| (map.address.0..map.address.1).contains(&address))?;
    Some(ProbeSite {
        probe: gmp_abi::probe::Probe::Schedule,
        offset: address - code.address.0 + code.offset,
        semaphore: 0,
    })
}
