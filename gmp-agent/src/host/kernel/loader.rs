//! The steps that bring either of the objects into the kernel.

use super::Error;
use super::error::{refused, require};
use super::offsets::Types;
use aya::programs::{BtfTracePoint, Iter, Program, ProgramFd};
use aya::{Btf, Ebpf, EbpfLoader};
use rustix::thread::CapabilitySet;

const LOAD: &str = "load the programs, which need Linux 6.1";

/// An object whose maps exist, and whose programs can be loaded one by one.
pub struct Loader {
    pub ebpf: Ebpf,
    btf: Btf,
}

/// The kernel's types, if the agent may load programs.
pub fn types() -> Result<Types, Error> {
    let needed = CapabilitySet::BPF | CapabilitySet::PERFMON;
    require(needed, "CAP_BPF and CAP_PERFMON")?;
    Types::read()
}

impl Loader {
    /// Makes the maps of `object`.
    pub fn new(object: &[u8], settings: &mut EbpfLoader) -> Result<Self, Error> {
        let ebpf = settings.btf(None).load(object);
        Ok(Self {
            ebpf: ebpf.map_err(refused("make the maps"))?,
            // Not before now, when aya's own copy of it is gone.
            btf: Btf::from_sys_fs().map_err(|error| Error::Btf(error.to_string()))?,
        })
    }

    /// Loads a task iterator.
    pub fn iterator(&mut self, name: &str) -> Result<ProgramFd, Error> {
        let program: &mut Iter = program(&mut self.ebpf, name);
        program.load("task", &self.btf).map_err(refused(LOAD))?;
        let fd = program.fd().map_err(refused(LOAD))?.try_clone();
        fd.map_err(refused("copy a descriptor"))
    }

    /// Loads a program, and attaches it to a tracepoint for as long as the object lives.
    pub fn tracepoint(&mut self, name: &str, tracepoint: &str) -> Result<(), Error> {
        let program: &mut BtfTracePoint = program(&mut self.ebpf, name);
        program.load(tracepoint, &self.btf).map_err(refused(LOAD))?;
        program.attach().map(drop).map_err(refused(LOAD))
    }

    /// Gives back the memory that the kernel's parsed types took.
    pub fn finish(self) -> Ebpf {
        drop(self.btf);
        // SAFETY: it only returns free pages.
        unsafe { libc::malloc_trim(0) };
        self.ebpf
    }
}

fn program<'a, P>(ebpf: &'a mut Ebpf, name: &str) -> P
where
    P: TryFrom<&'a mut Program, Error: std::fmt::Debug>,
{
    let program = ebpf.program_mut(name).expect("the object has this program");
    program.try_into().expect("the program has this type")
}
