//! A kernel program that runs over the threads of one process when it is read.

use super::syscall;
use aya::programs::ProgramFd;
use aya_obj::generated::{bpf_attach_type, bpf_cmd};
use gmp_model::ids::Pid;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};

/// A task iterator that is limited to one process.
pub struct TaskIterator {
    link: OwnedFd,
}

impl TaskIterator {
    pub(super) fn new(program: &ProgramFd, pid: Pid) -> io::Result<Self> {
        // `bpf_iter_link_info` for tasks: a thread's id, a process's id, or a pidfd.
        let limit = [0, pid.0, 0];
        let mut attr = syscall::link_attributes(program.as_fd(), bpf_attach_type::BPF_TRACE_ITER);
        // SAFETY: this is the part of the attributes that the attach type selects, and `limit`
        // outlives the call.
        let link = unsafe {
            let info = &mut attr.link_create.__bindgen_anon_3.__bindgen_anon_1;
            info.iter_info = (&raw const limit).expose_provenance() as u64;
            info.iter_info_len = size_of_val(&limit) as u32;
            syscall::create(bpf_cmd::BPF_LINK_CREATE, &attr)?
        };
        Ok(Self { link })
    }

    /// A pass that starts at the first thread. While it is open it holds 32 KiB in the kernel.
    pub fn open(&self) -> io::Result<File> {
        let mut attr = syscall::attributes();
        attr.iter_create.link_fd = syscall::raw(self.link.as_fd());
        // SAFETY: the attributes hold no address.
        unsafe { syscall::create(bpf_cmd::BPF_ITER_CREATE, &attr) }.map(File::from)
    }

    /// Makes a whole pass, and returns what the program wrote.
    pub fn run(&self) -> io::Result<Vec<u8>> {
        let mut output = Vec::with_capacity(1024);
        // `take` keeps `read_to_end` from asking the file for its size first.
        self.open()?.take(u64::MAX).read_to_end(&mut output)?;
        Ok(output)
    }
}
