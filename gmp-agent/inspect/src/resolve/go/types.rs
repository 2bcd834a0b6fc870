//! Struct types, from the descriptors that the compiler leaves for the allocator and `reflect`.

use super::image::Image;
use super::{NotFound, only};
use crate::address::LinkAddress;
use crate::layout::Field;
use crate::symbols::pclntab::varint;

const POINTER: u8 = 22;
const SLICE: u8 = 23;
const STRUCT: u8 = 25;

/// Several times the fields, and the bytes, of the runtime's largest struct.
const MAX_FIELDS: u64 = 256;
const MAX_SIZE: u64 = 1 << 16;

/// A struct's fields.
pub struct Struct<'a> {
    image: &'a Image<'a>,
    /// For messages.
    name: String,
    members: Vec<Member<'a>>,
}

#[derive(Clone, Copy)]
struct Member<'a> {
    name: &'a [u8],
    offset: u64,
    of_type: Descriptor,
}

/// What every descriptor starts with, and the three words after that.
#[derive(Clone, Copy)]
struct Descriptor {
    size: u64,
    kind: u8,
    rest: [u64; 3],
}

impl Descriptor {
    fn at(image: &Image, address: u64) -> Option<Self> {
        let [size, _, traits, _, _, _, rest @ ..] = image.words::<9>(LinkAddress(address))?;
        let kind = (traits >> 56) as u8 & 0x1f;
        (size <= MAX_SIZE).then_some(Self { size, kind, rest })
    }
}

impl<'a> Struct<'a> {
    /// The one struct at any of `addresses` that has a field called `mark`.
    pub fn among(
        image: &'a Image<'a>,
        addresses: impl Iterator<Item = LinkAddress>,
        name: &str,
        mark: &str,
    ) -> Result<Self, NotFound> {
        let read = |at: &LinkAddress| Self::read(image, Descriptor::at(image, at.0)?, name);
        let fits = |at: &LinkAddress| read(at).is_some_and(|found| found.member(mark).is_some());
        let what = format!("the type {name}");
        read(&only(&what, addresses.filter(fits))?).ok_or(NotFound::new(what))
    }

    /// The struct to which the field `name` points.
    pub fn pointee(&self, name: &str) -> Result<Self, NotFound> {
        (self.member(name))
            .and_then(|member| self.behind(member.of_type, name))
            .ok_or_else(|| NotFound::new(format!("the type of {}.{name}", self.name)))
    }

    /// For the slice at `path`, whose elements are or begin with pointers: the size of an element,
    /// and the struct to which it points.
    pub fn elements(&self, path: &str) -> Result<(u32, Self), NotFound> {
        let find = || {
            let slice = Some(self.member(path)?.of_type).filter(|slice| slice.kind == SLICE)?;
            let element = Descriptor::at(self.image, slice.rest[0])?;
            let pointer = match Self::read(self.image, element, path) {
                Some(entry) => entry.members.first()?.of_type,
                None => element,
            };
            Some((element.size as u32, self.behind(pointer, path)?))
        };
        find().ok_or_else(|| NotFound::new(format!("the elements of {}.{path}", self.name)))
    }

    fn behind(&self, pointer: Descriptor, name: &str) -> Option<Self> {
        let pointer = Some(pointer).filter(|pointer| pointer.kind == POINTER)?;
        Self::read(
            self.image,
            Descriptor::at(self.image, pointer.rest[0])?,
            name,
        )
    }

    /// The field at `path`, such as `sched.sp`, if it has `width` bytes.
    pub fn field(&self, path: &str, width: u8) -> Result<Field, NotFound> {
        let member = self.member(path);
        let member = member.filter(|member| member.of_type.size == u64::from(width));
        let offset = member.map(|member| member.offset as u32);
        let field = offset.map(|offset| Field { offset, width });
        field.ok_or_else(|| NotFound::new(format!("the field {}.{path}", self.name)))
    }

    fn member(&self, path: &str) -> Option<Member<'a>> {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let outer = *self.members.iter().find(|m| m.name == name.as_bytes())?;
        if rest.is_empty() {
            return Some(outer);
        }
        let inner = Self::read(self.image, outer.of_type, name)?.member(rest)?;
        let offset = outer.offset + inner.offset;
        Some(Member { offset, ..inner })
    }

    fn read(image: &'a Image<'a>, descriptor: Descriptor, name: &str) -> Option<Self> {
        let [_package, fields, count] = descriptor.rest;
        if descriptor.kind != STRUCT || count > MAX_FIELDS {
            return None;
        }
        let member = |number: u64| {
            let [name, of_type, offset] = image.words(LinkAddress(fields) + number * 24)?;
            let mut after_flags = image.from(LinkAddress(name) + 1)?.iter();
            let len = varint(&mut after_flags.by_ref().copied())?;
            Some(Member {
                name: after_flags.as_slice().get(..len as usize)?,
                offset,
                of_type: Descriptor::at(image, of_type)?,
            })
        };
        let mut members: Vec<Member> = (0..count).map(member).collect::<Option<_>>()?;
        // Up to Go 1.18 an offset is stored doubled. The last field then seems to end past the
        // struct's end, unless it starts at 0.
        if !lie_in_order(&members, descriptor.size) {
            members.iter_mut().for_each(|member| member.offset >>= 1);
        }
        lie_in_order(&members, descriptor.size).then(|| Self {
            image,
            name: name.into(),
            members,
        })
    }
}

/// Whether each member lies after the one before it, and all within `size`.
fn lie_in_order(members: &[Member], size: u64) -> bool {
    let end = members.iter().try_fold(0, |end, member| {
        let start = Some(member.offset).filter(|&start| start >= end)?;
        start.checked_add(member.of_type.size)
    });
    end.is_some_and(|end| end <= size)
}
