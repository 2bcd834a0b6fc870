//! One reading of a scheduler: its Ps, its Ms and its totals, checked against one another.

mod m_states;
pub mod timers;

use crate::address::LinkAddress;
use crate::layout::{Field, Layout, MStateFrom, RecordKind, Term, WalkLayout};
use crate::records::{Record, RecordSet, Shape, addresses};
use crate::{AddressSpace, Error};
use gmp_abi::{MAX_PS, MAX_SCHEDULERS, MState, PStatus, RING};
use gmp_model::facts::{M, P, State};
use gmp_model::ids::GoroutineId;
use m_states::MStates;
use std::collections::{BTreeMap, HashMap, HashSet};

/// More threads than either runtime allows, unless it is told to.
const MAX_MS: usize = 65_536;

/// What [`State`] needs of each kind of record.
#[derive(Clone, Debug)]
pub struct StateReader {
    scheduler: Shape,
    p: Shape,
    m: Shape,
    g: Shape,
    others: BTreeMap<LinkAddress, Shape>,
}

fn ensure(holds: bool, otherwise: &'static str) -> Result<(), Error> {
    holds.then_some(()).ok_or(Error::Inconsistent(otherwise))
}

impl StateReader {
    /// The reader for the processes that have this layout.
    pub fn new(layout: &Layout) -> Self {
        let (sched, p, m, g) = (&layout.schedulers, &layout.ps, &layout.ms, &layout.gs);
        let terms = || layout.totals.values().flatten();
        let shape = |scope, fields: Vec<_>| {
            let summed = terms().filter(|term| term.scope == scope);
            summed.map(|term| term.field).chain(fields).collect()
        };
        let mut of_p = vec![p.status, p.head, p.tail, p.runnext, p.m];
        of_p.extend(p.id.iter().chain(&p.stolen));
        let mut of_m = vec![m.id, m.tid, m.p, m.g, m.locked_g];
        of_m.extend(m.foreign);
        match m.state {
            MStateFrom::Code(code) => of_m.push(code),
            MStateFrom::Flags {
                spinning, start, ..
            } => of_m.extend([spinning, start]),
        }
        let others = terms().filter_map(|term| match term.scope {
            RecordKind::At(address) => Some(address),
            _ => None,
        });
        let others = HashSet::<_>::from_iter(others).into_iter();
        Self {
            scheduler: shape(
                RecordKind::Schedulers,
                vec![sched.global_runqueue, sched.spinning],
            ),
            p: shape(RecordKind::Ps, of_p),
            m: shape(RecordKind::Ms, of_m),
            g: [g.id, g.status]
                .into_iter()
                .chain(g_start(layout))
                .collect(),
            others: others
                .map(|at| (at, shape(RecordKind::At(at), vec![])))
                .collect(),
        }
    }

    /// Fails if the parts do not fit together, which a change in the middle can also cause.
    pub fn read(&self, space: AddressSpace) -> Result<State, Error> {
        let (layout, memory, bias) = (space.layout, space.memory, space.bias);
        let schedulers = addresses(layout.schedulers.records, memory, bias, MAX_SCHEDULERS)?;
        let ps = addresses(layout.ps.records, memory, bias, MAX_PS)?;
        let list_ms = |tail: &[_]| {
            let ms = memory.list(bias.apply(layout.ms.head), layout.ms.next.offset, tail)?;
            ms.ok_or(Error::Inconsistent("the list of Ms has no end"))
        };
        let ms = list_ms(&[])?;
        // The terms of a total are read as close together as they can be.
        let other = |(&at, shape)| {
            Ok((
                RecordKind::At(at),
                Shape::read(shape, memory, vec![bias.apply(at)])?,
            ))
        };
        let mut sets: BTreeMap<_, _> = self
            .others
            .iter()
            .map(other)
            .collect::<Result<_, Error>>()?;
        sets.insert(
            RecordKind::Schedulers,
            self.scheduler.read(memory, schedulers)?,
        );
        sets.insert(RecordKind::Ps, self.p.read(memory, ps)?);
        // A long list takes a while, in which a new M may have got a P.
        sets.insert(RecordKind::Ms, self.m.read(memory, list_ms(&ms)?)?);

        let (ps, ms) = (&sets[&RecordKind::Ps], &sets[&RecordKind::Ms]);
        let gauge = |field| {
            let mut counts = sets[&RecordKind::Schedulers]
                .iter()
                .map(|s| s.get(field) as i32);
            let sum = counts.try_fold(0u32, |sum, count| sum.checked_add(count.try_into().ok()?));
            sum.ok_or(Error::Inconsistent("a count is below zero"))
        };
        let mut state = State {
            global_runqueue: gauge(layout.schedulers.global_runqueue)?,
            spinning: gauge(layout.schedulers.spinning)?,
            ps: decode_ps(layout, ps, ms)?,
            ms: self.decode_ms(space, ps, ms)?,
            totals: (layout.totals.iter())
                .map(|(&total, terms)| (total, sum(terms, &sets)))
                .collect(),
            latency: read_latency(space)?,
        };
        ensure(
            state.spinning as usize <= MAX_MS,
            "more Ms spin than there can be",
        )?;
        // From Go 1.26 a P stays marked as running while its M is in a system call.
        for m in state.ms.iter().filter(|m| m.state == MState::Syscall) {
            let held = m.p.and_then(|id| state.ps.iter_mut().find(|p| p.id == id));
            if let Some(p) = held.filter(|p| p.status == PStatus::Running) {
                p.status = PStatus::Syscall;
            }
        }
        Ok(state)
    }

