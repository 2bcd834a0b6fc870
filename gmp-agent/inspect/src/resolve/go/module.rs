//! Finds the function table, through the runtime's own record of it: `firstmoduledata`.
//!
//! Sections are no guide, since an external linker merges the table into others. The record is
//! known by its start: a pointer to the table's header, then one to the names just after it.

use super::image::Image;
use super::{Error, NotFound};
use crate::address::{Bias, LinkAddress};
use crate::layout::{FunctionTable, TableFormat};
use crate::symbols::pclntab::Functions;
use object::LittleEndian as LE;

/// Twenty times the functions of the largest programs.
const MAX_FUNCTIONS: u64 = 1 << 22;

/// The words of the record that are read. Releases agree on the first 23.
const WORDS: usize = 56;

/// The function table, and whether its trees of inlined calls were found.
pub fn function_table(image: &Image) -> Result<(FunctionTable, Result<(), NotFound>), Error> {
    let (words, mut table) = candidates(image)
        .find_map(|record| read(image, record))
        .ok_or_else(|| absence(image))?;
    // Releases add words before the base of the functions' data, so each is tried.
    let mut bases = words[23..].iter().map(|&word| LinkAddress(word));
    let data = bases.find(|&data| has_sound_data(image, &FunctionTable { data, ..table }));
    table.data = data.unwrap_or(table.data);
    let missing = NotFound::new("the table of inlined calls");
    Ok((table, data.map(drop).ok_or(missing)))
}

fn has_sound_data(image: &Image, table: &FunctionTable) -> bool {
    let functions = Functions::new(table, image, Bias(0));
    let verdicts = functions
        .all()
        .take(4000)
        .filter_map(|f| functions.has_sound_data(&f));
    let sample: Vec<bool> = verdicts.take(32).collect();
    // A few trees start with a call that left no instruction to stand for it.
    sample.iter().filter(|&&is_sound| !is_sound).count() <= sample.len() / 4
}

/// Each place at which one pointer is followed by another, a header's length further on.
fn candidates(image: &Image) -> impl Iterator<Item = LinkAddress> {
    let fits = |header: u64, names: u64| (64..=128).contains(&names.wrapping_sub(header));
    let unapplied = image.unapplied.windows(2).rev().filter_map(move |pair| {
        let [header, names] = [0, 1].map(|i| pair[i].r_addend.get(LE) as u64);
        fits(header, names).then(|| LinkAddress(pair[0].r_offset.get(LE)))
    });
    let in_place = image.writable().flat_map(move |segment| {
        let skip = segment.start.0.wrapping_neg() % 8;
        let bytes = segment.bytes.get(skip as usize..).unwrap_or_default();
        let pairs = bytes.as_chunks().0.windows(2).zip(0..);
        pairs
            .filter(move |(pair, _)| fits(u64::from_le_bytes(pair[0]), u64::from_le_bytes(pair[1])))
            .map(move |(_, index)| segment.start + skip + index * 8)
    });
    unapplied.chain(in_place)
}

/// The table that `record` describes, if its header says the same.
fn read(image: &Image, record: LinkAddress) -> Option<([u64; WORDS], FunctionTable)> {
    let [header] = image.words(record)?;
    let [magic, count, _, rest @ ..] = image.words::<9>(LinkAddress(header))?;
    let (format, offsets) = match magic.to_le_bytes() {
        [0xfa, 0xff, 0xff, 0xff, 0, 0, 1, 8] => (TableFormat::Go116, &rest[..5]),
        [0xf0, 0xff, 0xff, 0xff, 0, 0, 1, 8] => (TableFormat::Go118, &rest[1..]),
        [0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8] => (TableFormat::Go120, &rest[1..]),
        _ => return None,
    };
    let words: [u64; WORDS] = image.words(record)?;
    let parts = [1, 4, 7, 10, 13].map(|slice| LinkAddress(words[slice]));
    let by_header = offsets.iter().map(|&offset| LinkAddress(header) + offset);
    let [names, units, files, values, index] = parts;
    let table = FunctionTable {
        format,
        count: count as u32,
        text: LinkAddress(words[22]),
        names,
        units,
        files,
        values,
        index,
        data: LinkAddress(0),
        wrapper: None,
    };
    let first = Functions::new(&table, image, Bias(0)).all().next()?;
    let agree = by_header.eq(parts)
        && count <= MAX_FUNCTIONS
        && words[17] == count + 1
        && words[20] == first.code.start.0;
    agree.then_some((words, table))
}

/// Why there is no table to be found.
fn absence(image: &Image) -> Error {
    let before_1_16 = [0xfb, 0xff, 0xff, 0xff, 0, 0, 1, 8];
    let header = image.table_section.and_then(|start| image.words(start));
    match header.map(|[magic]| magic.to_le_bytes()) {
        Some(magic) if magic == before_1_16 => Error::TooOld("go1.15 or older".into()),
        _ => NotFound::new("a function table in a known format").into(),
    }
}
