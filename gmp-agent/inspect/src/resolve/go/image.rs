//! An executable as the loader would lay it out at its link addresses, read in place.

use super::Error;
use crate::address::{Address, LinkAddress};
use crate::memory::{Memory, ReadError, Span};
use memchr::memmem;
use object::elf::{self, FileHeader64, ProgramHeader64, Rela64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};
use object::{Endianness, LittleEndian as LE};

/// What the linker puts before the version of Go.
pub const BUILD_INFO: &[u8] = b"\xff Go buildinf:";

/// Far more loaded segments, sections and bytes of their names than a Go program has.
const MAX_SEGMENTS: usize = 32;
const MAX_SECTIONS: usize = 1024;
const MAX_NAMES: u64 = 1 << 15;

/// The loaded parts of an executable.
pub struct Image<'a> {
    segments: Vec<Segment<'a>>,
    /// The pointers that the loader fills in, by address, if the linker left them zero as lld does.
    pub unapplied: &'a [Rela64<LE>],
    /// The section that holds the version of Go, if there is one.
    pub build_info: Option<LinkAddress>,
    /// The section that holds the function table, if there is one.
    pub table_section: Option<LinkAddress>,
}

/// The part of a segment that the file holds.
pub struct Segment<'a> {
    pub start: LinkAddress,
    pub bytes: &'a [u8],
    pub writable: bool,
}

impl<'a> Image<'a> {
    /// The image of `file`, unless nothing in it says Go.
    pub fn of_go_program(file: &'a [u8]) -> Result<Option<Self>, Error> {
        let is_go = match object::FileKind::parse(file) {
            Ok(object::FileKind::Elf64) => is_go::<FileHeader64<Endianness>>(file)?,
            Ok(object::FileKind::Elf32) => is_go::<elf::FileHeader32<Endianness>>(file)?,
            _ => false,
        };
        is_go.then(|| Self::load(file)).transpose()
    }

    fn load(file: &'a [u8]) -> Result<Self, Error> {
        let header = FileHeader64::<LE>::parse(file).ok();
        let header =
            header.filter(|h| h.is_little_endian() && h.e_machine(LE) == crate::arch::ELF_MACHINE);
        let header = header.ok_or(Error::Architecture)?;
        let headers = header.program_headers(LE, file);
        let headers = headers.map_err(|_| Error::Damaged("its segments cannot be listed"))?;
        let segment = |header: &ProgramHeader64<LE>| {
            let bytes = header.data(LE, file);
            Ok(Segment {
                start: LinkAddress(header.p_vaddr(LE)),
                bytes: bytes.map_err(|()| Error::Damaged("the file ends inside a segment"))?,
                writable: header.p_flags(LE) & elf::PF_W != 0,
            })
        };
        let loaded = headers.iter().filter(|h| h.p_type(LE) == elf::PT_LOAD);
        let sections = sections(header, LE, file);
        let section = |name: &str| {
            let (_, section) = sections.section_by_name(LE, name.as_bytes())?;
            Some(LinkAddress(section.sh_addr(LE)))
        };
        let mut image = Self {
            segments: (loaded.take(MAX_SEGMENTS).map(segment)).collect::<Result<_, Error>>()?,
            unapplied: &[],
            build_info: section(".go.buildinfo"),
            table_section: section(".gopclntab"),
        };
        image.unapplied = image.unapplied_pointers(file, headers).unwrap_or_default();
        Ok(image)
    }

