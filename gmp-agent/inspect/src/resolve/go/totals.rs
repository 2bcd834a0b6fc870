//! The numbers and histograms that Go's runtime keeps, summed as the runtime itself sums them.

use super::program::{Anchor, Program};
use super::records::Structs;
use super::symbolic::Event;
use super::{Gaps, NotFound, globals, only};
use crate::address::LinkAddress;
use crate::layout::{Field, HistogramLayout, RecordKind, Term};
use gmp_model::facts::{Missing, Total};
use std::collections::{BTreeMap, BTreeSet};

type Sum = Result<Vec<Term>, NotFound>;

/// The shapes that `timeHistogram` has had: its buckets, how many share a power of two, and the
/// nanoseconds in each of the first.
const SHAPES: [(u64, u64, u64); 2] = [(160, 4, 64), (720, 16, 1)];

/// Every total that the program shows.
pub fn all(program: &Program, structs: &Structs, gaps: &mut Gaps) -> BTreeMap<Total, Vec<Term>> {
    let preemptions = structs.m.field("preemptGen", 4);
    let preemptions = preemptions.map(|field| vec![term(RecordKind::Ms, field, 1)]);
    let cgo_calls = over_all_ms(program, structs.m.field("ncgocall", 8));
    let (live, created) = (goroutines(program, structs), created(program, structs));
    let (mutex_wait, stops) = (mutex_wait(program, structs), stop_the_world(program, gaps));
    [
        (Total::Goroutines, Missing::GoroutineCount, live),
        (
            Total::GoroutinesCreated,
            Missing::GoroutinesCreated,
            created,
        ),
        (Total::MutexWaitNanos, Missing::MutexWait, mutex_wait),
        (Total::StopTheWorldNanos, Missing::Stops, stops),
        (Total::Preemptions, Missing::Preemptions, preemptions),
        (Total::CgoCalls, Missing::CgoCalls, cgo_calls),
    ]
    .into_iter()
    .filter_map(|(total, what, sum)| Some((total, gaps.note(what, sum)?)))
    .collect()
}

/// `sched.timeToRun`.
pub fn latency(program: &Program) -> Result<HistogramLayout, NotFound> {
    only("sched.timeToRun", histograms(program, Anchor::Casgstatus)?)
}

/// As `runtime.NumGoroutine`: all Gs, less the free ones and the runtime's own.
fn goroutines(program: &Program, Structs { p, .. }: &Structs) -> Sum {
    // Either one count covers the global lists of free Gs, or each of the two has its own.
    let (free_on_p, counts) = match p.field("gFree.n", 4) {
        Ok(count) => (count, 1),
        Err(_) => (p.field("gFree.size", 4)?, 2),
    };
    let free = globals::writes(program.events(Anchor::Gfpurge)?, 4);
    if free.len() != counts {
        return Err(NotFound::new("the size of sched.gFree"));
    }
    let mut terms = vec![
        global(globals::all_gs(program)? + 8, 8, 1),
        global(globals::counted_for_new_gs(program, 4)?, 4, -1),
        term(RecordKind::Ps, free_on_p, -1),
    ];
    terms.extend(free.into_iter().map(|count| global(count, 4, -1)));
    Ok(terms)
}

/// The ids handed out, less those that the Ps still hold.
fn created(program: &Program, Structs { p, .. }: &Structs) -> Sum {
    Ok(vec![
        global(globals::counted_for_new_gs(program, 8)?, 8, 1),
        term(RecordKind::Ps, p.field("goidcacheend", 8)?, -1),
        term(RecordKind::Ps, p.field("goidcache", 8)?, 1),
    ])
}

/// As `/sync/mutex/wait/total:seconds`, which from Go 1.22 counts the runtime's own locks too.
fn mutex_wait(program: &Program, structs: &Structs) -> Sum {
    let latency = latency(program)?;
    let histogram = latency.counts..latency.counts + 8 * (latency.edges.len() as u64 + 1);
    let sums = globals::atomic_adds(program.events(Anchor::Casgstatus)?, 8);
    let sums = sums.into_iter().filter(|sum| !histogram.contains(sum));
    let what = "sched.totalMutexWaitTime, which Go keeps from 1.20 on,";
    let mut terms = vec![global(only(what, sums)?, 8, 1)];
    if let Ok(runtime_locks) = structs.m.field("mLockProfile.waitTime", 8) {
        terms.extend(over_all_ms(program, Ok(runtime_locks))?);
    }
    Ok(terms)
}

/// A field of each M, and what the Ms that have ended left of it.
fn over_all_ms(program: &Program, field: Result<Field, NotFound>) -> Sum {
    let field = field?;
    let ended = globals::left_by_ms(program, field.offset)?;
    Ok(vec![global(ended, 8, 1), term(RecordKind::Ms, field, 1)])
}

/// From Go 1.22 there is a histogram for the collector's stops and one for the rest.
pub fn counts_every_stop(program: &Program) -> bool {
    histograms(program, Anchor::StartTheWorld).is_ok_and(|stops| stops.len() == 2)
}

/// Go keeps the stops' lengths in histograms. Each counts as the middle of its bucket.
fn stop_the_world(program: &Program, gaps: &mut Gaps) -> Sum {
    let mut stops = histograms(program, Anchor::StartTheWorld)?;
    if stops.is_empty() {
        let pauses = histograms(program, Anchor::GcMarkTermination)?;
        stops.push(only("the histogram of pauses", pauses)?);
        let why = NotFound::new("their histogram, which Go keeps from 1.22 on,");
        gaps.note::<()>(Missing::OtherStops, Err(why));
    } else if stops.len() != 2 {
        return Err(NotFound::new("the pair of histograms of stops"));
    }
    let buckets = stops.iter().flat_map(|stops| {
        stops.edges.windows(2).zip(0..).map(|(edges, bucket)| {
            let middle = edges[0].midpoint(edges[1]) as i64;
            term(RecordKind::At(stops.counts), Field::u64(8 * bucket), middle)
        })
    });
    Ok(buckets.collect())
}

/// The histograms in which a function records. Each is an array that is counted in, followed by a
/// count of negative times, whose distance gives the shape.
fn histograms(program: &Program, recorder: Anchor) -> Result<Vec<HistogramLayout>, NotFound> {
    let events = program.events(recorder)?;
    let counts = globals::atomic_adds(events, 8);
    let arrays = events.iter().filter_map(|event| match event {
        Event::Count(array) => Some(*array),
        _ => None,
    });
    let histogram = |array: LinkAddress| {
        let fits = |shape: &&(u64, u64, u64)| counts.contains(&(array + 8 * shape.0));
        let &(buckets, per_power, first) = SHAPES.iter().find(fits)?;
        let edge = |bucket: u64| match bucket / per_power {
            0 => bucket * first,
            power => ((per_power + bucket % per_power) * first) << (power - 1),
        };
        Some(HistogramLayout {
            counts: array,
            edges: (0..=buckets).map(edge).collect(),
        })
    };
    let arrays = BTreeSet::from_iter(arrays).into_iter();
    Ok(arrays.filter_map(histogram).take(3).collect())
}

fn term(scope: RecordKind, field: Field, factor: i64) -> Term {
    Term {
        scope,
        field,
        factor,
    }
}

fn global(address: LinkAddress, width: u8, factor: i64) -> Term {
    term(RecordKind::At(address), Field { offset: 0, width }, factor)
}
