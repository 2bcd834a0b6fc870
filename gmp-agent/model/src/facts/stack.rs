//! The one way to name code: in dumps, findings and profiles.
//!
//! Every name here came from another process. It has no control characters, but a page must
//! still escape it.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The packages through which a goroutine waits, and which never explain why it does.
const PLUMBING: [&str; 9] = [
    "runtime.",
    "runtime/",
    "internal/",
    "sync.",
    "time.",
    "syscall.",
    "os.",
    "net.",
    "golang.org/x/sys/",
];

/// The first parts of the paths of Go's standard packages.
const STANDARD: &str = "archive bufio bytes cmp compress container context crypto database debug encoding \
    errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path \
    reflect regexp runtime slices sort strconv strings sync syscall text time unicode unique vendor weak";

/// The functions with which the goroutines begin that run Go's finalizers and cleanups.
pub const FINALIZERS: [&str; 3] = [
    "runtime.runfinq",
    "runtime.runFinalizers",
    "runtime.runCleanups",
];

/// Where a goroutine is in the code, and where it began.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack {
    /// Its calls, innermost first, without the runtime's own. For gmp-runtime, the wait site.
    pub frames: Vec<Frame>,
    /// How much of the stack that is.
    pub state: StackState,
    /// Where it began.
    pub origin: Origin,
}

/// Where a goroutine began.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The function that it was started to run.
    pub function: Option<Arc<str>>,
    /// The `go` statement or call that started it.
    pub created_by: Option<Frame>,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// Empty for a spawn site of gmp-runtime, which has only a file and a line.
    pub function: Arc<str>,
    /// As the compiler was given it.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
}

gmp_abi::codes! {
    /// How much of a stack is known. The frames that are given are always true.
    StackState {
        /// All that the runtime keeps.
        Complete = "complete",
        /// None: the goroutine is on a CPU, whose registers cannot be read without stopping it.
        Running = "running",
        /// None: the goroutine moved during every attempt to read it.
        Moved = "moved",
        /// The innermost frames: the rest are too many, or in code that the executable lacks.
        Partial = "partial",
        /// None: there are more distinct stacks than a dump keeps.
        Omitted = "omitted",
    }
}

gmp_abi::serde_by_name!(StackState);

impl StackState {
    /// What is missing from the stack, for a person.
    pub fn remark(self) -> Option<&'static str> {
        match self {
            Self::Complete => None,
            Self::Running => Some("on a CPU, so the stack cannot be read"),
            Self::Moved => Some("the stack moved during every attempt to read it"),
            Self::Partial => Some("the outer frames are not known"),
            Self::Omitted => Some("there are too many distinct stacks to keep these"),
        }
    }
}

impl Stack {
    /// The frames from the innermost that is not in Go's standard library; or else from the site.
    pub fn own_frames(&self) -> &[Frame] {
        let is_standard = |frame: &Frame| {
            let package = frame.function.split(['/', '.']).next().unwrap_or_default();
            frame.is_plumbing()
                || STANDARD.split(' ').any(|standard| standard == package)
                    && !frame.function.starts_with("go.")
        };
        let own = self.frames.iter().position(|frame| !is_standard(frame));
        let site = || {
            self.frames
                .iter()
                .position(|frame| Some(frame) == self.site())
        };
        &self.frames[own.or_else(site).unwrap_or(0)..]
    }

    /// Whether the name of any function in it contains one of `parts`.
    pub fn passes_through(&self, parts: &[&str]) -> bool {
        (self.frames.iter()).any(|frame| parts.iter().any(|part| frame.function.contains(part)))
    }

    /// The frame to blame: the innermost outside the packages that implement waits, such as the
    /// caller of `sync.(*Mutex).Lock`. If there is none, the outermost.
    pub fn site(&self) -> Option<&Frame> {
        let own = self.frames.iter().find(|frame| !frame.is_plumbing());
        own.or(self.frames.last())
    }
}

/// A function's name as people say it: `http.Transport.getConn`.
pub fn short_name(function: &str) -> String {
    let in_package = function.rsplit('/').next().unwrap_or_default();
    in_package.replace("(*", "").replace(").", ".")
}

impl Frame {
    /// `http.Transport.getConn (transport.go:1552)`.
    pub fn short(&self) -> String {
        let file = self.file.rsplit('/').next().unwrap_or_default();
        match &*self.function {
            "" => self.position(),
            function => format!("{} ({file}:{})", short_name(function), self.line),
        }
    }

    /// Whether it is in one of the packages that implement waits.
    pub fn is_plumbing(&self) -> bool {
        PLUMBING
            .iter()
            .any(|package| self.function.starts_with(package))
    }

    /// The function; or the file and line, where that is all there is.
    pub fn name(&self) -> String {
        match &*self.function {
            "" => self.position(),
            function => function.into(),
        }
    }

    /// `file:line`.
    pub fn position(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}
