//! Turns samples and events into slices.
//!
//! A P or a thread is drawn from samples until a probe says what it does, and from probes after
//! that. So a program without probes is all samples, and a goroutine that passes no probe for the
//! whole trace is drawn too. A gap ends every slice and forgets everything.

mod bodies;
mod counts;
mod goroutines;
mod probes;
mod samples;
mod threads;
mod track;

pub use counts::{Count, Counts};

use super::writer::{Label, TrackId, Value, Writer};
use crate::collect::Subject;
use bodies::Bodies;
use gmp_ebpf::trace::{Event, Kind};
use goroutines::Goroutines;
use std::collections::BTreeMap;
use threads::Threads;
use track::{End, Gauge, Place, Track};

/// More than any slice or name of a track takes in the file.
const SLICE_BYTES: u64 = 96;

/// The timeline of one process. Times are in nanoseconds of [`crate::host::clock::monotonic`].
pub struct Timeline<'a> {
    pub out: Writer,
    pub counts: Counts,
    subject: &'a Subject,
    bodies: Bodies<'a>,
    gaps: TrackId,
    global_queue: Gauge,
    ps: Ps<'a>,
    threads: Threads<'a>,
    goroutines: Goroutines<'a>,
    /// The start of the trace, or the end of the last gap.
    known_since: u64,
    /// The time of the last sample since then.
    sampled_at: Option<u64>,
}

#[derive(Default)]
struct Ps<'a>(BTreeMap<u32, P<'a>>);

struct P<'a> {
    runs: Track<'a>,
    queue: Gauge,
    is_probed: bool,
}

impl<'a> Ps<'a> {
    fn get(&mut self, out: &mut Writer, id: u32) -> &mut P<'a> {
        self.0.entry(id).or_insert_with(|| P {
            runs: Track::new(out.track(Some(format!("P{id}")), Place::P(id).rank())),
            queue: Gauge::new(out, format!("P{id} queue"), Place::QueueOf(id), "local"),
            is_probed: false,
        })
    }
}

impl<'a> Timeline<'a> {
    pub fn new(subject: &'a Subject, start: u64, counts: Counts) -> Self {
        let title = format!("{} (process {})", subject.names.exe(), subject.pid());
        let mut out = Writer::new(title, start);
        Self {
            counts,
            subject,
            bodies: Bodies::new(subject, &mut out),
            gaps: out.track(Some("gaps".into()), Place::Gaps.rank()),
            global_queue: Gauge::new(
                &mut out,
                "global queue".into(),
                Place::GlobalQueue,
                "global",
            ),
            ps: Ps::default(),
            threads: Threads::default(),
            goroutines: Goroutines::new(subject.layout()),
            known_since: start,
            sampled_at: None,
            out,
        }
    }

    /// The most that the file would take if it ended now.
    pub fn final_bytes(&self) -> u64 {
        let open = self.ps.0.len() + 4 * self.threads.len() + self.goroutines.open_slices();
        self.out.bytes() + open as u64 * SLICE_BYTES
    }

    /// How many threads have tracks.
    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    pub fn event(&mut self, mut event: Event) {
        event.time = event.time.max(self.known_since);
        match Kind::from_code(event.kind.into()) {
            Some(Kind::Probe) => _ = self.probe(&event),
            Some(kind) => self.thread_event(kind, &event),
            None => {}
        }
    }

    /// Nothing is known of the time in `span`, in which `events` were lost.
    pub fn lose(&mut self, span: [u64; 2], events: u64) {
        let from = span[0].max(self.known_since);
        let to = span[1].max(from);
        self.cut(from);
        self.mark_gap("events lost", [from, to], Some(events));
        self.counts.lost_events += events;
        self.counts.lost_nanos += to - from;
        self.known_since = to;
    }

    /// Ends the timeline.
    pub fn finish(&mut self, time: u64) {
        self.cut(time.max(self.known_since));
        self.threads.name_the_rest(&mut self.out);
    }

    fn cut(&mut self, time: u64) {
        self.check_sampled_until(time);
        self.sampled_at = None;
        for p in self.ps.0.values_mut() {
            p.runs.end(&mut self.out, time, End::Cut);
            p.is_probed = false;
        }
        self.threads.cut(&mut self.out, &mut self.counts, time);
        (self.goroutines).cut(&mut self.out, &mut self.counts, time);
    }

    fn mark_gap(&mut self, name: &str, span: [u64; 2], events: Option<u64>) {
        let label = Label {
            category: "gap",
            name: self.out.name(name),
            arguments: &[("events", events.map(Value::Number))],
        };
        self.out.slice(self.gaps, span, &label);
    }
}
