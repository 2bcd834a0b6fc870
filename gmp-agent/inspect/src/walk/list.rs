//! The addresses of the Gs, a part at a time.

use crate::address::Address;
use crate::layout::{Field, GList};
use crate::memory::Memory;
use crate::{AddressSpace, Error};
use zerocopy::IntoBytes;

/// The Gs in a part. Their stacks then fit in a core's cache.
const PART: u64 = 1024;

/// More Gs than fit in 100 GB.
const MAX_GS: u64 = 1 << 26;

/// More slabs than a runtime has. It ends a list that leads back into itself.
const MAX_LINKS: u32 = 1 << 17;

/// How far a walk has got. Gs made after it started are left for the next.
pub struct Cursor {
    /// The numbers of the Gs still to come, in the slice or in the present slab.
    rest: std::ops::Range<u64>,
    slab: Slab,
    slabs: u32,
    listed: u64,
}

#[derive(Default)]
struct Slab {
    first: u64,
    stride: u64,
    next: Option<Address>,
}

impl Cursor {
    pub fn start(space: AddressSpace) -> Result<Self, Error> {
        let word = |address| space.memory.word(space.bias.apply(address));
        let (count, next) = match space.walk()?.list {
            GList::Pointers(slice) => (word(slice + 8)?, None),
            GList::Slabs { head, .. } => (0, Address::from_pointer(word(head)?)),
        };
        Ok(Self {
            rest: 0..count,
            slab: Slab {
                next,
                ..Slab::default()
            },
            slabs: 0,
            listed: count,
        })
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty() && self.slab.next.is_none()
    }

    pub fn next_part(&mut self, space: AddressSpace) -> Result<Vec<Address>, Error> {
        let mut gs = Vec::new();
        while !self.is_done() && gs.len() < PART as usize {
            if self.listed > MAX_GS || self.slabs > MAX_LINKS {
                return Err(Error::Goroutines("there are too many"));
            }
            let numbers = self.rest.start..self.rest.end.min(self.rest.start + PART);
            self.rest.start = numbers.end;
            match (space.walk()?.list, self.slab.next) {
                (GList::Pointers(slice), _) => {
                    return pointers(space.memory, space.bias.apply(slice), numbers);
                }
                (
                    GList::Slabs {
                        next,
                        first,
                        count,
                        stride,
                        ..
                    },
                    Some(record),
                ) if numbers.is_empty() => {
                    let [next, first, count, stride] =
                        fields(space.memory, record, [next, first, count, stride])?;
                    let next = Address::from_pointer(next);
                    self.slab = Slab {
                        first,
                        stride,
                        next,
                    };
                    self.rest = 0..count;
                    self.slabs += 1;
                    self.listed += count;
                }
                _ => gs.extend(numbers.map(|n| Address(self.slab.first) + n * self.slab.stride)),
            }
        }
        Ok(gs)
    }
}

/// Some of a slice's pointers. A slice that grows moves, and its old place is soon reused.
fn pointers(
    memory: &dyn Memory,
    slice: Address,
    numbers: std::ops::Range<u64>,
) -> Result<Vec<Address>, Error> {
    let mut pointers = vec![0u64; (numbers.end - numbers.start) as usize];
    for _ in 0..8 {
        let first = memory.word(slice)?;
        memory.read(Address(first) + numbers.start * 8, pointers.as_mut_bytes())?;
        if memory.word(slice)? == first {
            return Ok(pointers
                .into_iter()
                .filter_map(Address::from_pointer)
                .collect());
        }
    }
    Err(Error::Goroutines("their list does not stay in one place"))
}

/// The Gs to which a field of the Ms points, in order of address.
pub fn gs_of_ms(space: AddressSpace, field: Field) -> Result<Vec<Address>, Error> {
    let ms = &space.layout.ms;
    let ms = space
        .memory
        .list(space.bias.apply(ms.head), ms.next.offset, &[])?;
    let mut gs = Vec::new();
    for m in ms.ok_or(Error::Goroutines("the list of threads has no end"))? {
        let [g] = fields(space.memory, m, [field])?;
        gs.extend(Address::from_pointer(g));
    }
    gs.sort_unstable();
    Ok(gs)
}

fn fields<const N: usize>(
    memory: &dyn Memory,
    record: Address,
    fields: [Field; N],
) -> Result<[u64; N], Error> {
    let mut bytes = vec![0; fields.into_iter().map(Field::end).max().unwrap_or(0)];
    memory.read(record, &mut bytes)?;
    Ok(fields.map(|field| field.of(&bytes)))
}
