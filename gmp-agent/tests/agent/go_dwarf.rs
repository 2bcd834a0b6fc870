//! What is resolved without DWARF equals what the compiler wrote in DWARF.

use crate::go_builds::{self, Build};
use gimli::{AttributeValue, EndianSlice, LittleEndian, constants as dw};
use gmp_inspect::address::LinkAddress;
use gmp_inspect::layout::{CodeFrom, Field, GList, Layout, MStateFrom, RecordKind, Records};
use gmp_model::facts::Total;
use object::{Object, ObjectSection};
use std::collections::{BTreeSet, HashMap};
use testkit::need;

#[test]
fn offsets_equal_dwarfs_in_every_version() {
    go_builds::for_each(go_builds::versions(), compare);
}

#[test]
fn offsets_equal_dwarfs_in_every_build_mode() {
    go_builds::for_each(go_builds::modes(), compare);
}

fn compare(build: &Build) {
    let file = std::fs::read(need!(build.with_dwarf())).unwrap();
    let layout = gmp_inspect::resolve::go::resolve(&file).unwrap().unwrap();
    let dwarf = Dwarf::read(&file);
    compare_records(&layout, &dwarf);
    compare_walk(&layout, &dwarf);
    compare_totals(&layout, &dwarf);
}

fn compare_records(layout: &Layout, dwarf: &Dwarf) {
    let Layout { ps, ms, gs, .. } = layout;
    let MStateFrom::Flags {
        spinning, start, ..
    } = ms.state
    else {
        panic!("Go has no code for an M's state");
    };
    let (slices, heap) = (ps.slices.unwrap(), ps.timer_heap.as_ref().unwrap());
    assert_eq!(ms.foreign.is_some(), dwarf.find("m.isExtraInC").is_some());
    assert!(
        ms.foreign
            .is_none_or(|found| found == dwarf.field("m.isExtraInC"))
    );
    assert_eq!(
        heap.entries.offset,
        dwarf.field("p.timers.heap|p.timers").offset
    );
    for (found, path) in [
        (slices.number, "p.schedtick"),
        (slices.seen, "p.sysmontick.schedtick"),
        (slices.seen_at, "p.sysmontick.schedwhen"),
        (heap.status, "timer.state|timer.status"),
        (heap.deadlines[1].unwrap(), "timer.when"),
        (
            heap.deadlines.last().unwrap().unwrap(),
            "timer.nextwhen|timer.when",
        ),
        (ps.id.unwrap(), "p.id"),
        (ps.status, "p.status"),
        (ps.head, "p.runqhead"),
        (ps.tail, "p.runqtail"),
        (ps.runnext, "p.runnext"),
        (ps.m, "p.m"),
        (ps.timers[0], "p.timer0When|p.timers.minWhenHeap"),
        (
            ps.timers[1],
            "p.timerModifiedEarliest|p.timers.minWhenModified",
        ),
        (ms.next, "m.alllink"),
        (ms.id, "m.id"),
        (ms.tid, "m.procid"),
        (ms.p, "m.p"),
        (ms.g, "m.curg"),
        (ms.locked_g, "m.lockedg"),
        (spinning, "m.spinning"),
        (start, "m.mstartfn"),
        (Field::u64(ms.park.offset), "m.park"),
        (ms.round_trip[0], "m.g0"),
        (ms.round_trip[1], "g.m"),
        (gs.id, "g.goid"),
        (gs.status, "g.atomicstatus"),
    ] {
        assert_eq!(found, dwarf.field(path), "{path}");
    }
    let Records::One(sched) = layout.schedulers.records else {
        panic!("Go has one scheduler");
    };
    let in_sched = |field: Field| sched + field.offset.into();
    let queue = in_sched(layout.schedulers.global_runqueue);
    assert_eq!(queue, dwarf.global("sched.runqsize|sched.runq.size"));
    assert_eq!(
        in_sched(layout.schedulers.spinning),
        dwarf.global("sched.nmspinning")
    );
    assert_eq!(ps.records, Records::Pointers(dwarf.global("allp")));
    assert_eq!(ms.head, dwarf.global("allm"));
    let notes = ["sched.sysmonnote", "newmHandoff.wake", "sig.note"].map(|n| dwarf.global(n));
    assert_eq!(ms.housekeeping, notes.map(|note| note..note + 4));

    let latency = layout.latency.as_ref().unwrap();
    let (counts, bytes) = dwarf.find("sched.timeToRun.counts").unwrap();
    assert_eq!(
        (latency.counts.0, latency.edges.len() as u64),
        (counts, bytes / 8 + 1)
    );
}

