//! Boils a layout down to the plans that the kernel programs follow in one process.

use super::{Error, Subject};
use gmp_abi::PStatus;
use gmp_ebpf::futex::FutexPlan;
use gmp_ebpf::sample::{BATCH, FAR, NEAR, Piece, SamplePlan, Table};
use gmp_inspect::address::Bias;
use gmp_inspect::layout::{Field, PLayout, Records};

const TOO_FAR_APART: Error = Error::Inconsistent("its fields are too far apart to be sampled");

pub fn sample_plan(subject: &Subject) -> Result<SamplePlan, Error> {
    let (scheduler, p) = (&subject.layout().schedulers, &subject.layout().ps);
    let of_scheduler = cover(&[scheduler.global_runqueue, scheduler.spinning], NEAR)?;
    let (near, far) = pieces(p)?;
    let place = |field: Field| match field.offset.checked_sub(far.offset) {
        Some(inside) if inside < far.len => NEAR as u32 + inside,
        _ => field.offset - near.offset,
    };
    let optional = |field: Option<Field>| field.map_or(0, place);
    let statuses = |wanted: fn(PStatus) -> bool| {
        let codes = p.statuses.iter().zip(0..u32::BITS);
        codes
            .map(|(&status, code)| u32::from(wanted(status)) << code)
            .sum()
    };
    Ok(SamplePlan {
        schedulers: table(scheduler.records, subject.bias),
        scheduler: of_scheduler,
        global_runqueue: scheduler.global_runqueue.offset - of_scheduler.offset,
        spinning: scheduler.spinning.offset - of_scheduler.offset,
        ps: table(p.records, subject.bias),
        near,
        far,
        status: place(p.status),
        head: place(p.head),
        tail: place(p.tail),
        runnext: place(p.runnext),
        timers: [p.timers.first().copied(), p.timers.last().copied()].map(optional),
        timer_mask: if p.timers.is_empty() { 0 } else { u64::MAX },
        slice: optional(p.slices.map(|slice| slice.number)),
        slice_seen: optional(p.slices.map(|slice| slice.seen)),
        slice_seen_at: optional(p.slices.map(|slice| slice.seen_at)),
        slice_mask: p.slices.map_or(0, |_| u64::MAX),
        live_statuses: statuses(|status| status != PStatus::Unused),
        busy_statuses: statuses(|status| matches!(status, PStatus::Running | PStatus::Syscall)),
        stopped_statuses: match subject.layout().counts_every_stop {
            true => 0,
            false => statuses(|status| status == PStatus::Stopped),
        },
        clock_offset: subject.clock_offset,
    })
}

pub fn futex_plan(subject: &Subject) -> FutexPlan {
    let m = &subject.layout().ms;
    let mut housekeeping = [[0; 2]; 4];
    for (to, range) in housekeeping.iter_mut().zip(&m.housekeeping) {
        let len = range.end.0.wrapping_sub(range.start.0);
        *to = [subject.bias.apply(range.start).0, len];
    }
    FutexPlan {
        housekeeping,
        park: m.park.offset.into(),
        round_trip: m.round_trip.map(|field| field.offset.into()),
        locked_g: m.locked_g.offset.into(),
    }
}

/// The piece that holds a P's queue, and the one that holds its timers.
fn pieces(p: &PLayout) -> Result<(Piece, Piece), Error> {
    match p.records {
        Records::Array { stride, .. } if stride as usize * BATCH <= NEAR => Ok(Default::default()),
        Records::Array { .. } | Records::One(_) => Err(TOO_FAR_APART),
        Records::Pointers(_) => {
            let mut near = vec![p.status, p.head, p.tail, p.runnext];
            near.extend(p.slices.iter().flat_map(|s| [s.number, s.seen, s.seen_at]));
            Ok((cover(&near, NEAR)?, cover(&p.timers, FAR)?))
        }
    }
}

/// The least piece that holds `fields`.
fn cover(fields: &[Field], room: usize) -> Result<Piece, Error> {
    let offset = fields.iter().map(|field| field.offset).min().unwrap_or(0);
    let ends = fields
        .iter()
        .map(|field| field.offset.saturating_add(field.width.into()));
    let len = ends.max().unwrap_or(0) - offset;
    let fits = len as usize <= room;
    fits.then_some(Piece { offset, len }).ok_or(TOO_FAR_APART)
}

fn table(records: Records, bias: Bias) -> Table {
    let (address, count, stride) = match records {
        Records::One(record) => (record, None, 0),
        Records::Array {
            first,
            stride,
            count,
        } => (first, Some(count), stride),
        Records::Pointers(slice) => (slice, Some(slice + 8), 0),
    };
    Table {
        address: bias.apply(address).0,
        count: count.map_or(0, |count| bias.apply(count).0),
        stride: stride.into(),
    }
}
