//! Finds gmp-runtime's status block through its ELF note, and describes it.

use crate::address::LinkAddress;
use crate::layout::{
    CodeFrom, Field, GLayout, GList, Layout, MLayout, MStateFrom, PLayout, Reason, RecordKind,
    Records, SchedulerLayout, SiteLayout, Term, WalkLayout,
};
use gmp_abi::note::{self, Descriptor};
use gmp_abi::{
    Counters, GRecord, GStatus, MRecord, PRecord, PStatus, SchedulerRecord, Sizes, SlabRecord,
    Source, StatusBlock, WaitReason,
};
use gmp_model::facts::{Missing, Runtime, Total};
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use std::collections::BTreeMap;
use std::mem::offset_of;

/// Why a program on gmp-runtime cannot be observed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The agent and the runtime do not match.
    #[error(
        "its status block has version {0}, and this agent reads version {ours}: \
         upgrade the older of gmp-runtime and gmp-agent",
        ours = gmp_abi::VERSION
    )]
    Version(u32),
    /// The note is too short.
    #[error("the note that leads to its status block is damaged")]
    Damaged,
}

/// The [`Field`] for a field of one of the records.
macro_rules! field {
    ($record:ty, $name:ident) => {
        Field {
            offset: offset_of!($record, $name) as u32,
            width: size_of_field(|record: &$record| &record.$name) as u8,
        }
    };
}

/// The layout of the program in `file`, or `None` if it is not on gmp-runtime.
pub fn resolve(file: &[u8]) -> Result<Option<Layout>, Error> {
    let Ok(header) = FileHeader64::<LE>::parse(file) else {
        return Ok(None);
    };
    let Some((address, content)) = find_note(header, file) else {
        return Ok(None);
    };
    let (version, rest) = content.split_first_chunk().ok_or(Error::Damaged)?;
    match u32::from_le_bytes(*version) {
        gmp_abi::VERSION => {}
        other => return Err(Error::Version(other)),
    }
    let (distance, version) = rest.split_first_chunk().ok_or(Error::Damaged)?;
    let block = address + offset_of!(Descriptor, block) as u64 + u64::from_le_bytes(*distance);
    let mut parts = version.splitn(2, |&byte| byte == 0);
    let [version, sizes] = [(); 2].map(|()| parts.next().unwrap_or_default());
    let version = gmp_model::text::printable(&version[..version.len().min(64)]);
    let mut layout = describe(block, version, Sizes::from_note(sizes));
    layout.probes = super::usdt::sites(header, file).unwrap_or_default();
    if layout.probes.is_empty() {
        let why = "the executable has lost its section .note.stapsdt";
        layout.gaps.push(Missing::Probes.because(why));
    }
    Ok(Some(layout))
}

/// The address and the content of the note.
fn find_note<'a>(header: &FileHeader64<LE>, file: &'a [u8]) -> Option<(LinkAddress, &'a [u8])> {
    let segments = header.program_headers(LE, file).ok()?;
    segments.iter().find_map(|segment| {
        let mut notes = segment.notes(LE, file).ok()??.map_while(Result::ok);
        let ours =
            notes.find(|n| n.name() == note::NAME.as_bytes() && n.n_type(LE) == note::TYPE)?;
        let inside = ours.desc().as_ptr().addr() - segment.data(LE, file).ok()?.as_ptr().addr();
        Some((
            LinkAddress(segment.p_vaddr(LE)) + inside as u64,
            ours.desc(),
        ))
    })
}

/// A field that a program may have been built without.
fn optional(field: Field, record_size: u32) -> Option<Field> {
    (field.end() <= record_size as usize).then_some(field)
}

