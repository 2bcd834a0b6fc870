//! Which words of a frame are live pointers, from the maps that the collector goes by.

use super::{Function, Functions};
use crate::address::Address;
use crate::layout::TableFormat;
use std::ops::Range;

/// The table that gives each address its map, and the data that hold the maps and the frame's objects.
const MAP_INDEX: u32 = 1;
const ARGUMENT_MAPS: u8 = 0;
const LOCAL_MAPS: u8 = 1;
const OBJECTS: u8 = 2;

/// Far more words and objects than nearly any frame has.
const MAX_WORDS: u32 = 1 << 14;
const MAX_OBJECTS: u64 = 256;

/// The live pointers of a frame at one call. Offsets below zero count from the top of its locals, and
/// the others from the start of its arguments.
pub struct LivePointers(Vec<Range<i64>>);

impl LivePointers {
    /// Whether the word at `offset` may be one.
    pub fn has(&self, offset: i64) -> bool {
        self.0.iter().any(|range| range.contains(&offset))
    }
}

impl Functions<'_> {
    /// Those of `function` in the call at `pc`. A variable whose address is taken always counts.
    pub fn live_pointers(&self, function: &Function, pc: Address) -> Option<LivePointers> {
        let index = self
            .further_table(function, MAP_INDEX)
            .map_or(Some(0), |table| self.value(function, table, pc))?;
        let mut live = Vec::new();
        for kind in [ARGUMENT_MAPS, LOCAL_MAPS] {
            let maps = self.data(function, kind)?;
            let [count, words]: [u32; 2] = self.get(maps)?;
            (words <= MAX_WORDS && (words == 0 || index < count as i32)).then_some(())?;
            let bytes = Vec::from_iter(
                self.stream(maps + 8 + u64::from(words.div_ceil(8)) * index.max(0) as u64)
                    .take(words.div_ceil(8) as usize),
            );
            let first = if kind == LOCAL_MAPS {
                -i64::from(words)
            } else {
                0
            };
            let set = (0..words as usize).filter(|word| {
                bytes
                    .get(word / 8)
                    .is_some_and(|byte| byte >> (word % 8) & 1 != 0)
            });
            live.extend(
                set.map(|word| 8 * (first + word as i64))
                    .map(|offset| offset..offset + 8),
            );
        }
        if let Some(objects) = self.data(function, OBJECTS) {
            let stride = if self.table.format == TableFormat::Go116 {
                24
            } else {
                16
            };
            for number in 0..self
                .get(objects)
                .filter(|&count: &u64| count <= MAX_OBJECTS)?
            {
                let [offset, size] = self
                    .get::<[i32; 2]>(objects + 8 + number * stride)?
                    .map(i64::from);
                live.push(offset..offset + size);
            }
        }
        Some(LivePointers(live))
    }
}
