//! Looks up in the kernel's BTF where it keeps the fields that the programs read.

use super::Error;
use btfparse::{Offset, TypeInformation, TypeVariant};
use gmp_ebpf::task::TaskOffsets;

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

/// [`TaskOffsets`], as a value that aya may copy into the object.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Offsets(TaskOffsets);

// SAFETY: it is a `repr(C)` struct of `u32`s, with no padding.
unsafe impl aya::Pod for Offsets {}

struct Bytes(Vec<u8>);

impl btfparse::Readable for Bytes {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> btfparse::Result<()> {
        let found = self.0.get(offset as usize..offset as usize + buffer.len());
        let end = || btfparse::Error::new(btfparse::ErrorKind::EOF, "it ends early");
        buffer.copy_from_slice(found.ok_or_else(end)?);
        Ok(())
    }
}

/// The offsets in `task_struct`.
pub fn of_task() -> Result<Offsets, Error> {
    let bytes = std::fs::read(KERNEL_BTF).map_err(|e| Error::Btf(format!("{KERNEL_BTF}: {e}")))?;
    let types = TypeInformation::new(&Bytes(bytes)).map_err(|e| Error::Btf(e.message().into()))?;
    let is_task = |found: &TypeVariant| matches!(found, TypeVariant::Struct(s) if s.name().as_deref() == Some("task_struct"));
    let task = types.get().iter().find(|(_, found)| is_task(found));
    let offset = |field| match task.map(|(&id, _)| types.offset_of(id, field)) {
        Some(Ok((_, Offset::ByteOffset(offset)))) => Ok(offset),
        _ => Err(Error::Btf(format!("it has no task_struct.{field}"))),
    };
    Ok(Offsets(TaskOffsets {
        tid: offset("pid")?,
        tgid: offset("tgid")?,
        state: offset("__state")?,
        exec_id: offset("self_exec_id")?,
        start_time: offset("start_time")?,
    }))
}
