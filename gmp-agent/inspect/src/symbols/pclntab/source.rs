//! From an address to the source: the function, file and line of each call inlined there.

use super::{Function, Functions};
use crate::address::Address;
use crate::layout::TableFormat;

/// The table that gives each address its node in the tree of inlined calls.
const INLINE_INDEX: u32 = 2;
/// The data that hold that tree.
const INLINE_TREE: u8 = 3;
/// The data in which the wrapper of a `go` statement names the function that it calls.
const WRAPPED: u8 = 7;
/// Far deeper than the compiler inlines.
const MAX_DEPTH: usize = 128;

/// A call as the source has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    /// The function's name.
    pub function: String,
    /// Its file.
    pub file: String,
    /// The line that it has reached.
    pub line: u32,
    /// The compiler wrote it only to call another.
    pub is_wrapper: bool,
}

/// A node in a function's tree of inlined calls.
struct InlinedCall {
    kind: u8,
    name: u32,
    /// An instruction of the caller's that has the position of the call.
    call_site: Address,
}

impl Functions<'_> {
    /// The calls under way at `pc`, innermost first. The last is `function` itself.
    pub fn frames(&self, function: &Function, mut pc: Address) -> Option<Vec<SourceFrame>> {
        let nodes = self.further_table(function, INLINE_INDEX);
        let mut frames = Vec::new();
        while frames.len() < MAX_DEPTH {
            let node = nodes.and_then(|nodes| self.value(function, nodes, pc));
            let Some(node) = node.and_then(|node| u64::try_from(node).ok()) else {
                frames.push(self.frame(function, pc, function.name, function.kind)?);
                return Some(frames);
            };
            let call = self.inlined_call(function, node)?;
            frames.push(self.frame(function, pc, call.name, call.kind)?);
            pc = call.call_site;
        }
        None
    }

    /// Whether the function's data make sense, or `None` if it has none that could tell.
    pub fn has_sound_data(&self, function: &Function) -> Option<bool> {
        if self.data(function, WRAPPED).is_some() {
            return Some(self.wrapped(function).is_some());
        }
        self.data(function, INLINE_TREE)?;
        let names = self.bias.apply(self.table.names);
        Some(self.inlined_call(function, 0).is_some_and(|call| {
            let before = call.name.checked_sub(1);
            before.is_some_and(|before| self.get(names + before.into()) == Some(0u8))
                && call.call_site != function.code.start
        }))
    }

    /// The function that a `go` statement's wrapper calls, where the table says.
    pub fn wrapped(&self, wrapper: &Function) -> Option<Function> {
        let offset: u32 = self.get(self.data(wrapper, WRAPPED)?)?;
        let entry = self.bias.apply(self.table.text + offset.into());
        self.at(entry)
            .filter(|found| offset != 0 && found.code.start == entry)
    }

    fn inlined_call(&self, function: &Function, node: u64) -> Option<InlinedCall> {
        let tree = self.data(function, INLINE_TREE)?;
        let (kind, name, call_site) = if self.table.format == TableFormat::Go120 {
            let [first, name, call_site, _]: [u32; 4] = self.get(tree + node * 16)?;
            (first as u8, name, call_site)
        } else {
            let [first, _, _, name, call_site]: [u32; 5] = self.get(tree + node * 20)?;
            ((first >> 16) as u8, name, call_site)
        };
        let call_site = function.code.start + call_site.into();
        function.code.contains(&call_site).then_some(InlinedCall {
            kind,
            name,
            call_site,
        })
    }

    fn frame(&self, function: &Function, pc: Address, name: u32, kind: u8) -> Option<SourceFrame> {
        let number = u32::try_from(self.value(function, function.files, pc)?).ok()?;
        let slot = u64::from(function.unit) + u64::from(number);
        let file = self.get(self.bias.apply(self.table.units) + slot * 4)?;
        Some(SourceFrame {
            function: self.text(self.table.names, name)?,
            file: self.text(self.table.files, file)?,
            line: self.value(function, function.lines, pc)?.try_into().ok()?,
            is_wrapper: Some(kind) == self.table.wrapper,
        })
    }
}
