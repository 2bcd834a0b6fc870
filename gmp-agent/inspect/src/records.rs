//! Reads chosen fields of many records in few system calls.

use crate::Error;
use crate::address::{Address, Bias};
use crate::layout::{Field, Records};
use crate::memory::{Memory, ReadError, Span};
use std::ops::Range;

/// Copying this many bytes costs less than starting another read.
const WORTH_BRIDGING: u32 = 512;

/// The parts of a record that hold some set of fields.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// Each part of the record, in order, and where it starts in the copy.
    parts: Vec<(Range<u32>, usize)>,
    len: usize,
}

impl FromIterator<Field> for Shape {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        let mut fields = Vec::from_iter(fields);
        fields.sort_unstable();
        let mut shape = Self::default();
        for Field { offset, width } in fields {
            let end = offset.saturating_add(width.into());
            match shape.parts.last_mut() {
                Some((part, _)) if offset.saturating_sub(part.end) <= WORTH_BRIDGING => {
                    shape.len += end.saturating_sub(part.end) as usize;
                    part.end = part.end.max(end);
                }
                _ => {
                    shape.parts.push((offset..end, shape.len));
                    shape.len += usize::from(width);
                }
            }
        }
        shape
    }
}

impl Shape {
    /// Copies these parts of the record at each address.
    pub fn read(
        &self,
        memory: &dyn Memory,
        addresses: Vec<Address>,
    ) -> Result<RecordSet<'_>, ReadError> {
        let parts_of = |&record: &Address| {
            self.parts.iter().map(move |(part, _)| Span {
                start: record + part.start.into(),
                len: part.len(),
            })
        };
        let spans: Vec<_> = addresses.iter().flat_map(parts_of).collect();
        let mut bytes = vec![0; addresses.len() * self.len];
        memory.gather(&spans, &mut bytes)?;
        Ok(RecordSet {
            shape: self,
            addresses,
            bytes,
        })
    }
}

/// Copies of some records.
pub struct RecordSet<'a> {
    shape: &'a Shape,
    addresses: Vec<Address>,
    bytes: Vec<u8>,
}

impl RecordSet<'_> {
    /// Each record, in the order of the addresses.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        self.addresses
            .iter()
            .enumerate()
            .map(|(i, &address)| Record {
                address,
                shape: self.shape,
                bytes: &self.bytes[i * self.shape.len..][..self.shape.len],
            })
    }
}

/// The copy of one record.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Where it is in the process.
    pub address: Address,
    shape: &'a Shape,
    bytes: &'a [u8],
}

impl Record<'_> {
    /// The value of `field`, which must be one of those that the shape was made from.
    pub fn get(&self, field: Field) -> u64 {
        let parts = &self.shape.parts;
        let (part, start) = &parts[parts.partition_point(|(part, _)| part.end <= field.offset)];
        let offset = *start as u32 + (field.offset - part.start);
        Field { offset, ..field }.of(self.bytes)
    }

    /// The address in `field`, unless it is null.
    pub fn pointer(&self, field: Field) -> Option<Address> {
        Address::from_pointer(self.get(field))
    }
}

/// The address of each record, of which there may be at most `limit`.
pub fn addresses(
    records: Records,
    memory: &dyn Memory,
    bias: Bias,
    limit: usize,
) -> Result<Vec<Address>, Error> {
    let count_at = |address| match memory.word(address)? as u32 as usize {
        count if count <= limit => Ok(count),
        _ => Err(Error::Inconsistent(
            "it has more Ps than the agent can watch",
        )),
    };
    Ok(match records {
        Records::One(record) => vec![bias.apply(record)],
        Records::Array {
            first,
            stride,
            count,
        } => {
            let nth = |i| bias.apply(first) + i as u64 * u64::from(stride);
            (0..count_at(bias.apply(count))?).map(nth).collect()
        }
        Records::Pointers(slice) => {
            let mut pointers = vec![[0; 8]; count_at(bias.apply(slice) + 8)?];
            let array = Address(memory.word(bias.apply(slice))?);
            memory.read(array, pointers.as_flattened_mut())?;
            Vec::from_iter(pointers.into_iter().map(u64::from_le_bytes).map(Address))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Memory for Vec<u8> {
        fn gather(&self, spans: &[Span], into: &mut [u8]) -> Result<(), ReadError> {
            let parts = spans
                .iter()
                .map(|span| &self[span.start.0 as usize..][..span.len]);
            into.copy_from_slice(&Vec::from_iter(parts).concat());
            Ok(())
        }
    }

    #[test]
    fn every_field_reads_back_however_the_fields_are_spread() {
        let mut random = fastrand::Rng::with_seed(1);
        let record: Vec<u8> = std::iter::repeat_with(|| random.u8(..))
            .take(8192)
            .collect();
        for count in 1..60 {
            let field = |_| Field {
                offset: random.u32(..8184) >> random.u32(..8),
                width: [1, 4, 8][random.usize(..3)],
            };
            let fields: Vec<_> = (0..count).map(field).collect();
            let shape: Shape = fields.iter().copied().collect();
            let copies = shape.read(&record, vec![Address(0); 2]).unwrap();
            for (copy, field) in copies
                .iter()
                .flat_map(|c| fields.iter().map(move |&f| (c, f)))
            {
                let bytes = &record[field.offset as usize..][..field.width.into()];
                assert_eq!(&copy.get(field).to_le_bytes()[..bytes.len()], bytes);
            }
        }
    }
}
