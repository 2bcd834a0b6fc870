//! The waits of goroutines. There can be millions of goroutines, so they share lanes.

use super::Counts;
use super::track::{Category, End, Place, Slice};
use crate::collect::trace::writer::{Name, TrackId, Writer};
use foldhash::HashMap;
use gmp_abi::GStatus;
use gmp_inspect::layout::{Layout, Reason};
use gmp_model::ids::GoroutineId;
use std::collections::BTreeSet;

/// The most goroutines that are followed at once.
const MAX_FOLLOWED: usize = 400_000;

/// The most waits of each kind that are drawn at once.
const MAX_LANES: usize = 2048;

/// What a goroutine does, since when.
#[derive(Clone, Copy)]
pub struct Goroutine {
    pub status: GStatus,
    pub since: Start,
    /// The thread that made the change.
    pub thread: u32,
    pub name: Name,
    /// Why it is parked, or was before it became runnable.
    pub reason: Option<u8>,
    /// While it is runnable: since when it was parked. That is drawn when it runs, and has a name.
    pub parked_since: Option<Start>,
}

impl Goroutine {
    pub fn new(status: GStatus, since: Start, thread: u32, name: Name) -> Self {
        Self {
            status,
            since,
            thread,
            name,
            reason: None,
            parked_since: None,
        }
    }
}

/// When something began.
#[derive(Clone, Copy)]
pub struct Start {
    pub time: u64,
    /// It began at some time before that.
    pub is_cut: bool,
}

/// The goroutines that have changed status since the last gap, and are not dead.
pub struct Goroutines<'a> {
    followed: HashMap<GoroutineId, Goroutine>,
    /// How many of them have a `parked_since`.
    woken: usize,
    /// There was no room for some, so one that is not followed may have changed since the last gap.
    pub is_incomplete: bool,
    reasons: &'a [Reason],
    runnable: Lanes,
    parked: Lanes,
}

impl<'a> Goroutines<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self {
            followed: HashMap::default(),
            woken: 0,
            is_incomplete: false,
            reasons: layout.walk.as_ref().map_or(&[], |walk| &walk.reasons),
            runnable: Lanes::new("runnable goroutines", Place::Runnable),
            parked: Lanes::new("parked goroutines", Place::Parked),
        }
    }

    /// At most this many slices and lanes are yet to be written.
    pub fn open_slices(&self) -> usize {
        self.woken + 4 * self.followed.len().min(MAX_LANES)
    }

    pub fn get(&self, id: GoroutineId) -> Option<Goroutine> {
        self.followed.get(&id).copied()
    }

    pub fn set(&mut self, id: GoroutineId, now: Goroutine, counts: &mut Counts) {
        let is_woken = |g: Goroutine| usize::from(g.parked_since.is_some());
        let was = if now.status == GStatus::Dead {
            self.followed.remove(&id)
        } else if self.followed.len() < MAX_FOLLOWED || self.followed.contains_key(&id) {
            self.woken += is_woken(now);
            self.followed.insert(id, now)
        } else {
            let waits = matches!(now.status, GStatus::Runnable | GStatus::Waiting);
            let waits = u64::from(waits) + is_woken(now) as u64;
            counts.goroutine_waits += waits;
            counts.goroutine_waits_not_drawn += waits;
            self.is_incomplete = true;
            None
        };
        self.woken -= was.map_or(0, is_woken);
    }

    /// Draws the waits that `g` has had since it last ran, which are over at `time`.
    pub fn draw(
        &mut self,
        out: &mut Writer,
        counts: &mut Counts,
        (id, g): (GoroutineId, Goroutine),
        time: u64,
        end: End,
    ) {
        let reason = g
            .reason
            .and_then(|code| self.reasons.get(usize::from(code)));
        let mut draw = |category, start: Start, time: u64, end| {
            let (lanes, reason) = match category {
                Category::Parked => (&mut self.parked, reason.map(|reason| &*reason.name)),
                _ => (&mut self.runnable, None),
            };
            let slice = Slice {
                goroutine: Some(id),
                reason,
                began_earlier: start.is_cut,
                ..Slice::new(category, g.name)
            };
            let span = [start.time, time.max(start.time)];
            counts.goroutine_waits += 1;
            match lanes.take(out, span) {
                Some(lane) => slice.draw(out, lane, span, end),
                None => counts.goroutine_waits_not_drawn += 1,
            }
        };
        if let Some(start) = g.parked_since {
            draw(Category::Parked, start, g.since.time, End::Seen);
        }
        match g.status {
            GStatus::Runnable => draw(Category::Runnable, g.since, time, end),
            GStatus::Waiting => draw(Category::Parked, g.since, time, end),
            _ => {}
        }
    }

    pub fn cut(&mut self, out: &mut Writer, counts: &mut Counts, time: u64) {
        (self.woken, self.is_incomplete) = (0, false);
        for goroutine in std::mem::take(&mut self.followed) {
            self.draw(out, counts, goroutine, time, End::Cut);
        }
    }
}

/// Tracks of one name, which Perfetto shows as one.
struct Lanes {
    name: &'static str,
    place: Place,
    /// Each lane, by the end of its last slice.
    free_from: BTreeSet<(u64, TrackId)>,
}

impl Lanes {
    fn new(name: &'static str, place: Place) -> Self {
        Self {
            name,
            place,
            free_from: BTreeSet::new(),
        }
    }

    /// The lane that came free last before the span, which leaves the others for longer waits.
    fn take(&mut self, out: &mut Writer, [from, to]: [u64; 2]) -> Option<TrackId> {
        let lane = match self.free_from.range(..=(from, TrackId::MAX)).next_back() {
            Some(&fit) => self.free_from.take(&fit)?.1,
            None if self.free_from.len() < MAX_LANES => {
                out.track(Some(self.name.into()), self.place.rank())
            }
            None => return None,
        };
        self.free_from.insert((to, lane));
        Some(lane)
    }
}
