//! Draws runs, steals and hand-offs from the probes.

use super::Timeline;
use super::goroutines::{Goroutine, Start};
use super::track::{Category, End, Slice};
use crate::collect::trace::writer::{Label, Name, Value};
use gmp_abi::probe::Probe;
use gmp_abi::{GStatus, MAX_PS, Source};
use gmp_ebpf::trace::Event;
use gmp_inspect::layout::Records;
use gmp_model::ids::GoroutineId;

fn is_on_thread(status: GStatus) -> bool {
    matches!(status, GStatus::Running | GStatus::Syscall)
}

fn p_id(argument: u64) -> Option<u32> {
    (argument < MAX_PS as u64).then_some(argument as u32)
}

impl Timeline<'_> {
    /// Passes over an event whose arguments make no sense.
    pub(super) fn probe(&mut self, event: &Event) -> Option<()> {
        let [first, second, third] = event.arguments;
        match Probe::from_code(event.code.into())? {
            Probe::Casgstatus => {
                let (old, new) = (GStatus::from_code(second)?, GStatus::from_code(third)?);
                self.casgstatus(event, GoroutineId(first), old, new);
            }
            Probe::Schedule => {
                let (id, source) = (GoroutineId(first), Source::from_code(third)?);
                let name = self.goroutines.get(id).map(|g| g.name);
                let run = Slice {
                    goroutine: Some(id),
                    source: Some(source),
                    ..Slice::new(Category::Run, name.unwrap_or(self.bodies.unknown))
                };
                self.begin_on_p(event, p_id(second)?, run);
            }
            Probe::Steal => {
                self.counts.steals += 1;
                let arguments = [("victim", second), ("goroutines", third)];
                self.mark(event.time, p_id(first)?, "steal", arguments);
            }
            Probe::Handoff => {
                self.counts.handoffs += 1;
                let (p, tid) = (p_id(first)?, second as u32);
                let runs = &mut self.ps.get(&mut self.out, p).runs;
                if runs.open.is_some_and(|run| run.thread == Some(tid)) {
                    runs.end(&mut self.out, event.time, End::Seen);
                }
                self.mark(
                    event.time,
                    p,
                    "hand-off",
                    [("thread", second), ("taken", third)],
                );
            }
            _ => {}
        }
        Some(())
    }

    fn mark(&mut self, time: u64, p: u32, what: &'static str, arguments: [(&'static str, u64); 2]) {
        let label = Label {
            category: what,
            name: self.out.name(what),
            arguments: &arguments.map(|(name, value)| (name, Some(Value::Number(value)))),
        };
        let track = self.ps.get(&mut self.out, p).runs.id;
        self.out.instant(track, time, &label);
    }

    fn begin_on_p(&mut self, event: &Event, id: u32, run: Slice<'static>) {
        let (out, thread) = (&mut self.out, Some(event.tid));
        self.threads.get(out, event.tid).p = Some(id);
        let p = self.ps.get(out, id);
        if !std::mem::replace(&mut p.is_probed, true) {
            Self::end_sampled(&mut p.runs, out, self.sampled_at, event.time);
        }
        p.runs
            .switch(out, event.time, Some(Slice { thread, ..run }));
    }

    fn casgstatus(&mut self, event: &Event, id: GoroutineId, old: GStatus, new: GStatus) {
        let known = self.goroutines.get(id);
        let name = self.bodies.name(&mut self.out, event.start);
        let name = name
            .or(known.map(|g| g.name))
            .unwrap_or(self.bodies.unknown);
        if is_on_thread(old) {
            let ran = self.end_run(event.tid, event.time, id, name, new);
            // A probe fires after its change, so a waker's can come first, and has ended the run.
            if known.map_or(!ran, |g| !is_on_thread(g.status) || g.thread != event.tid) {
                return;
            }
        }
        let now = Start {
            time: event.time,
            is_cut: false,
        };
        let mut was = match known {
            Some(g) if is_on_thread(g.status) && !is_on_thread(old) => {
                self.end_run(g.thread, event.time, id, g.name, old);
                Goroutine::new(old, now, g.thread, name)
            }
            Some(g) => g,
            // Nothing is drawn for the time before a goroutine lives.
            None if self.goroutines.is_incomplete => {
                Goroutine::new(GStatus::Dead, now, event.tid, name)
            }
            None => {
                let earlier = Start {
                    time: self.known_since,
                    is_cut: true,
                };
                Goroutine::new(old, earlier, event.tid, name)
            }
        };
        was.name = name;
        let mut next = Goroutine::new(new, now, event.tid, name);
        match (was.status, new) {
            (GStatus::Waiting, GStatus::Runnable) => {
                (next.parked_since, next.reason) = (Some(was.since), was.reason);
            }
            (_, GStatus::Waiting) => next.reason = (event.start != 0).then_some(event.reason),
            _ => {}
        }
        if next.parked_since.is_none() {
            (self.goroutines).draw(
                &mut self.out,
                &mut self.counts,
                (id, was),
                event.time,
                End::Seen,
            );
        }
        self.goroutines.set(id, next, &mut self.counts);
        if is_on_thread(new) {
            let was_queued = was.status == GStatus::Runnable && !was.since.is_cut;
            let runnable_ns = was_queued.then(|| event.time.saturating_sub(was.since.time));
            self.begin_run(event, id, name, new, runnable_ns);
        }
    }

    /// Says whether the thread may have been running the goroutine. A P is kept through a system call.
    fn end_run(&mut self, tid: u32, time: u64, id: GoroutineId, name: Name, new: GStatus) -> bool {
        let was_unknown = self.follow_thread(tid, time);
        let thread = self.threads.get(&mut self.out, tid);
        let Some(run) = thread.runs.run_of(id) else {
            return was_unknown;
        };
        run.name = name;
        thread.runs.end(&mut self.out, time, End::Seen);
        if let Some(p) = thread.p {
            let runs = &mut self.ps.get(&mut self.out, p).runs;
            if let Some(run) = runs.run_of(id).filter(|run| run.thread == Some(tid)) {
                run.name = name;
                if !is_on_thread(new) {
                    runs.end(&mut self.out, time, End::Seen);
                }
            }
        }
        true
    }

    fn begin_run(
        &mut self,
        event: &Event,
        id: GoroutineId,
        name: Name,
        status: GStatus,
        runnable_ns: Option<u64>,
    ) {
        self.follow_thread(event.tid, event.time);
        let p = self.p_at(event.p);
        let category = match status {
            GStatus::Running => Category::Run,
            _ => Category::Syscall,
        };
        let run = Slice {
            goroutine: Some(id),
            runnable_ns,
            ..Slice::new(category, name)
        };
        let thread = self.threads.get(&mut self.out, event.tid);
        (thread.runs).switch(&mut self.out, event.time, Some(Slice { p, ..run }));
        if category != Category::Run {
            return;
        }
        self.counts.runs += 1;
        thread.p = p.or(thread.p);
        let Some(held) = thread.p else { return };
        match self.ps.get(&mut self.out, held).runs.run_of(id) {
            Some(on_p) => {
                on_p.name = name;
                on_p.thread = Some(event.tid);
                on_p.runnable_ns = on_p.runnable_ns.or(runnable_ns);
            }
            // It is back from a system call, and has found a P without being scheduled.
            None if p.is_some() => self.begin_on_p(event, held, run),
            None => {}
        }
    }

    /// Draws the thread from probes from now on. Says whether it was drawn from samples until now.
    fn follow_thread(&mut self, tid: u32, time: u64) -> bool {
        let out = &mut self.out;
        let thread = self.threads.get(out, tid);
        if std::mem::replace(&mut thread.is_probed, true) {
            return false;
        }
        let p = thread.runs.open.and_then(|sampled| sampled.p);
        Self::end_sampled(&mut thread.runs, out, self.sampled_at, time);
        if let Some(p) = p
            .and_then(|id| self.ps.0.get_mut(&id))
            .filter(|p| !p.is_probed)
        {
            Self::end_sampled(&mut p.runs, out, self.sampled_at, time);
        }
        true
    }

    /// The id of the P at `address`.
    fn p_at(&self, address: u64) -> Option<u32> {
        let Records::Array { first, stride, .. } = self.subject.layout().ps.records else {
            return None;
        };
        let offset = address.checked_sub(self.subject.bias.apply(first).0)?;
        p_id(offset.checked_div(stride.into())?)
    }
}
