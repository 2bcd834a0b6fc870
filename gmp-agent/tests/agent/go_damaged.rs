//! Files that are not Go, are too old, or are damaged: an answer or a reason, and never a panic.

use crate::go_builds::{Build, OLDEST};
use gmp_inspect::layout::{CodeFrom, Layout};
use gmp_inspect::resolve::go::{Error, resolve};
use gmp_model::facts::{Missing, Total};
use object::{Object, ObjectSection, ObjectSymbol};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::ops::Range;
use testkit::go::NEWEST;
use testkit::need;

/// Where the ELF header holds the offset of the section headers, and their number.
const SECTION_FIELDS: [Range<usize>; 2] = [0x28..0x30, 0x3c..0x40];

fn without_sections(mut file: Vec<u8>) -> Vec<u8> {
    for field in SECTION_FIELDS {
        file[field].fill(0);
    }
    file
}

/// The bytes of the file that hold a symbol, in a build that has symbols.
fn place_of(file: &[u8], name: &str) -> Range<usize> {
    let elf = object::File::parse(file).unwrap();
    let symbol = elf.symbol_by_name(name).expect(name);
    let section = elf
        .section_by_index(symbol.section_index().unwrap())
        .unwrap();
    let start = (symbol.address() - section.address() + section.file_range().unwrap().0) as usize;
    start..start + symbol.size() as usize
}

fn summary(layout: &Layout) -> String {
    format!("{layout:?}")
}

#[test]
fn other_files_are_not_go() {
    let shell = std::fs::read("/bin/sh").unwrap();
    for file in [
        &shell,
        &without_sections(shell.clone()),
        &b"#!/bin/sh\n".to_vec(),
        &vec![],
    ] {
        assert!(resolve(file).unwrap().is_none());
    }
}

#[test]
fn a_program_needs_no_section_headers() {
    for go in [OLDEST, NEWEST] {
        let file = std::fs::read(need!(Build::plain(go).stripped())).unwrap();
        let whole = resolve(&file).unwrap().unwrap();
        let bare = resolve(&without_sections(file)).unwrap().unwrap();
        assert_eq!(summary(&bare), summary(&whole));
    }
}

#[test]
fn an_old_program_is_refused_with_its_version() {
    let prefix = need!(testkit::conda::install("go-nocgo", "1.16", &[]));
    let error = resolve(&std::fs::read(prefix.join("bin/gofmt")).unwrap()).unwrap_err();
    let message = error.to_string();
    assert!(
        message.contains("go1.16.") && message.ends_with("go1.17"),
        "{message}"
    );
}

/// UPX leaves no sections, and puts its mark just after the program headers.
#[test]
fn a_packed_program_is_refused() {
    let mut file = without_sections(std::fs::read("/bin/sh").unwrap());
    file[0xec..0xf0].copy_from_slice(b"UPX!");
    assert_eq!(resolve(&file).unwrap_err(), Error::Packed);
}

#[test]
fn another_processors_program_is_refused() {
    let mut file = std::fs::read(need!(Build::plain(NEWEST).stripped())).unwrap();
    file[18..20].copy_from_slice(&object::elf::EM_AARCH64.to_le_bytes());
    assert_eq!(resolve(&file).unwrap_err(), Error::Architecture);
}

#[test]
fn a_truncated_program_is_damaged() {
    for go in [OLDEST, NEWEST] {
        let file = std::fs::read(need!(Build::plain(go).stripped())).unwrap();
        let elf = object::File::parse(&*file).unwrap();
        let data = elf.section_by_name(".data").unwrap().file_range().unwrap();
        for len in (4096..data.0 as usize).step_by(9973) {
            let outcome = resolve(&file[..len]);
            assert!(
                matches!(outcome, Err(Error::Damaged(_))),
                "{len}: {outcome:?}"
            );
        }
        for len in 0..4096 {
            assert!(!matches!(resolve(&file[..len]), Ok(Some(_))));
        }
    }
}

#[test]
fn a_lost_function_costs_only_the_facts_that_come_from_it() {
    let whole = std::fs::read(need!(Build::plain(NEWEST).with_dwarf())).unwrap();
    let without = |function| {
        let mut file = whole.clone();
        file[place_of(&whole, function)].fill(0xcc);
        resolve(&file).map(Option::unwrap)
    };
    let all = resolve(&whole).unwrap().unwrap();
    assert_eq!(all.gaps, []);

    let mut layout = without("runtime.casgstatus").unwrap();
    let gaps: Vec<_> = layout.gaps.drain(..).map(|gap| gap.what).collect();
    assert_eq!(gaps, [Missing::MutexWait, Missing::Latency]);
    let mut expected = all.clone();
    expected.latency = None;
    expected.totals.remove(&Total::MutexWaitNanos);
    assert_eq!(summary(&layout), summary(&expected));

    let error = without("runtime.schedtrace").unwrap_err().to_string();
    assert!(
        error.contains("not understood") && error.contains("runqueue"),
        "{error}"
    );
}

/// Damage falls where the resolver reads: anywhere else it would change nothing.
#[test]
fn no_corruption_panics() {
    for go in [OLDEST, NEWEST] {
        let whole = std::fs::read(need!(Build::plain(go).with_dwarf())).unwrap();
        let places = sensitive_places(&whole);
        let value = prop_oneof![
            Just(0),
            Just(u64::MAX),
            Just(1 << 63),
            0..1u64 << 23,
            any::<u64>()
        ];
        let hits = prop::collection::vec((any::<prop::sample::Index>(), value, 1..=8usize), 1..40);
        let damage = (prop::sample::select(places), hits);
        let config = Config {
            cases: 150,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let noticed = std::cell::Cell::new(0);
        let intact = resolve(&whole).unwrap().as_ref().map(summary);
        let check = |(place, hits): (Range<usize>, Vec<(prop::sample::Index, u64, usize)>)| {
            let mut file = whole.clone();
            for (at, value, len) in hits {
                let at = place.start + at.index(place.len());
                file[at..at + len].copy_from_slice(&value.to_le_bytes()[..len]);
            }
            let outcome = resolve(&file).ok().flatten();
            noticed.set(noticed.get() + u32::from(outcome.as_ref().map(summary) != intact));
            Ok(())
        };
        TestRunner::new(config).run(&damage, check).unwrap();
        assert!(noticed.get() > 30, "most of the damage missed");
    }
}

fn sensitive_places(file: &[u8]) -> Vec<Range<usize>> {
    let layout = resolve(file).unwrap().unwrap();
    let CodeFrom::Stack(stack) = layout.walk.unwrap().code else {
        panic!("Go has stacks");
    };
    let elf = object::File::parse(file).unwrap();
    let start_of = |name| elf.section_by_name(name).unwrap().file_range().unwrap().0 as usize;
    let table = elf.section_by_name(".gopclntab").unwrap().address();
    let index = start_of(".gopclntab") + (stack.functions.index.0 - table) as usize;
    let find = |text: &[u8]| memchr::memmem::find(file, text).unwrap();
    let parts = [
        (0, 1024),
        (start_of(".go.buildinfo"), 64),
        (start_of(".gopclntab"), 96),
        (index, 16_000),
        (find(b"\x0catomicstatus"), 16),
        (find(b"\x08runqhead"), 16),
    ];
    let symbols = [
        "firstmoduledata",
        "schedtrace",
        "casgstatus",
        "malg",
        "mexit",
        "gfpurge",
    ];
    let symbols = symbols.map(|name| place_of(file, &format!("runtime.{name}")));
    (parts
        .map(|(start, len)| start..start + len)
        .into_iter()
        .chain(symbols))
    .collect()
}
