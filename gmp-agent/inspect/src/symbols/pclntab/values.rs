//! The tables that give a value to each address of a function.
//!
//! A table is a list of pairs of varints: a zig-zag change to the value, which starts at -1, and
//! the number of bytes of code for which the new value holds.

use super::{Function, Functions};
use crate::address::Address;

/// Far more pairs than the largest generated function has.
const MAX_PAIRS: usize = 1 << 20;

impl Functions<'_> {
    /// The value at `pc` in the table that starts at offset `table`. Offset 0 is no table.
    pub(super) fn value(&self, function: &Function, table: u32, pc: Address) -> Option<i32> {
        let wanted = pc.0.checked_sub(function.code.start.0)?;
        let start = self.bias.apply(self.table.values) + table.into();
        (table != 0).then(|| look_up(self.stream(start), wanted))?
    }

    /// The offset of one of the function's further tables, if it has that one.
    pub(super) fn further_table(&self, function: &Function, number: u32) -> Option<u32> {
        let offset = (number < function.table_count)
            .then(|| self.get(function.tables + u64::from(number) * 4))??;
        (offset != 0).then_some(offset)
    }
}

fn look_up(mut bytes: impl Iterator<Item = u8>, wanted: u64) -> Option<i32> {
    let (mut value, mut end) = (-1i32, 0);
    for _ in 0..MAX_PAIRS {
        let change = varint(&mut bytes)?;
        if change == 0 && end != 0 {
            break;
        }
        value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
        end +=
            u64::from(varint(&mut bytes).filter(|&len| len != 0)?) * crate::arch::INSTRUCTION_UNIT;
        if wanted < end {
            return Some(value);
        }
    }
    None
}

/// Reads a number of at most 32 bits, stored seven to a byte with the lowest first.
pub(crate) fn varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u32> {
    let mut value = 0;
    for shift in (0..32).step_by(7) {
        let byte = bytes.next()?;
        value |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
