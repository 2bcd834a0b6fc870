//! The metrics of one process.

use super::catalog::Metric;
use super::points::Points;
use gmp_abi::{GStatus, MState, WaitReason};
use gmp_model::diagnosis::Cause;
use gmp_model::facts::{Dump, FutexKind, Observation, Reading, Sums, Total};
use gmp_model::record::Snapshot;

pub fn points<'a>(snapshot: &Snapshot, reading: &'a Reading) -> Points<'a> {
    let (program, labels) = (&snapshot.program, &snapshot.labels);
    let mut points = Points::labelled(&[
        ("service", &labels.service),
        ("runtime", program.runtime.name()),
        ("replica", &labels.replica.to_string()),
    ]);
    let pid = snapshot.key.pid.to_string();
    let info = [
        ("pid", &*pid),
        ("version", &program.version),
        ("exe", &program.exe),
    ];
    points.count(Metric::Info, &info, 1);
    points.histogram(Metric::Latency, &[], reading.latency());
    sums(&mut points, &reading.sums);
    scheduler(&mut points, &reading.observed);
    kernel(&mut points, &reading.observed);
    for (cause, holds) in Cause::ALL.iter().zip(snapshot.states) {
        points.count(
            Metric::Finding,
            &[("cause", cause.name())],
            holds.map(u64::from),
        );
    }
    if let Some(dump) = &snapshot.dump {
        waiting(&mut points, dump, &program.wait_reasons);
    }
    points
}

fn sums<'a>(points: &mut Points<'a>, sums: &'a Sums) {
    for p in &sums.ps {
        let labels = [("p", &*p.id.to_string())];
        points.count(Metric::PRunqueue, &labels, p.runqueue);
        points.number(Metric::PRunqueueSeconds, &labels, p.runqueue_seconds);
        points.number(Metric::PBusy, &labels, p.busy_seconds);
    }
    points.count(Metric::GlobalRunqueue, &[], sums.global_runqueue);
    points.number(
        Metric::GlobalRunqueueSeconds,
        &[],
        sums.global_runqueue_seconds,
    );
    points.number(Metric::Pressure, &[], sums.pressure_seconds);
    points.number(Metric::Spinning, &[], sums.spinning_seconds);
    points.histogram(Metric::Depth, &[], &sums.depth);
    points.histogram(Metric::TimerLateness, &[], &sums.timer_lateness);
    if let Some(probes) = &sums.probes {
        points.histogram(Metric::Run, &[], &probes.run);
        points.histogram(Metric::StealSize, &[], &probes.steal_size);
    }
    for (kind, waits) in FutexKind::ALL.iter().zip(sums.futex_waits.iter().flatten()) {
        points.histogram(Metric::FutexWait, &[("kind", kind.name())], waits);
    }
}

fn scheduler(points: &mut Points, observed: &Observation) {
    points.count(Metric::Maxprocs, &[], u64::from(observed.maxprocs));
    points.count(Metric::Goroutines, &[], observed.goroutines);
    for (state, count) in MState::ALL.into_iter().zip(observed.threads) {
        if state != MState::Exited {
            points.count(
                Metric::Threads,
                &[("state", state.name())],
                u64::from(count),
            );
        }
    }
    for (p, stolen) in &observed.stolen {
        points.count(Metric::PStolen, &[("p", &p.to_string())], *stolen);
    }
    for (&total, &count) in &observed.totals {
        let seconds = count as f64 / 1e9;
        match total {
            Total::Goroutines => {}
            Total::GoroutinesCreated => points.count(Metric::Created, &[], count),
            Total::MutexWaitNanos => points.number(Metric::MutexWait, &[], seconds),
            Total::StopTheWorldNanos => points.number(Metric::StopTheWorld, &[], seconds),
            Total::Preemptions => points.count(Metric::Preemptions, &[], count),
            Total::CgoCalls => points.count(Metric::CgoCalls, &[], count),
            Total::Handoffs => points.count(Metric::Handoffs, &[], count),
            Total::Steals => points.count(Metric::StealAttempts, &[("result", "success")], count),
            Total::FailedSteals => {
                points.count(Metric::StealAttempts, &[("result", "empty")], count)
            }
            Total::Schedules(from) => {
                points.count(Metric::Schedules, &[("source", from.name())], count)
            }
            Total::Transitions(from, to) if count > 0 || is_usual(from, to) => {
                let labels = [("from", from.name()), ("to", to.name())];
                points.count(Metric::Transitions, &labels, count);
            }
            Total::Transitions(..) => {}
        }
    }
}

/// A reason that the runtime does not have gets no series.
fn waiting(points: &mut Points, dump: &Dump, reasons: &[WaitReason]) {
    for kind in WaitReason::ALL {
        let count = dump.waiting_for(kind);
        if count > 0 || reasons.contains(&kind) {
            points.count(Metric::Waiting, &[("reason", kind.name())], count);
        }
    }
    points.number(
        Metric::WalkAge,
        &[],
        (crate::host::clock::now() - dump.started).as_secs_f64(),
    );
}

/// The other transitions are impossible or nearly so, and get a series only once they happen.
fn is_usual(from: GStatus, to: GStatus) -> bool {
    use GStatus::*;
    matches!(
        (from, to),
        (Dead | Waiting | Running, Runnable)
            | (Runnable | Syscall, Running)
            | (Running, Waiting | Syscall | Dead)
    )
}

fn kernel(points: &mut Points, observed: &Observation) {
    for (kind, &count) in FutexKind::ALL
        .iter()
        .zip(observed.futex_waiters.iter().flatten())
    {
        points.count(Metric::FutexWaiters, &[("kind", kind.name())], count);
    }
    for (mode, time) in [("user", observed.cpu.user), ("system", observed.cpu.system)] {
        points.number(Metric::Cpu, &[("mode", mode)], time.as_secs_f64());
    }
    if let Some(wait) = observed.kernel_wait {
        points.number(Metric::KernelWait, &[], wait.time.as_secs_f64());
        points.count(Metric::Timeslices, &[], wait.timeslices);
    }
    if let Some(quota) = observed.quota {
        points.number(Metric::Throttled, &[], quota.throttled.as_secs_f64());
        points.number(Metric::CpuLimit, &[], quota.cores);
        let cgroup = [("cgroup", &*quota.cgroup.to_string())];
        points.count(Metric::CpuLimitInfo, &cgroup, quota.cores.map(|_| 1));
    }
}
