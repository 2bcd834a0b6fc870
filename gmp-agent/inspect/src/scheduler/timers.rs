//! How late a process's timers really are.
//!
//! Go leaves a timer that was stopped, or put off, in its P's heap under the old deadline until the
//! P next schedules. So a deadline that has passed is only a reason to look at the timers themselves.

use crate::address::Address;
use crate::layout::{Field, TimerHeap};
use crate::memory::Memory;
use crate::records::{Record, Shape, addresses};
use crate::{AddressSpace, Error};
use gmp_abi::MAX_PS;
use std::cmp::Reverse;
use std::ops::Range;

/// Up to this many nanoseconds overdue, a deadline is believed. Go's poller sleeps in milliseconds.
const BELIEVED: u64 = 1 << 20;

/// The entries of a heap that are read, in steps: the first is usually the one. Go clears a heap out
/// once a quarter of it is stopped.
const STEPS: [Range<u64>; 2] = [0..1, 1..64];

/// The most Ps whose heaps are read for one sample.
const MOST_PS: usize = 4;

/// How overdue the earliest timer that is still set is, given that a deadline is `overdue`.
pub fn lateness(space: AddressSpace, overdue: u64) -> Result<u64, Error> {
    let layout = &space.layout.ps;
    let Some(heap) = layout.timer_heap.as_ref().filter(|_| overdue > BELIEVED) else {
        return Ok(overdue);
    };
    let (memory, now) = (space.memory, space.clock());
    let fields = layout.timers.iter().copied();
    let shape = Shape::from_iter(fields.chain([heap.entries, length(heap)]));
    let ps = addresses(layout.records, memory, space.bias, MAX_PS)?;
    let ps = shape.read(memory, ps)?;
    let at_most = |p: Record| {
        (layout.timers.iter())
            .map(|&when| late_by(p.get(when), now))
            .max()
    };
    let mut ps = Vec::from_iter(ps.iter().filter_map(|p| Some((at_most(p)?, p))));
    ps.sort_unstable_by_key(|&(at_most, _)| Reverse(at_most));
    let mut latest = 0;
    for &(at_most, p) in ps.iter().take(MOST_PS) {
        for entries in STEPS {
            if latest < at_most {
                latest = latest.max(latest_among(memory, heap, p, entries, now)?);
            }
        }
    }
    Ok(latest.min(overdue))
}

fn length(heap: &TimerHeap) -> Field {
    Field::u64(heap.entries.offset + 8)
}

fn late_by(deadline: u64, now: u64) -> u64 {
    match deadline {
        0 => 0,
        _ => now.saturating_sub(deadline),
    }
}

fn latest_among(
    memory: &dyn Memory,
    heap: &TimerHeap,
    p: Record,
    entries: Range<u64>,
    now: u64,
) -> Result<u64, Error> {
    let count = entries
        .end
        .min(p.get(length(heap)))
        .saturating_sub(entries.start);
    let stride = u64::from(heap.stride);
    let mut bytes = vec![0; (count * stride) as usize];
    memory.read(
        Address(p.get(heap.entries)) + entries.start * stride,
        &mut bytes,
    )?;
    let timer = |entry| Address::from_pointer(Field::u64(0).of(entry));
    let timers = bytes.chunks(stride as usize).filter_map(timer).collect();
    let fields = heap.deadlines.iter().flatten().copied();
    let shape = Shape::from_iter(fields.chain([heap.status]));
    let late = |timer: Record| {
        let deadline = (*heap.deadlines.get(timer.get(heap.status) as usize)?)?;
        Some(late_by(timer.get(deadline), now))
    };
    let timers = shape.read(memory, timers)?;
    Ok(timers.iter().filter_map(late).max().unwrap_or(0))
}
