//! Go's function table, which `strip` leaves because the runtime needs it: for each address the
//! function, the size of its frame, the source line and the calls inlined there.
//!
//! It is read in place, from an executable or from a running process, and nothing in it is
//! trusted. Whatever cannot be read or makes no sense is `None`.

mod pointers;
mod source;
mod values;

pub use pointers::LivePointers;
pub use source::SourceFrame;
pub(crate) use values::varint;

use crate::address::{Address, Bias, LinkAddress};
use crate::layout::{FunctionTable, TableFormat};
use crate::memory::Memory;
use std::ops::Range;

/// Longer names, which only generic functions have, are cut.
const MAX_NAME: usize = 4096;

/// A function table in one address space.
#[derive(Clone, Copy)]
pub struct Functions<'a> {
    table: &'a FunctionTable,
    memory: &'a dyn Memory,
    bias: Bias,
}

/// One function's record.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its instructions.
    pub code: Range<Address>,
    /// The runtime's mark on functions that it treats specially.
    pub kind: u8,
    name: u32,
    frame_sizes: u32,
    files: u32,
    lines: u32,
    unit: u32,
    /// The offsets of its further tables of values, which its data follow.
    tables: Address,
    table_count: u32,
    data_count: u8,
}

impl<'a> Functions<'a> {
    /// Reads `table` from `memory`, in which the executable lies `bias` from its link addresses.
    pub fn new(table: &'a FunctionTable, memory: &'a dyn Memory, bias: Bias) -> Self {
        Self {
            table,
            memory,
            bias,
        }
    }

    /// Every function, in order of address.
    pub fn all(self) -> impl Iterator<Item = Function> {
        (0..self.table.count).map_while(move |number| self.function(number))
    }

    /// The function that holds `pc`.
    pub fn at(&self, pc: Address) -> Option<Function> {
        let (mut low, mut high) = (0, self.table.count);
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            if self.index(middle)?.0 <= pc {
                low = middle;
            } else {
                high = middle;
            }
        }
        self.function(low).filter(|found| found.code.contains(&pc))
    }

    /// The function's name.
    pub fn name(&self, function: &Function) -> Option<String> {
        self.text(self.table.names, function.name)
    }

    /// The start of the function's name. Cheaper than the whole, and padded with what follows it.
    pub fn name_start<const N: usize>(&self, function: &Function) -> Option<[u8; N]> {
        self.get(self.bias.apply(self.table.names) + function.name.into())
    }

    /// The bytes between the stack pointer and the return address when `function` is at `pc`.
    pub fn frame_size(&self, function: &Function, pc: Address) -> Option<u32> {
        self.value(function, function.frame_sizes, pc)?
            .try_into()
            .ok()
    }

    /// The entry of function `number`, and the offset of its record.
    fn index(&self, number: u32) -> Option<(Address, u64)> {
        let (index, number) = (self.bias.apply(self.table.index), u64::from(number));
        if self.table.format == TableFormat::Go116 {
            let [entry, record] = self.get(index + number * 16)?;
            return Some((Address(entry), record));
        }
        let [entry, record]: [u32; 2] = self.get(index + number * 8)?;
        Some((
            self.bias.apply(self.table.text + entry.into()),
            record.into(),
        ))
    }

    fn function(&self, number: u32) -> Option<Function> {
        let (entry, record) = self.index(number)?;
        let (end, _) = self.index(number + 1)?;
        let (entry_width, words) = match self.table.format {
            TableFormat::Go116 => (8, 9),
            TableFormat::Go118 => (4, 9),
            TableFormat::Go120 => (4, 10),
        };
        let start = self.bias.apply(self.table.index) + record + entry_width;
        let fields: [u32; 10] = self.get(start)?;
        let [name, _, _, frame_sizes, files, lines, table_count, unit, ..] = fields;
        let [kind, _, _, data_count] = fields[words - 1].to_le_bytes();
        Some(Function {
            code: entry..end,
            kind,
            name,
            frame_sizes,
            files,
            lines,
            unit,
            tables: start + 4 * words as u64,
            table_count,
            data_count,
        })
    }

    /// Where the function's data of one kind are, if it has any.
    fn data(&self, function: &Function, kind: u8) -> Option<Address> {
        if kind >= function.data_count {
            return None;
        }
        let (list, kind) = (
            function.tables + u64::from(function.table_count) * 4,
            u64::from(kind),
        );
        if self.table.format == TableFormat::Go116 {
            return Address::from_pointer(self.get(list + (list.0 & 4) + kind * 8)?);
        }
        let offset: u32 = self.get(list + kind * 4)?;
        (offset != u32::MAX).then(|| self.bias.apply(self.table.data + offset.into()))
    }

    /// The text that starts at `offset` in `part` and ends with a zero.
    fn text(&self, part: LinkAddress, offset: u32) -> Option<String> {
        let stream = self.stream(self.bias.apply(part) + offset.into());
        let bytes: Vec<u8> = stream.take(MAX_NAME).take_while(|&b| b != 0).collect();
        (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The bytes from `start` on, as far as they can be read.
    fn stream(&self, start: Address) -> impl Iterator<Item = u8> {
        const STEP: u64 = 64;
        let first = Address(start.0 / STEP * STEP);
        (0..)
            .map_while(move |step| self.get::<[u8; STEP as usize]>(first + step * STEP))
            .flatten()
            .skip((start.0 % STEP) as usize)
    }

    fn get<T: zerocopy::FromBytes + zerocopy::IntoBytes>(&self, address: Address) -> Option<T> {
        let mut value = T::new_zeroed();
        self.memory.read(address, value.as_mut_bytes()).ok()?;
        Some(value)
    }
}