    fn unapplied_pointers(
        &self,
        file: &'a [u8],
        headers: &[ProgramHeader64<LE>],
    ) -> Option<&'a [Rela64<LE>]> {
        let dynamic = headers.iter().find_map(|h| h.dynamic(LE, file).ok()?)?;
        let entry = |tag| dynamic.iter().find(|entry| entry.d_tag.get(LE) == tag);
        let table = self.from(LinkAddress(entry(elf::DT_RELA)?.d_val.get(LE)))?;
        let count = entry(elf::DT_RELACOUNT)?.d_val.get(LE) as usize;
        let (pointers, _) = object::slice_from_bytes::<Rela64<LE>>(table, count).ok()?;
        let first = LinkAddress(pointers.first()?.r_offset.get(LE));
        (self.word(first)? == 0).then_some(pointers)
    }

    /// The writable segments, last first: the runtime's variables come after the constant pointers.
    pub fn writable(&self) -> impl Iterator<Item = &Segment<'a>> {
        self.segments.iter().rev().filter(|part| part.writable)
    }

    /// The bytes from `address` to the end of its segment. Pointers in them may be unapplied.
    pub fn from(&self, address: LinkAddress) -> Option<&'a [u8]> {
        self.segments.iter().find_map(|segment| {
            let offset = address.0.checked_sub(segment.start.0)?;
            let rest = segment.bytes.get(offset as usize..)?;
            (!rest.is_empty()).then_some(rest)
        })
    }

    /// The words that start at `address`.
    pub fn words<const N: usize>(&self, address: LinkAddress) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        let into = words.as_flattened_mut();
        self.read(Address(address.0), into).ok()?;
        Some(words.map(u64::from_le_bytes))
    }

    fn word(&self, address: LinkAddress) -> Option<u64> {
        self.words(address).map(|[word]| word)
    }

    /// The Go string of at most `limit` bytes whose pointer and length are at `address`.
    pub fn string(&self, address: LinkAddress, limit: usize) -> Option<&'a str> {
        match self.words(address)? {
            [_, 0] => Some(""),
            [start, len] => self.text(start, len, limit),
        }
    }

    /// The `len` bytes at `start`, if they are text and at most `limit`.
    pub fn text(&self, start: u64, len: u64, limit: usize) -> Option<&'a str> {
        let len = Some(len as usize).filter(|&len| len <= limit)?;
        str::from_utf8(self.from(LinkAddress(start))?.get(..len)?).ok()
    }

    fn apply_pointers(&self, start: u64, into: &mut [u8]) {
        let first = (self.unapplied).partition_point(|rela| rela.r_offset.get(LE) < start);
        for rela in self.unapplied[first..].iter().take(into.len() / 8) {
            let offset = rela.r_offset.get(LE).wrapping_sub(start) as usize;
            match into.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) {
                Some(word) => *word = rela.r_addend.get(LE).to_le_bytes(),
                None => break,
            }
        }
    }
}

/// A read that starts in a segment and runs past its end is filled with zeros, as a page would be.
impl Memory for Image<'_> {
    fn gather(&self, spans: &[Span], mut into: &mut [u8]) -> Result<(), ReadError> {
        for span in spans {
            let part = into
                .split_off_mut(..span.len)
                .expect("as long as the spans");
            let bytes = self.from(LinkAddress(span.start.0));
            let bytes = bytes.ok_or(ReadError::Unmapped(span.start))?;
            let (held, beyond) = part.split_at_mut(bytes.len().min(span.len));
            held.copy_from_slice(&bytes[..held.len()]);
            beyond.fill(0);
            self.apply_pointers(span.start.0, part);
        }
        Ok(())
    }
}

/// The sections, or none if searching their names could take long.
fn sections<'a, Elf: FileHeader>(
    header: &Elf,
    endian: Elf::Endian,
    file: &'a [u8],
) -> SectionTable<'a, Elf> {
    let names = header.shstrndx(endian, file).unwrap_or_default() as usize;
    let is_small = |table: &SectionTable<Elf>| {
        let names = table.iter().nth(names);
        table.len() <= MAX_SECTIONS && names.is_some_and(|s| s.sh_size(endian).into() <= MAX_NAMES)
    };
    header
        .sections(endian, file)
        .ok()
        .filter(is_small)
        .unwrap_or_default()
}

/// Looks no further than the names of the sections, in a file that has them.
fn is_go<Elf: FileHeader<Endian = Endianness>>(file: &[u8]) -> Result<bool, Error> {
    let Ok((header, endian)) = Elf::parse(file).and_then(|h| Ok((h, h.endian()?))) else {
        return Ok(false);
    };
    let sections = sections(header, endian, file);
    let has = |name: &str| sections.section_by_name(endian, name.as_bytes()).is_some();
    if has(".text") {
        return Ok(has(".go.buildinfo") || has(".gopclntab") || has(".note.go.buildid"));
    }
    let start = &file[..file.len().min(8192)];
    if memmem::find(start, b"UPX!").is_some() {
        return Err(Error::Packed);
    }
    let build_id_note = b"\x04\0\0\0Go\0\0";
    let segments = header.program_headers(endian, file).unwrap_or_default();
    let mut data = (segments.iter().take(MAX_SEGMENTS))
        .filter(|segment| segment.p_flags(endian) & elf::PF_W != 0)
        .filter_map(|segment| segment.data(endian, file).ok());
    Ok(memmem::find(start, build_id_note).is_some()
        || data.any(|bytes| memmem::find(bytes, BUILD_INFO).is_some()))
}
