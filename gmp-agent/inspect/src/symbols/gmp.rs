//! The names that a G of gmp-runtime carries: its body's type, and source locations.

use super::Texts;
use crate::address::Address;
use crate::memory::Memory;
use gmp_abi::{LocationLayout, PackedStr};
use gmp_model::facts::Frame;
use std::mem::offset_of;
use std::sync::Arc;

/// Longer names are cut.
const MAX_LEN: usize = 1024;

/// The name of a body. That of an `async fn`'s future is the function's with `::{{closure}}` added.
pub fn body(memory: &dyn Memory, texts: &mut Texts, packed: u64) -> Option<Arc<str>> {
    let packed = PackedStr(packed);
    let name = text(memory, packed.address(), packed.size())?;
    Some(texts.share(name.strip_suffix("::{{closure}}").unwrap_or(&name)))
}

/// The `Location` at `site`, whose fields lie as the [`LocationLayout`] at `layout` says.
pub fn frame(
    memory: &dyn Memory,
    layout: Address,
    texts: &mut Texts,
    function: &str,
    site: u64,
) -> Option<Frame> {
    let site = Address::from_pointer(site)?;
    let mut offsets = [0; size_of::<LocationLayout>()];
    memory.read(layout, &mut offsets).ok()?;
    let field = |which: usize, width: u8| {
        let mut bytes = [0; 8];
        let into = &mut bytes[..width.into()];
        memory.read(site + offsets[which].into(), into).ok()?;
        Some(u64::from_le_bytes(bytes))
    };
    let file = field(offset_of!(LocationLayout, file), 8)?;
    let len = field(offset_of!(LocationLayout, file_len), 8)?;
    Some(Frame {
        function: texts.share(function),
        file: texts.share(&text(memory, file, len as usize)?),
        line: field(offset_of!(LocationLayout, line), 4)? as u32,
    })
}

fn text(memory: &dyn Memory, start: u64, len: usize) -> Option<String> {
    let mut bytes = vec![0; len.min(MAX_LEN)];
    memory
        .read(Address::from_pointer(start)?, &mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
