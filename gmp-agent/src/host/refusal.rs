//! Why a process is not observed.

use super::shortage::Shortage;
use gmp_inspect::Error;
use gmp_inspect::memory::ReadError;
use gmp_model::ids::Pid;
use procfs::ProcError;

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
    match crate::host::process::ptrace_scope() {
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
            other => Self::Unsupported(gmp_model::text::printable(other.to_string().as_bytes())),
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
