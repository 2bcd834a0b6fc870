//! What a walk found.
//!
//! Every name here came from another process. It has no control characters, but a page must
//! still escape it.

use crate::ids::GoroutineId;
use gmp_abi::{GStatus, WaitReason};
use serde::Serialize;
use std::sync::Arc;
use std::time::{Duration, Instant};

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

/// Every goroutine of a process but the runtime's own. A clone is cheap.
#[derive(Clone, Debug)]
pub struct Census {
    /// The largest first.
    pub groups: Arc<[Group]>,
    /// When the walk began. Nothing here is older.
    pub started: Instant,
}

/// Goroutines that are alike in all that a walk sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// How many.
    pub count: u64,
    /// Never [`GStatus::Dead`].
    pub status: GStatus,
    /// Why they wait, if they do.
    pub reason: Option<WaitReason>,
    /// The same in the runtime's own words, such as `sync.RWMutex.RLock`.
    pub reason_name: Option<Arc<str>>,
    /// Each is locked to a thread.
    pub locked: bool,
    /// Where they began.
    pub origin: Origin,
    /// Their calls, innermost first, without the runtime's own. For gmp-runtime, the wait site.
    pub stack: Vec<Frame>,
    /// How much of the stack that is.
    pub stack_state: StackState,
    /// The longest of their waits, where the runtime has an estimate. Go's comes from its collector,
    /// and is too long by up to the time between two collections.
    pub waited: Option<Duration>,
    /// The lowest of their ids.
    pub first_id: GoroutineId,
}

/// A goroutine on an M.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    /// Its id.
    pub id: GoroutineId,
    /// [`GStatus::Running`] or [`GStatus::Syscall`].
    pub status: GStatus,
    /// Where it began.
    pub origin: Origin,
}

/// Where a goroutine began.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// The function that it was started to run.
    pub function: Option<Arc<str>>,
    /// The `go` statement or call that started it.
    pub created_by: Option<Frame>,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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
        /// None: there are more distinct stacks than a census keeps.
        Omitted = "omitted",
    }
}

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

impl Census {
    /// How many goroutines there are.
    pub fn total(&self) -> u64 {
        self.count(|_| true)
    }

    /// How many wait for this reason.
    pub fn waiting_for(&self, reason: WaitReason) -> u64 {
        self.count(|group| group.reason == Some(reason))
    }

    /// How long ago the walk began.
    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// How many are in the groups that `counts` chooses.
    pub fn count(&self, counts: impl Fn(&Group) -> bool) -> u64 {
        let groups = self.groups.iter().filter(|group| counts(group));
        groups.map(|group| group.count).sum()
    }
}

impl Group {
    /// The frame to blame: the innermost outside the packages that implement waits, such as the
    /// caller of `sync.(*Mutex).Lock`. If there is none, the outermost.
    pub fn site(&self) -> Option<&Frame> {
        let is_plumbing = |frame: &Frame| PLUMBING.iter().any(|p| frame.function.starts_with(p));
        let own = self.stack.iter().find(|frame| !is_plumbing(frame));
        own.or(self.stack.last())
    }
}

impl Frame {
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
