//! Draws the queues, and the bindings of Gs, Ms and Ps, from readings of the scheduler.

use super::Timeline;
use super::track::{Category, End, Slice, Track};
use crate::collect::trace::writer::Writer;
use gmp_abi::{MState, PStatus};
use gmp_model::facts::{M, P, State};

/// Samples further apart than this say nothing of the time between them.
const LONGEST_UNSAMPLED: u64 = 50_000_000;

impl<'a> Timeline<'a> {
    /// Every event before `time` must have been given.
    pub fn sample(&mut self, time: u64, state: &State) {
        self.counts.samples += 1;
        self.queues(time, state);
        if time >= self.known_since {
            self.check_sampled_until(time);
            self.bindings(time, state);
        }
    }

    fn queues(&mut self, time: u64, state: &State) {
        let out = &mut self.out;
        self.global_queue.set(out, time, state.global_runqueue);
        for p in &state.ps {
            self.ps.get(out, p.id);
        }
        for (&id, p) in &mut self.ps.0 {
            p.queue
                .set(out, time, p_of(state, id).map_or(0, |p| p.runqueue));
        }
    }

    fn bindings(&mut self, time: u64, state: &State) {
        let is_first = self.sampled_at.replace(time).is_none();
        let mut held = Vec::new();
        // An M has no thread id until its thread starts.
        for m in state.ms.iter().filter(|m| m.tid != 0) {
            let slice = self.activity(m);
            let thread = self.threads.get(&mut self.out, m.tid);
            thread.is_m(&mut self.out, m.id);
            thread.sampled_at = time;
            if !thread.is_probed {
                let on_thread = slice.map(|slice| Slice { p: m.p, ..slice });
                show(&mut thread.runs, &mut self.out, time, on_thread, is_first);
                let thread = Some(m.tid);
                held.extend(m.p.zip(slice.map(|slice| Slice { thread, ..slice })));
            }
        }
        for ended in self
            .threads
            .all()
            .filter(|t| t.sampled_at != time && !t.is_probed)
        {
            show(&mut ended.runs, &mut self.out, time, None, is_first);
        }

        held.sort_unstable_by_key(|&(p, _)| p);
        for (&id, p) in self.ps.0.iter_mut().filter(|(_, p)| !p.is_probed) {
            let mut named = |name| Some(Slice::new(Category::Sampled, self.out.name(name)));
            let holder = held.binary_search_by_key(&id, |&(p, _)| p);
            let slice = match (holder, p_of(state, id).map(|p| p.status)) {
                (Ok(index), _) => Some(held[index].1),
                (_, Some(PStatus::Syscall)) => named("[syscall]"),
                (_, Some(PStatus::Stopped)) => named("[stopped]"),
                _ => None,
            };
            show(&mut p.runs, &mut self.out, time, slice, is_first);
        }
    }

    fn activity(&mut self, m: &M) -> Option<Slice<'a>> {
        let out = &mut self.out;
        let name = match (m.g, m.state) {
            (Some(_), _) => {
                let body = m.g_start.and_then(|start| self.bodies.name(out, start));
                body.unwrap_or(self.bodies.unknown)
            }
            (None, MState::Spinning) => out.name("[spinning]"),
            (None, MState::Running) => out.name("[scheduler]"),
            (None, _) => return None,
        };
        Some(Slice {
            goroutine: m.g,
            reason: (m.state == MState::Syscall).then_some(m.state.name()),
            ..Slice::new(Category::Sampled, name)
        })
    }

    /// If the last sample is too long before `time`, ends what it found and marks the gap.
    pub(super) fn check_sampled_until(&mut self, time: u64) {
        let last = self.sampled_at.unwrap_or(self.known_since);
        if time.saturating_sub(last) <= LONGEST_UNSAMPLED {
            return;
        }
        self.sampled_at = None;
        self.mark_gap("not sampled", [last, time], None);
        self.counts.unsampled_nanos += time - last;
        let ps = self.ps.0.values_mut().map(|p| &mut p.runs);
        for track in ps.chain(self.threads.all().map(|thread| &mut thread.runs)) {
            if track
                .open
                .is_some_and(|open| open.category == Category::Sampled)
            {
                track.end(&mut self.out, last, End::Cut);
            }
        }
    }

    /// Ends what samples found on a track, now that a probe tells of it at `time`.
    pub(super) fn end_sampled(track: &mut Track, out: &mut Writer, last: Option<u64>, time: u64) {
        match last.filter(|&last| time.saturating_sub(last) > LONGEST_UNSAMPLED) {
            Some(last) => track.end(out, last, End::Cut),
            None => track.end(out, time, End::Seen),
        }
    }
}

/// Lets the open slice go on if it says the same as `found`.
fn show<'a>(
    track: &mut Track<'a>,
    out: &mut Writer,
    time: u64,
    found: Option<Slice<'a>>,
    is_first: bool,
) {
    let with = |slice: Option<Slice<'a>>, began_earlier| {
        slice.map(|slice| Slice {
            began_earlier,
            ..slice
        })
    };
    if with(track.open, false) != found {
        track.switch(out, time, with(found, is_first));
    }
}

fn p_of(state: &State, id: u32) -> Option<&P> {
    let index = state.ps.binary_search_by_key(&id, |p| p.id).ok()?;
    Some(&state.ps[index])
}
