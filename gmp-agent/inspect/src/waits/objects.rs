//! Reads the objects that goroutines wait on: channels, pools, descriptors, and what holds them.

use super::stack::{Awaited, DESCRIPTOR_NUMBER};
use super::{Node, words};
use crate::address::Address;
use crate::layout::{ChannelLayout, Field, StackLayout};
use crate::memory::{Memory, ReadError, Span};
use crate::walk::batch::Batch;
use gmp_model::facts::Object;

/// The cases of a `select` that are read.
const MAX_CASES: usize = 6;

/// A timer's channel has room for one `time.Time`.
const TIME_BYTES: u64 = 24;

/// How far into a struct a channel or a lock is looked for.
const STRUCT_BYTES: u64 = 512;

/// Pointers further than this from an object are not into the same heap.
const HEAP_BYTES: u64 = 1 << 38;

/// The most of a waiter's pointers that are followed, and that are kept.
const MAX_POINTERS: usize = 48;
const MAX_CONTAINERS: usize = 4;

/// `x/sync`'s `Weighted` starts with its size.
const SEMAPHORE_SIZE: Field = Field::u64(0);

/// Reads `fields` of the record at each address.
pub fn read<const N: usize>(
    memory: &dyn Memory,
    addresses: impl Iterator<Item = Address>,
    fields: [Field; N],
) -> Result<Vec<Option<[u64; N]>>, ReadError> {
    let (len, mut batch) = (
        fields.into_iter().map(Field::end).max().unwrap_or(0),
        Batch::default(),
    );
    batch.read(
        memory,
        &Vec::from_iter(addresses.map(|start| Span { start, len })),
    )?;
    Ok(Vec::from_iter(batch.spans().map(|bytes| {
        bytes.map(|bytes| fields.map(|field| field.of(bytes)))
    })))
}

/// Fills in the channels of those of `nodes` that have a first `sudog`.
pub fn channels(
    memory: &dyn Memory,
    layout: &ChannelLayout,
    nodes: &mut [Node],
) -> Result<(), ReadError> {
    let mut pending = Vec::from_iter(
        nodes
            .iter()
            .enumerate()
            .filter_map(|(at, node)| Some((at, node.sudog?))),
    );
    for _ in 0..MAX_CASES {
        let sudogs = read(
            memory,
            pending.iter().map(|&(_, sudog)| sudog),
            layout.sudog,
        )?;
        // One that has been woken since may have given its `sudog` to another.
        let current = (pending.iter().zip(sudogs)).filter_map(|(&(at, _), sudog)| {
            let [g, channel, next] = sudog?;
            Some((
                at,
                Address::from_pointer(channel).filter(|_| g == nodes[at].g.address.0)?,
                next,
            ))
        });
        let current = Vec::from_iter(current);
        let channels = read(
            memory,
            current.iter().map(|&(_, channel, _)| channel),
            layout.channel,
        )?;
        for (&(at, address, _), channel) in current.iter().zip(channels) {
            let node = &mut nodes[at];
            match channel {
                Some([_, 1, TIME_BYTES, 0]) if node.is_select => node.has_other_way = true,
                Some([length, capacity, element, senders]) if length <= capacity => {
                    let is_send = if node.is_select {
                        senders != 0
                    } else {
                        node.is_send
                    };
                    node.has_other_way |= !is_send && [capacity, element] == [1, TIME_BYTES];
                    node.seen.awaited.push(Awaited::new(
                        address,
                        Object::Channel {
                            is_send,
                            length,
                            capacity,
                        },
                    ));
                }
                _ => node.has_other_way = true,
            }
        }
        pending = Vec::from_iter(
            current
                .into_iter()
                .filter_map(|(at, _, next)| Some((at, Address::from_pointer(next)?))),
        );
    }
    pending
        .into_iter()
        .for_each(|(at, _)| nodes[at].has_other_way = true);
    // An unbuffered receive beside others is mostly a context's, or a signal to stop.
    for node in nodes {
        node.seen
            .awaited
            .sort_by_key(|awaited| match awaited.object {
                Object::Channel {
                    is_send, capacity, ..
                } => (!is_send, capacity == 0),
                _ => (false, false),
            });
    }
    Ok(())
}

/// The object with its number or its limit.
pub fn completed(memory: &dyn Memory, layout: Option<&StackLayout>, awaited: &Awaited) -> Object {
    let get = |record, field: Option<Field>| {
        Some(read(memory, [record].into_iter(), [field?]).ok()?.pop()??[0])
    };
    let limit_at = |field| get(awaited.address, field).filter(|&limit| limit as i64 > 0);
    let mut object = awaited.object.clone();
    match &mut object {
        Object::Descriptor { descriptor } | Object::DescriptorLock { descriptor } => {
            let record = awaited.address + (descriptor.number as u64).wrapping_neg();
            descriptor.number =
                get(record, Some(DESCRIPTOR_NUMBER)).map_or(-1, |number| number as i32);
        }
        Object::DatabasePool { limit } => {
            *limit = limit_at(layout.and_then(|it| it.database_limit))
        }
        Object::HttpPool { limit } => *limit = limit_at(layout.and_then(|it| it.http_limit)),
        Object::Semaphore {
            limit: limit @ None,
        } => *limit = limit_at(Some(SEMAPHORE_SIZE)),
        _ => {}
    }
    object
}

/// The pointers on `waiter`'s stack that seem to lead to a struct which holds `awaited`. Whoever else
/// uses the object is likely to have one of them.
pub fn containers(memory: &dyn Memory, waiter: &Node, awaited: &Awaited) -> Vec<Address> {
    let (stack, target) = (
        crate::walk::unwind::first_span(&waiter.g),
        awaited.address.0,
    );
    let mut bytes = vec![0; stack.len];
    if memory.read(stack.start, &mut bytes).is_err() {
        return Vec::new();
    }
    let is_on_stack =
        |word: u64| (stack.start.0.saturating_sub(4096)..waiter.g.stack_top.0).contains(&word);
    let mut pointers = Vec::from_iter(
        words(&bytes).filter(|&word| word % 8 == 0 && word != target && !is_on_stack(word)),
    );
    pointers.retain(|word| word.abs_diff(target) < HEAP_BYTES.min(target / 2));
    pointers.sort_unstable();
    pointers.dedup();
    if !matches!(awaited.object, Object::Channel { .. }) {
        pointers.retain(|&word| target.wrapping_sub(word) < STRUCT_BYTES);
        return Vec::from_iter(pointers.into_iter().rev().take(MAX_CONTAINERS).map(Address));
    }
    pointers.truncate(MAX_POINTERS);
    let len = STRUCT_BYTES as usize;
    let (spans, mut batch) = (
        Vec::from_iter(pointers.iter().map(|&word| Span {
            start: Address(word),
            len,
        })),
        Batch::default(),
    );
    batch.read(memory, &spans).ok();
    let depth = |bytes: Option<&[u8]>| words(bytes?).position(|word| word == target);
    let mut found = Vec::from_iter(
        spans
            .iter()
            .zip(batch.spans())
            .filter_map(|(span, bytes)| Some((depth(bytes)?, span.start))),
    );
    found.sort_unstable();
    Vec::from_iter(
        found
            .into_iter()
            .take(MAX_CONTAINERS)
            .map(|(_, start)| start),
    )
}
