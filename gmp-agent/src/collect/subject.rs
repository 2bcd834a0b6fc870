//! A process whose scheduler has been found, and checked against its memory.

use crate::host::executable::Resolver;
use crate::host::process::{Names, Process};
use crate::host::{Refusal, clock};
use gmp_inspect::address::Bias;
use gmp_inspect::layout::Layout;
use gmp_inspect::resolve::Executable;
use gmp_inspect::scheduler::StateReader;
use gmp_inspect::walk::Walk;
use gmp_inspect::{AddressSpace, Error, walk};
use gmp_model::facts::{Dump, Running, State};
use gmp_model::ids::{Pid, ProcessKey};
use std::sync::Arc;
use std::time::Duration;

/// A reading that makes no sense this many times running was not just caught in a change.
const ATTEMPTS: usize = 4;

/// The most walks that follow the first of a dump on demand, and the time after which none begins.
const FURTHER_WALKS: usize = 2;
const SETTLE_FOR: Duration = Duration::from_millis(500);

/// One run of one program that has a scheduler.
pub struct Subject {
    /// The process.
    pub process: Process,
    /// Which it is.
    pub key: ProcessKey,
    /// Its unit and its executable.
    pub names: Names,
    /// Where its executable was loaded.
    pub bias: Bias,
    pub(super) clock_offset: u64,
    executable: Arc<Executable>,
    reader: StateReader,
}

impl Subject {
    /// Finds the scheduler of `pid`, and checks that its memory holds one.
    pub fn open(pid: Pid, resolver: &Resolver) -> Result<Self, Refusal> {
        let process = Process::open(pid)?;
        let executable = resolver.resolve(&process.executable()?)?;
        if let Some(owner) = process.thread_of() {
            return Err(Refusal::Thread(owner));
        }
        let (names, stat) = (process.names(), process.stat()?);
        names.exe.as_ref().ok_or(Refusal::Gone)?;
        let started = stat.starttime;
        let subject = Self {
            key: ProcessKey { pid, started },
            names,
            bias: Bias(stat.startcode.wrapping_sub(executable.code_start.0)),
            clock_offset: process.clock_offset(),
            reader: StateReader::new(&executable.layout),
            executable,
            process,
        };
        match subject.state()?.ps.is_empty() {
            true => Err(Refusal::NotStarted),
            false => Ok(subject),
        }
    }

    /// The process's id.
    pub fn pid(&self) -> Pid {
        self.key.pid
    }

    /// Where its scheduler's fields lie.
    pub fn layout(&self) -> &Layout {
        &self.executable.layout
    }

    /// Every goroutine, now, grouped by stack, with what it waits on.
    pub fn goroutines(&self) -> Result<Dump, Error> {
        let mut dump = self.settled_dump(&mut Walk::thorough())?;
        self.process.name_descriptors([&mut dump].into_iter());
        Ok(dump)
    }

    /// A walk finds who holds goroutines up only where the one before has shown it what to look for.
    pub(super) fn settled_dump(&self, walk: &mut Walk) -> Result<Dump, Error> {
        let (start, mut dump) = (clock::now(), self.read(|space| walk.dump(space))?);
        for _ in 0..FURTHER_WALKS {
            if walk.is_unsettled() && clock::now() - start < SETTLE_FOR {
                dump = self.read(|space| walk.dump(space))?;
            }
        }
        Ok(dump)
    }

    /// The goroutines that Ms run now, in system calls too, and where each began. No stack is read.
    pub fn running(&self) -> Result<Vec<Running>, Error> {
        self.read(walk::running)
    }

    /// Reads the scheduler.
    pub fn state(&self) -> Result<State, Error> {
        self.read(|space| {
            let read = || self.reader.read(space);
            (1..ATTEMPTS).fold(read(), |state, _| state.or_else(|_| read()))
        })
    }

    /// Gives `read` the process's memory, and checks afterwards that it is the same program.
    pub fn read<T>(&self, read: impl FnOnce(AddressSpace) -> Result<T, Error>) -> Result<T, Error> {
        let found = read(self.space());
        self.process
            .is_unchanged()
            .then_some(found)
            .ok_or(Error::ENDED)?
    }

    pub(super) fn space(&self) -> AddressSpace<'_> {
        AddressSpace {
            memory: self.process.memory(),
            layout: self.layout(),
            bias: self.bias,
            now: clock::now(),
            clock_offset: self.clock_offset,
        }
    }
}
