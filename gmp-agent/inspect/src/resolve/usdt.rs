//! Finds gmp-runtime's probes in an executable's SystemTap notes.

use crate::layout::ProbeSite;
use gmp_abi::probe::{PROVIDER, Probe, REGISTERS};
use object::LittleEndian as LE;
use object::elf::{FileHeader64, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

const NOTE_TYPE: u32 = 3;

/// Far more than the compiler makes by inlining, and few enough to attach at once.
const MAX_SITES: usize = 4096;

/// Every site of every probe, unless the notes are damaged.
pub fn sites(header: &FileHeader64<LE>, file: &[u8]) -> Option<Vec<ProbeSite>> {
    let segments = header.program_headers(LE, file).ok()?;
    let in_file = |address: u64| {
        let mut loaded = segments.iter().filter(|s| s.p_type(LE) == PT_LOAD);
        loaded.find_map(|segment| {
            let inside = address.checked_sub(segment.p_vaddr(LE))?;
            (inside < segment.p_filesz(LE)).then(|| segment.p_offset(LE).wrapping_add(inside))
        })
    };
    let sections = header.sections(LE, file).ok()?;
    let (_, section) = sections.section_by_name(LE, b".note.stapsdt")?;
    let mut sites = Vec::new();
    for note in section.notes(LE, file).ok()?? {
        let note = note.ok()?;
        let Some((probe, address, semaphore)) = parse(note.desc()) else {
            continue;
        };
        // The linker leaves the note of code that it threw away, with a null address.
        if note.n_type(LE) == NOTE_TYPE && address != 0 {
            sites.push(ProbeSite {
                probe,
                offset: in_file(address)?,
                semaphore: in_file(semaphore)?,
            });
        }
        if sites.len() > MAX_SITES {
            return None;
        }
    }
    // The linker can fold two copies of a function into one.
    sites.sort_by_key(|site| site.offset);
    sites.dedup();
    Some(sites)
}

/// The probe, its address and its semaphore's, if the note is ours.
fn parse(note: &[u8]) -> Option<(Probe, u64, u64)> {
    let (addresses, text) = note.split_first_chunk::<24>()?;
    let [address, _base, semaphore] = *addresses.as_chunks().0 else {
        return None;
    };
    let mut text = text.split(|&byte| byte == 0).map(str::from_utf8);
    let (provider, name, arguments) = (text.next()?.ok()?, text.next()?.ok()?, text.next()?.ok()?);
    let probe = Probe::ALL.into_iter().find(|probe| probe.name() == name)?;
    let mut registers = arguments.split(' ').zip(REGISTERS);
    let in_place = registers.all(|(argument, name)| argument.strip_prefix("8@%") == Some(name));
    let [address, semaphore] = [address, semaphore].map(u64::from_le_bytes);
    (provider == PROVIDER && in_place).then_some((probe, address, semaphore))
}
