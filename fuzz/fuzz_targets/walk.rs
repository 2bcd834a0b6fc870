//! Walks a process whose memory, function table and stacks included, is the input over and over.
#![no_main]

use gmp_fuzz::PROGRAM;
use gmp_inspect::AddressSpace;
use gmp_inspect::address::{Address, Bias, LinkAddress};
use gmp_inspect::layout::{CodeFrom, GList, Layout};
use gmp_inspect::memory::{Memory, ReadError, Span};
use gmp_inspect::symbols::pclntab::Functions;
use gmp_inspect::walk::Walk;
use std::cell::Cell;
use std::sync::LazyLock;

/// A real layout with its roots at the start of the input, where the fuzzer soon finds them.
static LAYOUT: LazyLock<Layout> = LazyLock::new(|| {
    let mut layout = gmp_inspect::resolve::go::resolve(&PROGRAM)
        .unwrap()
        .unwrap();
    let walk = layout.walk.as_mut().unwrap();
    let CodeFrom::Stack(stack) = &mut walk.code else {
        unreachable!("Go has stacks");
    };
    let table = &mut stack.functions;
    (table.count, table.text) = (2, LinkAddress(0));
    [
        table.index,
        table.values,
        table.names,
        table.units,
        table.files,
        table.data,
    ] = [24, 128, 160, 192, 208, 224].map(LinkAddress);
    (layout.ms.head, walk.list) = (LinkAddress(0), GList::Pointers(LinkAddress(8)));
    layout
});

/// The process ends after some thousands of reads, which keeps each run short.
struct Repeated<'a>(&'a [u8], Cell<usize>);

impl Memory for Repeated<'_> {
    fn gather(&self, spans: &[Span], into: &mut [u8]) -> Result<(), ReadError> {
        let left = self.1.get().checked_sub(256 + into.len());
        self.1.set(left.ok_or(ReadError::Gone)?);
        if let Some(span) = spans.iter().find(|span| span.start.0 >> 56 == 0xcc) {
            return Err(ReadError::Unmapped(span.start));
        }
        let addresses = spans
            .iter()
            .flat_map(|s| (0..s.len as u64).map(|i| s.start + i));
        for (byte, address) in into.iter_mut().zip(addresses) {
            *byte = self.0.get(address.0 as usize % 1024).copied().unwrap_or(0);
        }
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let memory = Repeated(input, Cell::new(1 << 16));
    let space = AddressSpace {
        memory: &memory,
        layout: &LAYOUT,
        bias: Bias(0),
        now: Default::default(),
        clock_offset: 0,
    };
    // Each walk tells the next what to look for.
    let mut walk = Walk::default();
    for dump in (0..3).filter_map(|_| walk.advance(space).ok()?) {
        assert!(dump.groups.is_sorted_by(|a, b| a.count >= b.count));
    }
    if let Some(CodeFrom::Stack(stack)) = LAYOUT.walk.as_ref().map(|walk| &walk.code) {
        let memory = Repeated(input, Cell::new(1 << 16));
        let functions = Functions::new(&stack.functions, &memory, Bias(0));
        if let Some(function) = functions.at(Address(5)) {
            functions.frames(&function, Address(5));
            functions.wrapped(&function);
        }
    }
});
