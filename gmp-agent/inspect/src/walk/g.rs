//! One G's fields, whichever runtime it belongs to.

use super::batch::Batch;
use crate::address::Address;
use crate::layout::{CodeFrom, Field, GLayout, WalkLayout};
use crate::memory::Span;
use crate::{AddressSpace, Error};
use gmp_abi::{GStatus, PackedWait};
use gmp_model::ids::GoroutineId;

/// A G as it was read. Two readings are equal only if it did not run in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct G {
    pub address: Address,
    pub id: GoroutineId,
    pub status: GStatus,
    /// The code of the reason for its wait; 0 unless it waits.
    pub reason: u8,
    /// See [`WalkLayout::waiting_since`].
    pub waiting_since: u64,
    /// These two name its [`gmp_model::facts::Origin`].
    pub start: u64,
    pub creator: u64,
    /// Its program counter, or its wait site.
    pub position: Address,
    /// The part of its stack that is in use starts here.
    pub stack_pointer: Address,
    pub stack_top: Address,
    pub runs: u64,
    /// Its first `sudog` in Go, an [`gmp_abi::ObjectRecord`] on gmp-runtime, or 0.
    pub waits_on: u64,
    /// Its pprof labels, or 0.
    pub labels: u64,
}

/// Reads the Gs at `addresses`. What cannot be read, or has no known status, is `None`.
pub fn read(
    space: AddressSpace,
    addresses: &[Address],
    batch: &mut Batch,
) -> Result<Vec<Option<G>>, Error> {
    let (layout, walk) = (&space.layout.gs, space.walk()?);
    let len = extent(layout, walk);
    let spans: Vec<_> = addresses.iter().map(|&start| Span { start, len }).collect();
    batch.read(space.memory, &spans)?;
    let gs = addresses.iter().zip(batch.spans());
    Ok(gs
        .map(|(&address, bytes)| decode(layout, walk, address, bytes?))
        .collect())
}

/// How much of a G holds all the fields.
fn extent(layout: &GLayout, walk: &WalkLayout) -> usize {
    let mut fields = vec![layout.id, layout.status, walk.reason];
    fields.extend(walk.waiting_since);
    match &walk.code {
        CodeFrom::Stack(stack) => {
            fields.extend([stack.top, stack.start, stack.creator]);
            fields.extend(
                stack
                    .channels
                    .map(|it| it.waiting)
                    .into_iter()
                    .chain(stack.labels.map(|it| it.0)),
            );
            fields.extend(
                stack
                    .saved
                    .into_iter()
                    .chain(stack.syscall)
                    .chain(stack.runs),
            );
        }
        CodeFrom::Sites(sites) => fields.extend(
            [sites.body, sites.spawn, sites.wait]
                .into_iter()
                .chain(sites.packed),
        ),
    }
    fields.into_iter().map(Field::end).max().unwrap_or(0)
}

fn decode(layout: &GLayout, walk: &WalkLayout, address: Address, bytes: &[u8]) -> Option<G> {
    let get = |field: Field| field.of(bytes);
    let code = get(layout.status) & layout.status_mask;
    let status = *layout.statuses.get(code as usize)?;
    let while_waiting = |field| {
        if status == GStatus::Waiting {
            get(field)
        } else {
            0
        }
    };
    let is_held_up = matches!(status, GStatus::Waiting | GStatus::Syscall);
    let (start, creator, [stack_pointer, position], stack_top, runs) = match &walk.code {
        CodeFrom::Stack(stack) => {
            let in_syscall = get(stack.syscall[0]) != 0;
            let registers = if in_syscall {
                stack.syscall
            } else {
                stack.saved
            };
            let (start, creator) = (get(stack.start), get(stack.creator));
            (
                start,
                creator,
                registers.map(get),
                get(stack.top),
                stack.runs.map_or(0, get),
            )
        }
        CodeFrom::Sites(sites) => (
            get(sites.body),
            get(sites.spawn),
            [0, while_waiting(sites.wait)],
            0,
            PackedWait(sites.packed.map_or(0, get)).runs().into(),
        ),
    };
    let [waits_on, labels] = match &walk.code {
        CodeFrom::Stack(stack) => [
            stack.channels.map_or(0, |it| get(it.waiting)),
            stack.labels.map_or(0, |it| get(it.0)),
        ],
        CodeFrom::Sites(sites) => [
            PackedWait(sites.packed.map_or(0, while_waiting)).object(),
            0,
        ],
    };
    Some(G {
        waits_on,
        labels,
        address,
        id: GoroutineId(get(layout.id)),
        status,
        reason: while_waiting(walk.reason) as u8,
        waiting_since: walk.waiting_since.filter(|_| is_held_up).map_or(0, get),
        start,
        creator,
        position: Address(position),
        stack_pointer: Address(stack_pointer),
        stack_top: Address(stack_top),
        runs,
    })
}