fn compare_walk(layout: &Layout, dwarf: &Dwarf) {
    let walk = layout.walk.as_ref().unwrap();
    let CodeFrom::Stack(stack) = &walk.code else {
        panic!("Go has stacks");
    };
    for (found, path) in [
        (walk.reason, "g.waitreason"),
        (walk.waiting_since.unwrap(), "g.waitsince"),
        (stack.top, "g.stack.hi"),
        (stack.saved[0], "g.sched.sp"),
        (stack.saved[1], "g.sched.pc"),
        (stack.syscall[0], "g.syscallsp"),
        (stack.syscall[1], "g.syscallpc"),
        (stack.runs.unwrap(), "g.trackingSeq"),
        (stack.start, "g.startpc"),
        (stack.creator, "g.gopc"),
    ] {
        assert_eq!(found, dwarf.field(path), "{path}");
    }
    assert_eq!(walk.list, GList::Pointers(dwarf.global("allgs")));
    let (_, bytes) = dwarf.find("waitReasonStrings").unwrap();
    assert!(walk.reasons.len() as u64 >= bytes / 16);
}

/// Each total has a term for each of these that the version has, and no other.
fn compare_totals(layout: &Layout, dwarf: &Dwarf) {
    let goroutines = "allgs.len -sched.ngsys -p.gFree.n -p.gFree.size -sched.gFree.n \
                      -sched.gFree.stack.size -sched.gFree.noStack.size";
    let mutex = "sched.totalMutexWaitTime sched.totalRuntimeLockWaitTime m.mLockProfile.waitTime";
    for (total, paths) in [
        (Total::Goroutines, goroutines),
        (
            Total::GoroutinesCreated,
            "sched.goidgen -p.goidcacheend p.goidcache",
        ),
        (Total::MutexWaitNanos, mutex),
        (Total::Preemptions, "m.preemptGen"),
        (Total::CgoCalls, "ncgocall m.ncgocall"),
    ] {
        let expected = paths.split(' ').filter_map(|path| {
            let (factor, path) = path.strip_prefix('-').map_or((1, path), |path| (-1, path));
            let (place, size) = dwarf.find(path)?;
            Some(match &path[..2] {
                "p." => (RecordKind::Ps, dwarf.field(path), factor),
                "m." => (RecordKind::Ms, dwarf.field(path), factor),
                _ => (RecordKind::At(LinkAddress(place)), field(0, size), factor),
            })
        });
        let terms = layout.totals.get(&total).into_iter().flatten();
        let found: BTreeSet<_> = terms.map(|t| (t.scope, t.field, t.factor)).collect();
        assert_eq!(found, expected.collect(), "{total:?}");
    }
    let stops = [
        "sched.stwTotalTimeGC",
        "sched.stwTotalTimeOther",
        "memstats.gcPauseDist",
    ];
    let stops = stops.iter().filter_map(|path| dwarf.find(path));
    let found = layout.totals[&Total::StopTheWorldNanos].iter();
    assert_eq!(
        BTreeSet::from_iter(found.map(|term| term.scope)),
        BTreeSet::from_iter(stops.map(|(place, _)| RecordKind::At(LinkAddress(place))))
    );
}

