//! A process whose scheduler has been found, and checked against its memory.

use super::Error;
use super::state::{State, StateReader};
use crate::ids::{Bias, Pid};
use crate::layout::Layout;
use crate::memory::ReadError;
use crate::process::{Names, Process};
use crate::resolve::{self, Executable, Resolver};
use crate::shortage::Shortage;
use crate::walk::{self, Census, Running, View};
use procfs::ProcError;
use std::sync::Arc;

/// A reading that makes no sense this many times running was not just caught in a change.
const ATTEMPTS: usize = 4;

/// Why a process is not observed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// There is no such process, or it has ended.
    #[error("there is no such process")]
    Gone,
    /// The id is a thread's.
    #[error("it is a thread of process {0}")]
    Thread(Pid),
    /// It is neither kind of program.
    #[error("it is neither a Go program nor one on gmp-runtime")]
    Foreign,
    /// It has a scheduler, which has no Ps yet.
    #[error("its runtime is not running")]
    NotStarted,
    /// The agent may not look.
    #[error("the agent may not read it: {}", how_to_get_access())]
    Denied,
    /// The agent lacks the means to look now.
    #[error(transparent)]
    Shortage(#[from] Shortage),
    /// It cannot be understood.
    #[error("{0}")]
    Unsupported(String),
}

impl Refusal {
    /// The process's state in a listing.
    pub fn state(&self) -> &'static str {
        match self {
            Self::Gone => "ended",
            Self::NotStarted => "idle",
            Self::Denied => "denied",
            Self::Shortage(_) => "postponed",
            Self::Thread(_) | Self::Foreign | Self::Unsupported(_) => "unsupported",
        }
    }
}

fn how_to_get_access() -> &'static str {
    match crate::process::ptrace_scope() {
        0 => "run as its user, as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
        1 | 2 => "run as root or with CAP_SYS_PTRACE (under Yama, being its user is not enough)",
        _ => "kernel.yama.ptrace_scope is 3, which allows nobody to",
    }
}

impl From<ProcError> for Refusal {
    fn from(error: ProcError) -> Self {
        match error {
            ProcError::PermissionDenied(_) => Self::Denied,
            ProcError::NotFound(_) => Self::Gone,
            ProcError::Io(io, _) if io.raw_os_error() == Some(libc::ESRCH) => Self::Gone,
            ProcError::Io(io, _) if let Some(shortage) = Shortage::of(&io) => shortage.into(),
            other => Self::Unsupported(crate::text::printable(other.to_string().as_bytes())),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Read(ReadError::Gone) => Self::Gone,
            Error::Read(ReadError::Denied) => Self::Denied,
            Error::Read(ReadError::Other(io)) if let Some(shortage) = Shortage::of(&io) => {
                shortage.into()
            }
            other => Self::Unsupported(other.to_string()),
        }
    }
}

impl From<resolve::Error> for Refusal {
    fn from(error: resolve::Error) -> Self {
        match error {
            resolve::Error::Shortage(shortage) => shortage.into(),
            other => Self::Unsupported(other.to_string()),
        }
    }
}

/// One run of one program that has a scheduler.
pub struct Subject {
    /// The process.
    pub process: Process,
    /// The base name of its executable.
    pub exe: String,
    /// Its `.service` unit, if it has one.
    pub unit: Option<String>,
    /// Where its executable was loaded.
    pub bias: Bias,
    executable: Arc<Executable>,
    reader: StateReader,
}

impl Subject {
    /// Finds the scheduler of `pid`, and checks that its memory holds one.
    pub fn open(pid: Pid, resolver: &Resolver) -> Result<Self, Refusal> {
        let process = Process::open(pid)?;
        let file = process.executable()?;
        let executable = resolver.resolve(&file)?.ok_or(Refusal::Foreign)?;
        if let Some(owner) = process.thread_of() {
            return Err(Refusal::Thread(owner));
        }
        let Names { unit, exe } = process.names();
        let subject = Self {
            exe: exe.ok_or(Refusal::Gone)?,
            unit,
            bias: Bias(
                process
                    .stat()?
                    .startcode
                    .wrapping_sub(executable.code_start.0),
            ),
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
        self.process.pid()
    }

    /// Where its scheduler's fields lie.
    pub fn layout(&self) -> &Layout {
        &self.executable.layout
    }

    /// Its unit, else its executable.
    pub fn service(&self) -> &str {
        self.unit.as_ref().unwrap_or(&self.exe)
    }

    /// Every goroutine, now, grouped by stack.
    pub fn goroutines(&self) -> Result<Census, walk::Error> {
        self.walk(walk::census)
    }

    /// The goroutines that Ms run now, in system calls too, and where each began. No stack is read.
    pub fn running(&self) -> Result<Vec<Running>, walk::Error> {
        self.walk(walk::running)
    }

    /// Gives `read` a view of the process, and checks afterwards that it is the same program.
    pub fn walk<T>(
        &self,
        read: impl FnOnce(View) -> Result<T, walk::Error>,
    ) -> Result<T, walk::Error> {
        let found = read(View {
            memory: &self.process.memory(),
            layout: self.layout(),
            bias: self.bias,
            clock_offset: self.process.clock_offset(),
        });
        match self.process.is_unchanged() {
            true => found,
            false => Err(ReadError::Gone.into()),
        }
    }

    /// Reads the scheduler.
    pub fn state(&self) -> Result<State, Error> {
        let read = || {
            self.reader
                .read(self.layout(), &self.process.memory(), self.bias)
        };
        let state = (1..ATTEMPTS).fold(read(), |state, _| state.or_else(|_| read()));
        match self.process.is_unchanged() {
            true => state,
            false => Err(Error::ENDED),
        }
    }
}
