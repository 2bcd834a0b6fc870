//! Tracks whose slices never overlap, whatever times they are given.

use crate::collect::trace::writer::{Label, Name, TrackId, Value, Writer};
use gmp_abi::{MAX_PS, Source};
use gmp_model::ids::GoroutineId;

gmp_abi::codes! {
    /// What a slice stands for.
    Category {
        /// A goroutine runs, as the probes tell.
        Run = "run",
        /// A goroutine is in a call that blocks its thread, as the probes tell.
        Syscall = "syscall",
        /// What consecutive samples found.
        Sampled = "sampled",
        /// A goroutine is on a run queue.
        Runnable = "runnable",
        /// A goroutine waits to be woken.
        Parked = "parked",
        /// A thread waits on a futex.
        Futex = "futex",
        /// A thread sleeps in any other way.
        Sleep = "sleep",
        /// A thread wants a CPU.
        CpuWait = "cpu wait",
    }
}

/// Where a track is shown.
#[derive(Clone, Copy)]
pub enum Place {
    Gaps,
    GlobalQueue,
    P(u32),
    QueueOf(u32),
    Thread(u32),
    WaitsOf(u32),
    Runnable,
    Parked,
}

impl Place {
    pub fn rank(self) -> u32 {
        const FIRST_THREAD: u32 = 3 + 2 * MAX_PS as u32;
        const MAX_TID: u32 = 1 << 22;
        match self {
            Self::Gaps => 1,
            Self::GlobalQueue => 2,
            Self::P(id) => 3 + 2 * id,
            Self::QueueOf(id) => Self::P(id).rank() + 1,
            Self::Thread(tid) => FIRST_THREAD + 2 * tid.min(MAX_TID),
            Self::WaitsOf(tid) => Self::Thread(tid).rank() + 1,
            Self::Runnable => Self::WaitsOf(MAX_TID).rank() + 1,
            Self::Parked => Self::Runnable.rank() + 1,
        }
    }
}

/// What a slice says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice<'a> {
    pub category: Category,
    pub name: Name,
    pub goroutine: Option<GoroutineId>,
    pub p: Option<u32>,
    pub thread: Option<u32>,
    pub source: Option<Source>,
    /// How long the goroutine was runnable before this run.
    pub runnable_ns: Option<u64>,
    pub reason: Option<&'a str>,
    /// It really began earlier than it is drawn.
    pub began_earlier: bool,
}

impl Slice<'_> {
    pub fn new(category: Category, name: Name) -> Self {
        Self {
            category,
            name,
            goroutine: None,
            p: None,
            thread: None,
            source: None,
            runnable_ns: None,
            reason: None,
            began_earlier: false,
        }
    }

    pub fn draw(&self, out: &mut Writer, track: TrackId, span: [u64; 2], end: End) {
        let number = |number: Option<u32>| number.map(|number| Value::Number(number.into()));
        let cut = match (self.began_earlier, end) {
            (false, End::Seen) => None,
            (true, End::Seen) => Some("start"),
            (false, End::Cut) => Some("end"),
            (true, End::Cut) => Some("both"),
        };
        let label = Label {
            category: self.category.name(),
            name: self.name,
            arguments: &[
                ("goroutine", self.goroutine.map(|g| Value::Number(g.0))),
                ("p", number(self.p)),
                ("thread", number(self.thread)),
                ("source", self.source.map(Source::name).map(Value::Text)),
                ("runnable_ns", self.runnable_ns.map(Value::Number)),
                ("reason", self.reason.map(Value::Text)),
                ("cut", cut.map(Value::Text)),
            ],
        };
        out.slice(track, span, &label);
    }
}

/// How a slice ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Seen,
    /// It went on, into a gap or past the end of the trace.
    Cut,
}

/// A track on which one thing happens at a time.
pub struct Track<'a> {
    pub id: TrackId,
    /// What happens now. It can be amended until it ends.
    pub open: Option<Slice<'a>>,
    since: u64,
}

impl<'a> Track<'a> {
    pub fn new(id: TrackId) -> Self {
        Self {
            id,
            open: None,
            since: 0,
        }
    }

    /// Ends the open slice, if there is one, and begins `next`.
    pub fn switch(&mut self, out: &mut Writer, time: u64, next: Option<Slice<'a>>) {
        self.end(out, time, End::Seen);
        self.open = next;
    }

    pub fn end(&mut self, out: &mut Writer, time: u64, end: End) {
        // Threads stamp their events a moment before the ring puts them in order.
        let span = [self.since, time.max(self.since)];
        self.since = span[1];
        if let Some(slice) = self.open.take() {
            slice.draw(out, self.id, span, end);
        }
    }

    /// The open slice, if it is of `goroutine` and a probe began it.
    pub fn run_of(&mut self, goroutine: GoroutineId) -> Option<&mut Slice<'a>> {
        let open = self.open.as_mut();
        open.filter(|open| open.goroutine == Some(goroutine) && open.category != Category::Sampled)
    }
}

/// A number, drawn when it changes.
pub struct Gauge {
    id: TrackId,
    last: Option<u32>,
}

impl Gauge {
    pub fn new(out: &mut Writer, name: String, place: Place, scale: &str) -> Self {
        let id = out.counter_track(name, place.rank(), scale);
        Self { id, last: None }
    }

    pub fn set(&mut self, out: &mut Writer, time: u64, value: u32) {
        if self.last.replace(value) != Some(value) {
            out.count(self.id, time, value);
        }
    }
}