    fn decode_ms(
        &self,
        space: AddressSpace,
        ps: &RecordSet,
        ms: &RecordSet,
    ) -> Result<Vec<M>, Error> {
        let layout = space.layout;
        let fields = &layout.ms;
        let p_ids: HashMap<_, _> = ps.iter().map(|p| p.address).zip(0..).collect();
        let gs = ms
            .iter()
            .flat_map(|m| [m.pointer(fields.g), m.pointer(fields.locked_g)]);
        let gs = self.g.read(space.memory, gs.flatten().collect())?;
        let gs: HashMap<_, _> = gs.iter().map(|g| (g.address, g)).collect();
        let mut states = MStates::new(space);
        let mut decoded = Vec::with_capacity(ms.iter().len());
        for m in ms.iter() {
            let g_at = |field| m.pointer(field).map(|address| gs[&address]);
            let id_of = |g: Record| GoroutineId(g.get(layout.gs.id));
            let p = m.pointer(fields.p).map(|p| p_ids.get(&p).copied());
            ensure(p != Some(None), "an M holds something that is no P")?;
            let state = states.of(m, g_at(fields.g))?;
            if state != MState::Exited {
                decoded.push(M {
                    id: m.get(fields.id),
                    tid: m.get(fields.tid) as u32,
                    state,
                    p: p.flatten(),
                    g: g_at(fields.g).map(id_of),
                    g_start: g_at(fields.g)
                        .zip(g_start(layout))
                        .map(|(g, start)| g.get(start)),
                    locked_g: g_at(fields.locked_g).map(id_of),
                    is_foreign: states.is_foreign(m, g_at(fields.g)),
                });
            }
        }
        decoded.sort_unstable_by_key(|m| m.id);
        Ok(decoded)
    }
}

fn g_start(layout: &Layout) -> Option<Field> {
    layout.walk.as_ref().map(WalkLayout::start)
}

fn decode_ps(layout: &Layout, ps: &RecordSet, ms: &RecordSet) -> Result<Vec<P>, Error> {
    let fields = &layout.ps;
    let m_ids: HashMap<_, _> = ms
        .iter()
        .map(|m| (m.address, m.get(layout.ms.id)))
        .collect();
    let mut decoded = Vec::with_capacity(ps.iter().len());
    for (p, id) in ps.iter().zip(0..) {
        let status = fields.statuses.get(p.get(fields.status) as usize);
        let status = *status.ok_or(Error::Inconsistent("a P has an unknown status"))?;
        if status == PStatus::Unused {
            continue;
        }
        let is_in_place = fields.id.is_none_or(|field| p.get(field) == u64::from(id));
        ensure(is_in_place, "a P's id is not its index")?;
        let ring = (p.get(fields.tail) as u32).wrapping_sub(p.get(fields.head) as u32);
        ensure(ring <= RING, "a run queue is longer than its ring")?;
        let m = p.pointer(fields.m).map(|m| m_ids.get(&m).copied());
        ensure(m != Some(None), "a P is held by something that is no M")?;
        let runnext = p.get(fields.runnext) != 0;
        decoded.push(P {
            id,
            status,
            m: m.flatten(),
            runqueue: ring + u32::from(runnext),
            runnext,
            stolen: fields.stolen.map(|field| p.get(field)),
        });
    }
    Ok(decoded)
}

/// Terms that were read a moment apart can add up to less than nothing.
fn sum(terms: &[Term], sets: &BTreeMap<RecordKind, RecordSet>) -> u64 {
    let values = terms.iter().flat_map(|term| {
        let scaled = |record: Record| (record.get(term.field) as i64).wrapping_mul(term.factor);
        sets[&term.scope].iter().map(scaled)
    });
    values.fold(0, i64::wrapping_add).max(0) as u64
}

fn read_latency(space: AddressSpace) -> Result<Option<Vec<u64>>, Error> {
    let Some(histogram) = &space.layout.latency else {
        return Ok(None);
    };
    let mut counts = vec![[0; 8]; histogram.edges.len() - 1];
    let start = space.bias.apply(histogram.counts);
    space.memory.read(start, counts.as_flattened_mut())?;
    Ok(Some(counts.into_iter().map(u64::from_le_bytes).collect()))
}
