//! Looks up in the kernel's BTF where it keeps the fields that the programs read.

use super::Error;
use btfparse::{Offset, TypeInformation, TypeVariant};
use gmp_ebpf::task::TaskOffsets;
use gmp_ebpf::trace::ThreadOffsets;

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

/// Offsets, as a value that aya may copy into the object.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Offsets<T>(T);

// SAFETY: it is a `repr(C)` struct of `u32`s, with no padding.
unsafe impl aya::Pod for Offsets<TaskOffsets> {}
// SAFETY: the same.
unsafe impl aya::Pod for Offsets<ThreadOffsets> {}

struct Bytes(Vec<u8>);

impl btfparse::Readable for Bytes {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> btfparse::Result<()> {
        let found = self.0.get(offset as usize..offset as usize + buffer.len());
        let end = || btfparse::Error::new(btfparse::ErrorKind::EOF, "it ends early");
        buffer.copy_from_slice(found.ok_or_else(end)?);
        Ok(())
    }
}

/// The kernel's types.
pub struct Types(TypeInformation);

impl Types {
    pub fn read() -> Result<Self, Error> {
        let bytes =
            std::fs::read(KERNEL_BTF).map_err(|e| Error::Btf(format!("{KERNEL_BTF}: {e}")))?;
        let types = TypeInformation::new(&Bytes(bytes));
        types.map(Self).map_err(|e| Error::Btf(e.message().into()))
    }

    /// The offsets in `task_struct`.
    pub fn task(&self) -> Result<Offsets<TaskOffsets>, Error> {
        let offset = self.fields_of("task_struct");
        Ok(Offsets(TaskOffsets {
            tid: offset("pid")?,
            tgid: offset("tgid")?,
            state: offset("__state")?,
            exec_id: offset("self_exec_id")?,
            start_time: offset("start_time")?,
        }))
    }

    /// The further offsets that the tracing programs need.
    pub fn thread(&self) -> Result<Offsets<ThreadOffsets>, Error> {
        let (task, pid) = (self.fields_of("task_struct"), self.fields_of("pid"));
        Ok(Offsets(ThreadOffsets {
            flags: task("flags")?,
            thread_pid: task("thread_pid")?,
            level: pid("level")?,
            numbers: pid("numbers")?,
        }))
    }

    fn fields_of(&self, name: &str) -> impl Fn(&str) -> Result<u32, Error> {
        let is_it = |found: &TypeVariant| matches!(found, TypeVariant::Struct(s) if s.name().as_deref() == Some(name));
        let found = self.0.get().iter().find(|(_, found)| is_it(found));
        move |field| match found.map(|(&id, _)| self.0.offset_of(id, field)) {
            Some(Ok((_, Offset::ByteOffset(offset)))) => Ok(offset),
            _ => Err(Error::Btf(format!("it has no {name}.{field}"))),
        }
    }
}
