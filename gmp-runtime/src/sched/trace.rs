//! The scheduler's state as text, for `GMP_DEBUG`. Each figure is read at a moment of its own.

use super::{P, Scheduler, SharedM};
use crate::atomic::Ordering::Relaxed;
use crate::builder::StartError;
use crate::clock::{MILLISECOND, NEVER, SECOND};
use crate::goroutine::{G, slab};
use gmp_abi::{GStatus, MState, WaitReason};
use std::fmt::{self, Display, Formatter};
use std::io::Write;
use std::panic::Location;

/// Prints the scheduler's state to stderr, once in each period.
#[derive(Debug, PartialEq)]
pub(crate) struct Trace {
    period: u64,
    detail: bool,
    start: u64,
    next: u64,
}

impl Trace {
    /// The trace that `GMP_DEBUG` asks for, if any, of a runtime that starts at `now`.
    pub(crate) fn from_environment(now: u64) -> Result<Option<Self>, StartError> {
        let text = std::env::var_os("GMP_DEBUG").unwrap_or_default();
        let (mut period, mut detail) = (None, false);
        for item in text.to_string_lossy().split(',').map(str::trim) {
            let (name, value) = match item.split_once('=') {
                Some((name, value)) => (name, Some(value.parse::<u32>())),
                None => (item, None),
            };
            match (name, value) {
                ("", None) => {}
                ("schedtrace", None) => period = Some(SECOND),
                ("schedtrace", Some(Ok(millis))) => period = Some(u64::from(millis) * MILLISECOND),
                ("scheddetail", None | Some(Ok(1))) => detail = true,
                ("scheddetail", Some(Ok(0))) => detail = false,
                _ => {
                    return Err(StartError::Environment {
                        variable: "GMP_DEBUG",
                        value: item.into(),
                        expected: "schedtrace=MILLISECONDS or scheddetail=1",
                    });
                }
            }
        }
        let period = period.or(detail.then_some(SECOND));
        Ok(period.filter(|&period| period != 0).map(|period| Self {
            period,
            detail,
            start: now,
            next: now,
        }))
    }

    /// Prints a report if one is due, and returns when the next is.
    pub(crate) fn print(&mut self, scheduler: &Scheduler, now: u64) -> u64 {
        if now >= self.next {
            let uptime = now - self.start;
            let report = fmt::from_fn(|f| scheduler.report(f, uptime, self.detail));
            std::io::stderr()
                .write_all(report.to_string().as_bytes())
                .ok();
            self.next = now + self.period - uptime % self.period;
        }
        self.next
    }
}

impl Scheduler {
    fn report(&self, f: &mut Formatter<'_>, uptime: u64, detail: bool) -> fmt::Result {
        let ms = self.lock_idle().members.clone();
        let count = |state| ms.iter().filter(|m| m.state() == state).count();
        let figures = [
            ("maxprocs", self.maxprocs()),
            ("idleprocs", self.idle_ps().load(Relaxed) as usize),
            ("threads", ms.len()),
            ("spinningthreads", count(MState::Spinning)),
            ("idlethreads", count(MState::Idle)),
            ("syscallthreads", count(MState::Syscall)),
            ("detachedthreads", count(MState::Detached)),
            ("goroutines", self.goroutines()),
            ("runqueue", self.global_len().load(Relaxed) as usize),
        ];
        write!(f, "SCHED {}ms:", uptime / MILLISECOND)?;
        for (name, figure) in figures {
            write!(f, " {name}={figure}")?;
        }
        let queues: Vec<_> = self.ps().map(|p| queued(p).to_string()).collect();
        writeln!(f, " [{}]", queues.join(" "))?;
        if detail {
            self.ps().try_for_each(|p| describe_p(f, p))?;
            ms.iter().try_for_each(|m| describe_m(f, m))?;
            for g in self.live_gs() {
                writeln!(f, "  G{}: {}", g.id(), describe_g(g))?;
            }
        }
        Ok(())
    }

    /// This runtime's goroutines.
    pub(super) fn live_gs(&self) -> impl Iterator<Item = &'static G> {
        slab::all().filter(|g| {
            let state = g.state();
            !state.is(GStatus::Dead) && state.scheduler() == self.index
        })
    }
}

fn queued(p: &P) -> u32 {
    p.queue.ring_len() + u32::from(p.record.runnext.load(Relaxed) != 0)
}

fn or_none(id: Option<impl Display>) -> String {
    id.map_or("none".into(), |id| id.to_string())
}

fn describe_p(f: &mut Formatter<'_>, p: &P) -> fmt::Result {
    let (status, ticks) = (p.status().name(), p.ticks.load(Relaxed));
    let m = or_none(p.holder().map(|m| m.record.id.load(Relaxed)));
    let (id, queued, timers) = (p.id, queued(p), p.timers.next() != NEVER);
    writeln!(
        f,
        "  P{id}: status={status} schedtick={ticks} m={m} runqsize={queued} timers={timers}"
    )
}

fn describe_m(f: &mut Formatter<'_>, m: &SharedM) -> fmt::Result {
    let (id, state, tid) = (m.record.id.load(Relaxed), m.state().name(), m.tid());
    let (p, g) = (
        or_none(m.p().map(|p| p.id)),
        or_none(m.goroutine().map(G::id)),
    );
    // SAFETY: the field holds 0 or the address of a G.
    let locked = or_none(unsafe { G::at(m.record.locked_g.load(Relaxed)) }.map(G::id));
    writeln!(
        f,
        "  M{id}: state={state} tid={tid} p={p} curg={g} lockedg={locked}"
    )
}

/// What a goroutine does, and what it is.
pub(super) fn describe_g(g: &G) -> impl Display {
    fmt::from_fn(|f| {
        let status = g.state().status();
        write!(f, "[{}", status.name())?;
        if status == GStatus::Waiting {
            let reason = gmp_abi::PackedWait(g.record.wait.load(Relaxed)).reason();
            write!(f, ": {}", reason.unwrap_or(WaitReason::Other).name())?;
            let site = g.record.wait_site.load(Relaxed) as usize;
            // SAFETY: the field holds 0 or the address of a static location.
            let site = unsafe { std::ptr::with_exposed_provenance::<Location>(site).as_ref() };
            site.map_or(Ok(()), |site| write!(f, " at {site}"))?;
        }
        write!(f, "] {}", g.identity())
    })
}
