//! Runs a recording: samples on a clock, merges the samples with the kernel's events, and stops.

use super::timeline::{Counts, Timeline};
use crate::collect::Subject;
use crate::host::clock;
use crate::host::cpu_budget::CpuBudget;
use crate::host::kernel::{ProbeLinks, Tracer};
use gmp_model::facts::State;
use serde::Serialize;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

/// The mean time between samples. It grows where they would exceed their budget.
pub const SAMPLE_PERIOD: Duration = Duration::from_millis(1);
const LONGEST_PERIOD: Duration = Duration::from_millis(20);
const SAMPLES: CpuBudget = CpuBudget(10);

/// The most Ps and Ms in the samples that wait for the events before them.
const MAX_PENDING_RECORDS: usize = 1 << 16;

/// The most threads that a trace has tracks for.
const MAX_THREADS: usize = 1 << 15;

/// The events that are drawn between two looks at the clock.
const BATCH: usize = 256;

const WRITE_BYTES: usize = 256 << 10;

/// Where a recording stops by itself.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long it may last.
    pub length: Duration,
    /// How large its file may get.
    pub bytes: u64,
}

/// Why a recording stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    /// It reached [`Limits::length`].
    Time,
    /// It reached [`Limits::bytes`].
    Size,
    /// It has as many threads as it can.
    Threads,
    /// It was told to.
    Interrupted,
    /// The process ended, or runs another program.
    ProcessEnded,
}

/// How far a recording has got.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Progress {
    /// Its length.
    pub seconds: f64,
    /// The size of its file.
    pub bytes: u64,
    /// What is in it.
    #[serde(flatten)]
    pub counts: Counts,
}

pub struct Recorder<'a> {
    subject: &'a Subject,
    tracer: Option<Tracer>,
    probes: Option<ProbeLinks>,
    limits: Limits,
    timeline: Timeline<'a>,
    start: u64,
    next_sample: u64,
    /// Samples, with their times, that are ahead of the events drawn.
    pending: VecDeque<(u64, State)>,
    /// When the last gap began.
    last_pause: u64,
}

/// Why the timeline ends, and when.
type Ending = (Stop, u64);

impl<'a> Recorder<'a> {
    pub fn start(
        subject: &'a Subject,
        mut tracer: Option<Tracer>,
        probes: Option<ProbeLinks>,
        limits: Limits,
    ) -> Self {
        let start = (tracer.as_mut()).map_or_else(clock::monotonic, |tracer| tracer.resume().1);
        let counts = Counts::new(tracer.is_some(), probes.is_some());
        Self {
            subject,
            tracer,
            probes,
            limits,
            timeline: Timeline::new(subject, start, counts),
            start,
            next_sample: start,
            pending: VecDeque::new(),
            last_pause: 0,
        }
    }

