//! The runtime's globals, each known by what certain functions do with it.

use super::program::{Anchor, Program};
use super::symbolic::{Event, Place, Value};
use super::{NotFound, only};
use crate::address::LinkAddress;
use std::collections::BTreeSet;

/// The addresses that a function takes.
pub fn addresses(events: &[Event]) -> BTreeSet<LinkAddress> {
    select(events, |event| match event {
        Event::Address(address) => Some(*address),
        _ => None,
    })
}

/// The globals of `width` bytes that a function reads.
pub fn reads(events: &[Event], width: u8) -> BTreeSet<LinkAddress> {
    select(events, |event| match event {
        Event::Read(place) => of_width(*place, width),
        _ => None,
    })
}

/// The globals of `width` bytes that a function writes.
pub fn writes(events: &[Event], width: u8) -> BTreeSet<LinkAddress> {
    select(events, |event| match event {
        Event::Write(place) => of_width(*place, width),
        _ => None,
    })
}

/// The globals of `width` bytes to which a function adds atomically.
pub fn atomic_adds(events: &[Event], width: u8) -> BTreeSet<LinkAddress> {
    select(events, |event| match event {
        Event::AtomicAdd(place, _) => of_width(*place, width),
        _ => None,
    })
}

/// The globals that a function passes first to the functions whose names `callee` accepts.
fn first_arguments(events: &[Event], callee: impl Fn(&str) -> bool) -> BTreeSet<LinkAddress> {
    select(events, |event| match event {
        Event::Call(name, [Value::Constant(at), _]) if callee(name) => Some(LinkAddress(*at)),
        _ => None,
    })
}

fn select(events: &[Event], pick: impl Fn(&Event) -> Option<LinkAddress>) -> BTreeSet<LinkAddress> {
    events.iter().filter_map(pick).collect()
}

fn of_width(place: Place, width: u8) -> Option<LinkAddress> {
    (place.width == width).then_some(place.address)
}

/// The 4-byte global that `schedtrace` prints after `label`.
pub fn printed(program: &Program, label: &str) -> Result<LinkAddress, NotFound> {
    let calls = program.events(Anchor::Schedtrace)?.iter();
    let calls: Vec<_> = calls
        .filter_map(|event| match event {
            Event::Call(name, arguments) => Some((name.as_str(), *arguments)),
            _ => None,
        })
        .collect();
    let values = calls.windows(2).filter_map(|pair| match *pair {
        [
            ("runtime.printstring", [Value::Constant(start), Value::Constant(len)]),
            ("runtime.printint" | "runtime.printuint", [Value::Global(value), _]),
        ] if program.image.text(start, len, label.len()) == Some(label) => of_width(value, 4),
        _ => None,
    });
    only(&format!("what schedtrace prints after {label:?}"), values)
}

/// `allp`: the slice over which both `preemptall` and `schedtrace` range.
pub fn all_ps(program: &Program) -> Result<LinkAddress, NotFound> {
    let read = &reads(program.events(Anchor::Preemptall)?, 8)
        & &reads(program.events(Anchor::Schedtrace)?, 8);
    let slices = read.iter().filter(|&&start| read.contains(&(start + 8)));
    only("runtime.allp", slices.copied())
}

/// `allm`: the list that `mcommoninit` adds to, `schedtrace` prints and `mexit` unlinks from.
pub fn all_ms(program: &Program) -> Result<LinkAddress, NotFound> {
    let read = &reads(program.events(Anchor::Mcommoninit)?, 8)
        & &reads(program.events(Anchor::Schedtrace)?, 8);
    let mexit = program.events(Anchor::Mexit)?;
    // A build that checks the order of locks reads a word at the start of each.
    let locks = first_arguments(mexit, |name| name.starts_with("runtime.lock"));
    only("runtime.allm", &(&read & &addresses(mexit)) - &locks)
}

/// `allgs`: the slice to which `allgadd` appends.
pub fn all_gs(program: &Program) -> Result<LinkAddress, NotFound> {
    let events = program.events(Anchor::Allgadd)?;
    let changed = &reads(events, 8) & &writes(events, 8);
    let is_slice = |start: &&LinkAddress| [8, 16].iter().all(|&i| changed.contains(&(**start + i)));
    only("runtime.allgs", changed.iter().filter(is_slice).copied())
}

/// The global of `width` bytes to which both ways of making a G add: `goidgen` or `ngsys`.
pub fn counted_for_new_gs(program: &Program, width: u8) -> Result<LinkAddress, NotFound> {
    let both = &atomic_adds(program.events(Anchor::Newproc1)?, width)
        & &atomic_adds(program.events(Anchor::OneNewExtraM)?, width);
    only(&format!("the {width}-byte count of new goroutines"), both)
}

/// The global to which an M that ends adds its field at `offset`.
pub fn left_by_ms(program: &Program, offset: u32) -> Result<LinkAddress, NotFound> {
    let sums = select(program.events(Anchor::Mexit)?, |event| match event {
        Event::AtomicAdd(sum, Value::Member(from)) if *from == u64::from(offset) => {
            of_width(*sum, 8)
        }
        _ => None,
    });
    only("the sum that runtime.mexit adds to", sums)
}

/// The futex word on which `sleeper` sleeps.
pub fn note(program: &Program, sleeper: Anchor) -> Result<LinkAddress, NotFound> {
    let sleeps = |name: &str| name.starts_with("runtime.note") && name.contains("sleep");
    let notes = first_arguments(program.events(sleeper)?, sleeps);
    only(&format!("the futex of {}", sleeper.name()), notes)
}