fn field(offset: u64, width: u64) -> Field {
    Field {
        offset: offset as u32,
        width: width as u8,
    }
}

/// The runtime's types and variables. A type is known by its offset in `.debug_info`.
#[derive(Default)]
struct Dwarf {
    /// By name without `runtime.`: a variable's address or 0, and the type.
    roots: HashMap<String, (u64, usize)>,
    members: HashMap<(usize, String), (u64, usize)>,
    aliases: HashMap<usize, usize>,
    sizes: HashMap<usize, u64>,
}

impl Dwarf {
    fn read(file: &[u8]) -> Self {
        let elf = object::File::parse(file).unwrap();
        let section = |id: gimli::SectionId| {
            let data = elf.section_by_name(id.name()).map(|s| s.data().unwrap());
            Ok::<_, ()>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
        };
        let dwarf = gimli::Dwarf::load(section).unwrap();
        let (mut all, mut headers) = (Self::default(), dwarf.units());
        while let Some(header) = headers.next().unwrap() {
            let abbreviations = dwarf.abbreviations(&header).unwrap();
            let (mut entries, mut parent) = (header.entries(&abbreviations), 0);
            while let Some(entry) = entries.next_dfs().unwrap() {
                let name = match entry.attr_value(dw::DW_AT_name) {
                    Some(AttributeValue::String(name)) => name.to_string_lossy().into_owned(),
                    _ => String::new(),
                };
                let number = |name| entry.attr_value(name).and_then(|value| value.udata_value());
                let here = entry.offset().to_debug_info_offset(&header).unwrap().0;
                let of_type = match entry.attr_value(dw::DW_AT_type) {
                    Some(AttributeValue::DebugInfoRef(offset)) => offset.0,
                    _ => 0,
                };
                all.sizes
                    .extend(number(dw::DW_AT_byte_size).map(|size| (here, size)));
                let root = name.strip_prefix("runtime.").map(String::from);
                match entry.tag() {
                    dw::DW_TAG_compile_unit if name != "runtime" => break,
                    dw::DW_TAG_structure_type => {
                        parent = here;
                        all.roots.extend(root.map(|name| (name, (0, here))));
                    }
                    dw::DW_TAG_member => {
                        let offset = number(dw::DW_AT_data_member_location).unwrap();
                        all.members.insert((parent, name), (offset, of_type));
                    }
                    dw::DW_TAG_typedef => drop(all.aliases.insert(here, of_type)),
                    dw::DW_TAG_variable if root.is_some() => {
                        let location = entry.attr_value(dw::DW_AT_location).unwrap();
                        let operations = location.exprloc_value().unwrap().0;
                        let address = u64::from_le_bytes(operations[1..].try_into().unwrap());
                        all.roots.insert(root.unwrap(), (address, of_type));
                    }
                    _ => {}
                }
            }
        }
        all
    }

    /// The place and size of the first of some paths, such as `p.id|p.number`, that exists.
    fn find(&self, paths: &str) -> Option<(u64, u64)> {
        let plain = |named| {
            *std::iter::successors(Some(&named), |t| self.aliases.get(t))
                .last()
                .unwrap()
        };
        paths.split('|').find_map(|path| {
            let mut names = path.split('.');
            let root = *self.roots.get(names.next()?)?;
            let (place, of_type) = names.try_fold(root, |(place, of_type), name| {
                let (offset, member) = self.members.get(&(plain(of_type), name.into()))?;
                Some((place + offset, *member))
            })?;
            // Only a pointer has no size of its own.
            Some((place, self.sizes.get(&plain(of_type)).copied().unwrap_or(8)))
        })
    }

    fn field(&self, paths: &str) -> Field {
        let (offset, size) = self.find(paths).expect(paths);
        field(offset, size)
    }

    fn global(&self, paths: &str) -> LinkAddress {
        LinkAddress(self.find(paths).expect(paths).0)
    }
}
