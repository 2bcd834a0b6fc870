//! The pprof labels of goroutines.

use super::{stack_layout, words};
use crate::AddressSpace;
use crate::address::Address;
use crate::memory::Memory;
use gmp_model::text::printable;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The most sets that are read of a group, the most labels of a set, and the most bytes of a text.
const MAX_SETS: usize = 3;
const MAX_LABELS: u64 = 8;
const MAX_TEXT: u64 = 128;

/// A bucket of a map has eight marks, of which those from this one up are of entries in use.
const FIRST_IN_USE: u8 = 5;

/// The distinct sets among the first few at `pointers`.
pub fn of(space: AddressSpace, pointers: impl Iterator<Item = u64>) -> Vec<Arc<str>> {
    let Some((_, is_map)) = stack_layout(space).and_then(|stack| stack.labels) else {
        return Vec::new();
    };
    let pointers = BTreeSet::from_iter(pointers.filter_map(Address::from_pointer));
    let read = |set| {
        let pairs = if is_map {
            map(space.memory, set)
        } else {
            slice(space.memory, set)
        }?;
        let pair = |[key, key_len, value, value_len]: [u64; 4]| {
            Some(format!(
                "{}={}",
                text(space.memory, key, key_len)?,
                text(space.memory, value, value_len)?
            ))
        };
        let pairs: BTreeSet<_> = pairs.into_iter().map(pair).collect::<Option<_>>()?;
        (!pairs.is_empty()).then(|| Vec::from_iter(pairs).join(", ").into())
    };
    Vec::from_iter(BTreeSet::from_iter(
        pointers.into_iter().take(MAX_SETS).filter_map(read),
    ))
}

fn read_words(memory: &dyn Memory, start: Address, count: u64) -> Option<Vec<u64>> {
    let mut bytes = vec![0; count as usize * 8];
    memory.read(start, &mut bytes).ok()?;
    Some(words(&bytes).collect())
}

fn slice(memory: &dyn Memory, set: Address) -> Option<Vec<[u64; 4]>> {
    let header = read_words(memory, set, 2)?;
    Some(
        read_words(memory, Address(header[0]), 4 * header[1].min(MAX_LABELS))?
            .as_chunks()
            .0
            .into(),
    )
}

/// The first bucket, which has them all unless there are more than eight.
fn map(memory: &dyn Memory, set: Address) -> Option<Vec<[u64; 4]>> {
    let header = read_words(memory, Address(memory.word(set).ok()?), 3)?;
    let bucket = read_words(memory, Address(header[2]), 33)?;
    let (marks, (keys, values)) = (bucket[0].to_le_bytes(), bucket[1..].split_at(16));
    let in_use = (0..8).filter(|&i| marks[i] >= FIRST_IN_USE);
    Some(
        in_use
            .map(|i| {
                [
                    keys[2 * i],
                    keys[2 * i + 1],
                    values[2 * i],
                    values[2 * i + 1],
                ]
            })
            .collect(),
    )
}

fn text(memory: &dyn Memory, start: u64, len: u64) -> Option<String> {
    let mut bytes = vec![0; len.min(MAX_TEXT) as usize];
    (len == 0 || memory.read(Address(start), &mut bytes).is_ok()).then(|| printable(&bytes))
}
