//! Resolves a damaged Go executable.
//!
//! An executable is too large to be a good input, and little of it is read. So an input is a list
//! of changes to a real one, aimed at the blocks whose loss changes the outcome.
#![no_main]

use gmp_fuzz::PROGRAM;
use gmp_inspect::resolve::go::resolve;
use std::sync::LazyLock;

const BLOCK: usize = 256;

/// The offsets of the blocks that matter.
static BLOCKS: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let outcome = |file: &[u8]| format!("{:?}", resolve(file));
    let (mut file, intact) = (PROGRAM.clone(), outcome(&PROGRAM));
    let mut matters = |start: usize, len: usize| {
        let place = start..file.len().min(start + len);
        file[place.clone()].fill(0xcc);
        let matters = outcome(&file) != intact;
        file[place.clone()].copy_from_slice(&PROGRAM[place]);
        matters
    };
    let regions = (0..PROGRAM.len()).step_by(32 * BLOCK);
    let regions: Vec<_> = regions.filter(|&at| matters(at, 32 * BLOCK)).collect();
    let blocks = regions
        .iter()
        .flat_map(|at| (0..32).map(move |i| at + i * BLOCK));
    blocks
        .filter(|&at| at + BLOCK + 8 <= PROGRAM.len() && matters(at, BLOCK))
        .collect()
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&BLOCKS); }, |input: &[u8]| {
    let mut file = PROGRAM.clone();
    for &[low, high, offset, len, ref bytes @ ..] in input.as_chunks::<12>().0 {
        let block = usize::from(u16::from_le_bytes([low, high])) % BLOCKS.len();
        let bytes = &bytes[..=usize::from(len % 8)];
        file[BLOCKS[block] + usize::from(offset)..][..bytes.len()].copy_from_slice(bytes);
    }
    resolve(&file).ok();
    resolve(input).ok();
});
