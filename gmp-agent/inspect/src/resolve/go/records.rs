//! The scheduler's records, by the names that Go's runtime gives their fields.

use super::program::{Anchor, Program};
use super::types::Struct;
use super::{Gaps, NotFound, globals};
use crate::layout::{
    Field, GLayout, MLayout, MStateFrom, PLayout, Records, SchedulerLayout, SliceLayout, TimerHeap,
};
use gmp_abi::{GStatus, PStatus};
use gmp_model::facts::Missing;

/// Go never reuses or renumbers a status, since debuggers know them by number.
const G_STATUSES: [GStatus; 12] = [
    GStatus::Dead, // just allocated
    GStatus::Runnable,
    GStatus::Running,
    GStatus::Syscall,
    GStatus::Waiting,
    GStatus::Dead, // not used
    GStatus::Dead,
    GStatus::Dead,    // not used
    GStatus::Running, // moving its stack
    GStatus::Waiting, // stopped for the collector
    GStatus::Waiting, // and found to have leaked
    GStatus::Dead,    // kept for a thread of C's
];

/// The collector sets the bit above these while it scans a stack.
const G_STATUS_MASK: u64 = 0xfff;

const P_STATUSES: [PStatus; 5] = [
    PStatus::Idle,
    PStatus::Running,
    PStatus::Syscall,
    PStatus::Stopped,
    PStatus::Unused,
];

/// The types of the records.
pub struct Structs<'a> {
    pub g: Struct<'a>,
    pub m: Struct<'a>,
    pub p: Struct<'a>,
}

impl<'a> Structs<'a> {
    /// Finds `g` and `p` where they are allocated.
    pub fn find(program: &Program<'a>) -> Result<Self, NotFound> {
        let allocated = |by, name, mark| allocated(program, by, name, mark);
        let g = allocated(Anchor::Malg, "g", "atomicstatus")?;
        Ok(Self {
            m: g.pointee("m")?,
            p: allocated(Anchor::Procresize, "p", "runqhead")?,
            g,
        })
    }
}

/// The type that the function `by` allocates, and that has a field called `mark`.
pub fn allocated<'a>(
    program: &Program<'a>,
    by: Anchor,
    name: &str,
    mark: &str,
) -> Result<Struct<'a>, NotFound> {
    let addresses = globals::addresses(program.events(by)?);
    Struct::among(program.image, addresses.into_iter(), name, mark)
}

/// `sched` has no descriptor, so the record is the part of it between the two fields.
pub fn scheduler(program: &Program) -> Result<SchedulerLayout, NotFound> {
    let queue = globals::printed(program, " runqueue=")?;
    let spinning = globals::printed(program, " spinningthreads=")?;
    let start = queue.min(spinning);
    let field = |at: crate::address::LinkAddress| {
        let offset = u8::try_from(at.0 - start.0).map_err(|_| NotFound::new("runtime.sched"))?;
        Ok(Field::u32(offset.into()))
    };
    Ok(SchedulerLayout {
        records: Records::One(start),
        global_runqueue: field(queue)?,
        spinning: field(spinning)?,
    })
}

pub fn ps(program: &Program, structs: &Structs, gaps: &mut Gaps) -> Result<PLayout, NotFound> {
    let p = &structs.p;
    let deadlines = |paths: [&str; 2]| paths.iter().map(|path| p.field(path, 8)).collect();
    let timers: Result<_, NotFound> = deadlines(["timer0When", "timerModifiedEarliest"]);
    let timers = timers.or_else(|_| deadlines(["timers.minWhenHeap", "timers.minWhenModified"]));
    let timers = timers.and_then(|deadlines| Ok((deadlines, timer_heap(p)?)));
    let (timers, timer_heap) = gaps.note(Missing::TimerLateness, timers).unzip();
    Ok(PLayout {
        records: Records::Pointers(globals::all_ps(program)?),
        id: Some(p.field("id", 4)?),
        status: p.field("status", 4)?,
        statuses: &P_STATUSES,
        head: p.field("runqhead", 4)?,
        tail: p.field("runqtail", 4)?,
        runnext: p.field("runnext", 8)?,
        m: p.field("m", 8)?,
        timers: timers.unwrap_or_default(),
        timer_heap,
        slices: gaps.note(Missing::TimeSlices, slices(p)),
        stolen: None,
    })
}

fn timer_heap(p: &Struct) -> Result<TimerHeap, NotFound> {
    const SLICE_SIZE: u8 = 24;
    // Go 1.23 moved the heap, and replaced the timers' statuses with flags.
    let has_flags = p.field("timers.heap", SLICE_SIZE).is_ok();
    let path = if has_flags { "timers.heap" } else { "timers" };
    let (stride, timer) = p.elements(path)?;
    let when = Some(timer.field("when", 8)?);
    let (status, deadlines) = if has_flags {
        const ZOMBIE: usize = 4;
        (timer.field("state", 1)?, vec![when; ZOMBIE])
    } else {
        // Waiting; then modified to be earlier, and later.
        let next = Some(timer.field("nextwhen", 8)?);
        let deadlines = vec![None, when, None, None, None, None, None, next, next];
        (timer.field("status", 4)?, deadlines)
    };
    Ok(TimerHeap {
        entries: Field::u64(p.field(path, SLICE_SIZE)?.offset),
        stride,
        status,
        deadlines,
    })
}

fn slices(p: &Struct) -> Result<SliceLayout, NotFound> {
    Ok(SliceLayout {
        number: p.field("schedtick", 4)?,
        seen: p.field("sysmontick.schedtick", 4)?,
        seen_at: p.field("sysmontick.schedwhen", 8)?,
    })
}

pub fn ms(program: &Program, structs: &Structs, gaps: &mut Gaps) -> Result<MLayout, NotFound> {
    let m = &structs.m;
    // The linker drops the thread that waits for signals from a program that asks for none.
    let sleepers = [Anchor::Sysmon, Anchor::TemplateThread].into_iter();
    let sleepers = sleepers.chain(Some(Anchor::SignalRecv).filter(|&a| program.has(a)));
    let what = Missing::Housekeeping;
    let notes = sleepers.filter_map(|sleeper| gaps.note(what, globals::note(program, sleeper)));
    Ok(MLayout {
        head: globals::all_ms(program)?,
        next: m.field("alllink", 8)?,
        id: m.field("id", 8)?,
        tid: m.field("procid", 8)?,
        p: m.field("p", 8)?,
        g: m.field("curg", 8)?,
        locked_g: m.field("lockedg", 8)?,
        // Before Go 1.21 a thread of C's gives its M back after each call.
        foreign: m.field("isExtraInC", 1).ok(),
        state: MStateFrom::Flags {
            spinning: m.field("spinning", 1)?,
            start: m.field("mstartfn", 8)?,
            housekeepers: [
                program.entry(Anchor::Sysmon)?,
                program.entry(Anchor::TemplateThread)?,
            ],
        },
        park: Field::u32(m.field("park", 8)?.offset),
        round_trip: [m.field("g0", 8)?, structs.g.field("m", 8)?],
        housekeeping: notes.map(|note| note..note + 4).collect(),
    })
}

pub fn gs(structs: &Structs) -> Result<GLayout, NotFound> {
    Ok(GLayout {
        id: structs.g.field("goid", 8)?,
        status: structs.g.field("atomicstatus", 4)?,
        status_mask: G_STATUS_MASK,
        statuses: &G_STATUSES,
    })
}