    pub fn run(
        mut self,
        file: &mut impl Write,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> io::Result<(Stop, Progress)> {
        let deadline = self.start + self.limits.length.as_nanos() as u64;
        let ending = loop {
            let now = clock::monotonic();
            if now >= deadline {
                break (Stop::Time, deadline);
            }
            if watch(self.progress(now)).is_break() {
                break (Stop::Interrupted, clock::monotonic().min(deadline));
            }
            if let Break(ending) = self.step(now, deadline) {
                break ending;
            }
            self.timeline.out.flush(file, WRITE_BYTES)?;
        };
        self.probes = None;
        let (stop, end) = self.draw_the_rest(ending, file)?;
        self.timeline.finish(end);
        self.timeline.out.flush(file, 0)?;
        Ok((stop, self.progress(end)))
    }

    fn progress(&self, time: u64) -> Progress {
        Progress {
            seconds: time.saturating_sub(self.start) as f64 / 1e9,
            bytes: self.timeline.out.bytes(),
            counts: self.timeline.counts,
        }
    }

    fn step(&mut self, now: u64, deadline: u64) -> ControlFlow<Ending> {
        if now >= self.next_sample {
            self.sample(deadline)?;
        }
        if !self.draw_events(deadline)? {
            return Continue(());
        }
        let paused_at = self.tracer.as_ref().and_then(Tracer::paused_at);
        self.draw_samples(paused_at.unwrap_or(u64::MAX))?;
        // Events may have come, and filled the ring, since it was found empty.
        if let Some(from) = paused_at.filter(|&from| from < deadline)
            && self.draw_events(deadline)?
            && let Some(tracer) = &mut self.tracer
        {
            let (lost, to) = tracer.resume();
            self.timeline.lose([from, to.min(deadline)], lost);
            self.last_pause = from;
        }
        let until_next = self
            .next_sample
            .min(deadline)
            .saturating_sub(clock::monotonic());
        std::thread::sleep(Duration::from_nanos(until_next));
        Continue(())
    }

    /// A reading that makes no sense is left out. Many in a row are marked as a gap.
    fn sample(&mut self, deadline: u64) -> ControlFlow<Ending> {
        // In this order, so that the events which led to the state are drawn before it.
        let ((state, period), time) = (SAMPLES.spend(|| self.subject.state()), clock::monotonic());
        let period = period.clamp(SAMPLE_PERIOD, LONGEST_PERIOD);
        // Jitter keeps the samples out of step with the process's own timers.
        self.next_sample = time + period.mul_f64(0.5 + fastrand::f64()).as_nanos() as u64;
        match state {
            Ok(state) => {
                let records = (state.ps.len() + state.ms.len()) * self.pending.len();
                if records < MAX_PENDING_RECORDS && time < deadline {
                    self.pending.push_back((time, state));
                }
            }
            Err(error) if error.is_ended() => {
                return Break((Stop::ProcessEnded, clock::monotonic().min(deadline)));
            }
            Err(error) => tracing::debug!("cannot sample: {error}"),
        }
        Continue(())
    }

    /// Draws a batch of the events before `end`, and says whether they were the last.
    fn draw_events(&mut self, end: u64) -> ControlFlow<Ending, bool> {
        for _ in 0..BATCH {
            let Some((event, paused_at)) = (self.tracer.as_mut())
                .and_then(|tracer| Some((tracer.next_event()?, tracer.paused_at())))
                .filter(|(event, _)| event.time <= end)
            else {
                return Continue(true);
            };
            // It slipped in beside the first event that was lost.
            if event.time < self.last_pause || paused_at.is_some_and(|time| event.time > time) {
                self.timeline.counts.lost_events += 1;
                continue;
            }
            self.draw_samples(event.time)?;
            self.timeline.event(event);
            self.check_room(event.time)?;
        }
        Continue(false)
    }

    fn draw_samples(&mut self, until: u64) -> ControlFlow<Ending> {
        while let Some((time, state)) = self.pending.pop_front_if(|(time, _)| *time <= until) {
            self.timeline.sample(time, &state);
            self.check_room(time)?;
        }
        Continue(())
    }

    fn check_room(&self, time: u64) -> ControlFlow<Ending> {
        if self.timeline.final_bytes() >= self.limits.bytes {
            Break((Stop::Size, time))
        } else if self.timeline.threads() >= MAX_THREADS {
            Break((Stop::Threads, time))
        } else {
            Continue(())
        }
    }

    /// Catches up with all that happened before the end, which a limit may yet bring forward.
    fn draw_the_rest(&mut self, ending: Ending, file: &mut impl Write) -> io::Result<Ending> {
        let (stop, end) = ending;
        if matches!(stop, Stop::Size | Stop::Threads) {
            return Ok(ending);
        }
        let pause = |tracer: &Tracer| Some((tracer.paused_at()?, tracer.missed()));
        let pause = self.tracer.as_ref().and_then(pause);
        loop {
            match self.draw_events(end) {
                Break(earlier) => return Ok(earlier),
                Continue(true) => break,
                Continue(false) => self.timeline.out.flush(file, WRITE_BYTES)?,
            }
        }
        if let Some((from, lost)) = pause.filter(|&(from, _)| from < end) {
            if let Break(earlier) = self.draw_samples(from) {
                return Ok(earlier);
            }
            self.timeline.lose([from, end], lost);
        }
        Ok(self.draw_samples(end).break_value().unwrap_or(ending))
    }
}