fn describe(block: LinkAddress, version: String, sizes: Sizes) -> Layout {
    let at = |offset: usize| block + offset as u64;
    let housekeeping = at(offset_of!(StatusBlock, housekeeping));
    let housekeeping_len = size_of_field(|block: &StatusBlock| &block.housekeeping);
    Layout {
        runtime: Runtime::Gmp,
        version,
        schedulers: SchedulerLayout {
            records: Records::Array {
                first: at(offset_of!(StatusBlock, schedulers)),
                stride: size_of::<SchedulerRecord>() as u32,
                count: at(offset_of!(StatusBlock, scheduler_count)),
            },
            global_runqueue: field!(SchedulerRecord, global_runqueue),
            spinning: field!(SchedulerRecord, spinning),
        },
        ps: PLayout {
            records: Records::Array {
                first: at(offset_of!(StatusBlock, ps)),
                stride: size_of::<PRecord>() as u32,
                count: at(offset_of!(StatusBlock, p_count)),
            },
            id: None,
            status: field!(PRecord, status),
            statuses: &PStatus::ALL,
            head: field!(PRecord, head),
            tail: field!(PRecord, tail),
            runnext: field!(PRecord, runnext),
            m: field!(PRecord, m),
            timers: vec![field!(PRecord, next_timer)],
            timer_heap: None,
            slices: None,
            stolen: optional(field!(PRecord, stolen), sizes.p),
        },
        ms: MLayout {
            head: at(offset_of!(StatusBlock, all_ms)),
            next: field!(MRecord, next),
            id: field!(MRecord, id),
            tid: field!(MRecord, tid),
            p: field!(MRecord, p),
            g: field!(MRecord, g),
            locked_g: field!(MRecord, locked_g),
            foreign: None,
            state: MStateFrom::Code(field!(MRecord, state)),
            park: field!(MRecord, park),
            round_trip: [field!(MRecord, this); 2],
            housekeeping: Vec::from([housekeeping..housekeeping + housekeeping_len as u64]),
        },
        gs: GLayout {
            id: field!(GRecord, id),
            status: field!(GRecord, state),
            status_mask: GRecord::STATUS_MASK,
            statuses: &GStatus::ALL,
        },
        totals: totals(at(offset_of!(StatusBlock, foreign))),
        walk: Some(walk(block, sizes)),
        latency: None,
        probes: Vec::new(),
        counts_every_stop: true,
        gaps: Vec::new(),
    }
}

fn walk(block: LinkAddress, sizes: Sizes) -> WalkLayout {
    let reason = |kind: WaitReason| Reason {
        name: kind.name().into(),
        kind,
    };
    // The codes from the collector's on are Go's alone.
    let reasons = WaitReason::ALL.into_iter().take(WaitReason::Gc as usize);
    WalkLayout {
        list: GList::Slabs {
            head: block + offset_of!(StatusBlock, all_slabs) as u64,
            next: field!(SlabRecord, next),
            first: field!(SlabRecord, first),
            count: field!(SlabRecord, count),
            stride: field!(SlabRecord, stride),
        },
        reason: Field {
            width: 1,
            ..field!(GRecord, wait)
        },
        reasons: reasons.map(reason).collect(),
        waiting_since: None,
        code: CodeFrom::Sites(SiteLayout {
            body: field!(GRecord, body),
            spawn: field!(GRecord, spawn_site),
            wait: field!(GRecord, wait_site),
            packed: optional(field!(GRecord, wait), sizes.g),
            location: block + offset_of!(StatusBlock, location) as u64,
        }),
    }
}

const fn size_of_field<R, T>(_: fn(&R) -> &T) -> usize {
    size_of::<T>()
}

fn totals(foreign: LinkAddress) -> BTreeMap<Total, Vec<Term>> {
    let mut totals = BTreeMap::<_, Vec<_>>::new();
    let mut add = |total, offset: usize, factor| {
        let in_m = offset_of!(MRecord, counters) + offset;
        let term = |(scope, offset)| Term {
            scope,
            field: Field::u64(offset as u32),
            factor,
        };
        let terms = [(RecordKind::Ms, in_m), (RecordKind::At(foreign), offset)].map(term);
        totals.entry(total).or_default().extend(terms);
    };
    let pairs = GStatus::ALL
        .iter()
        .flat_map(|&from| GStatus::ALL.map(|to| (from, to)));
    for (index, (from, to)) in pairs.enumerate() {
        let offset = offset_of!(Counters, transitions) + index * 8;
        add(Total::Transitions(from, to), offset, 1);
        if from == GStatus::Dead {
            add(Total::GoroutinesCreated, offset, 1);
            add(Total::Goroutines, offset, 1);
        }
        if to == GStatus::Dead {
            add(Total::Goroutines, offset, -1);
        }
    }
    for source in Source::ALL {
        let offset = offset_of!(Counters, schedules) + source as usize * 8;
        add(Total::Schedules(source), offset, 1);
    }
    add(Total::Steals, offset_of!(Counters, steals), 1);
    add(Total::FailedSteals, offset_of!(Counters, failed_steals), 1);
    add(Total::Handoffs, offset_of!(Counters, handoffs), 1);
    add(Total::Preemptions, offset_of!(Counters, preemptions), 1);
    add(
        Total::MutexWaitNanos,
        offset_of!(Counters, mutex_wait_ns),
        1,
    );
    let stopped = Term {
        scope: RecordKind::Schedulers,
        field: field!(SchedulerRecord, stop_the_world_ns),
        factor: 1,
    };
    totals.insert(Total::StopTheWorldNanos, vec![stopped]);
    totals
}
