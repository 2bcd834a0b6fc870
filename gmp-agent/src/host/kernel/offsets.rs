//! Looks up in the kernel's BTF where it keeps the fields that the programs read.

use super::Error;
use super::btf::Btf;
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

/// The kernel's description of its types.
pub struct Types(Vec<u8>);

impl Types {
    pub fn read() -> Result<Self, Error> {
        let bytes = std::fs::read(KERNEL_BTF);
        bytes
            .map(Self)
            .map_err(|error| Error::Btf(format!("{KERNEL_BTF}: {error}")))
    }

    /// The offsets in `task_struct`.
    pub fn task(&self) -> Result<Offsets<TaskOffsets>, Error> {
        let offset_of = self.index();
        let offset = |field| offset_of("task_struct", field);
        let cpu_wait =
            |field| Ok::<_, Error>(offset("sched_info")? + offset_of("sched_info", field)?);
        let cpu_waits = cpu_wait("run_delay").ok().zip(cpu_wait("pcount").ok());
        let (run_delay, timeslices) = cpu_waits.unwrap_or_default();
        Ok(Offsets(TaskOffsets {
            run_delay,
            timeslices,
            tid: offset("pid")?,
            tgid: offset("tgid")?,
            state: offset("__state")?,
            job_control: offset("jobctl")?,
            exec_id: offset("self_exec_id")?,
            start_time: offset("start_time")?,
        }))
    }

    /// The further offsets that the tracing programs need.
    pub fn thread(&self) -> Result<Offsets<ThreadOffsets>, Error> {
        let offset_of = self.index();
        let task = |field| offset_of("task_struct", field);
        let pid = |field| offset_of("pid", field);
        Ok(Offsets(ThreadOffsets {
            flags: task("flags")?,
            thread_pid: task("thread_pid")?,
            level: pid("level")?,
            numbers: pid("numbers")?,
        }))
    }

    /// Indexes the types once, for the offset of any field of any struct.
    pub fn index(&self) -> impl Fn(&str, &str) -> Result<u32, Error> {
        let btf = Btf::parse(&self.0);
        move |name, field| {
            let found = btf.as_ref().and_then(|btf| btf.offset_of(name, field));
            found.ok_or_else(|| Error::Btf(format!("{name}.{field} was not found in it")))
        }
    }
}
