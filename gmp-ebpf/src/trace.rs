//! What the tracing programs and `gmp-agent trace` share.
//!
//! The programs write [`Event`]s to one ring. The first that does not fit pauses the recording, and
//! the rest are only counted until the agent has emptied the ring and resumes it. So losses come in
//! a few gaps with known edges, and between two gaps nothing is missing.

use crate::counter::Counter;
use crate::futex::FutexPlan;

/// The recording of one process.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Recording {
    /// The process's id in the first PID namespace.
    pub tgid: Counter,
    /// When the recording paused, or 0 while it runs.
    pub paused_at: Counter,
    /// Events that came while it was paused.
    pub missed: Counter,
    /// Where the process's futexes lie.
    pub futex_plan: FutexPlan,
    /// How to find the G that a thread runs.
    pub g_plan: GPlan,
}

/// The way from a thread to its M, and on to its G. All but the first are offsets.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct GPlan {
    /// The word that points to the first M, or 0 if there is no way.
    pub all_ms: u64,
    /// In an M: the next.
    pub next: u64,
    /// In an M: its thread's id.
    pub tid: u64,
    /// In an M: its P.
    pub p: u64,
    /// In an M: its G.
    pub g: u64,
    /// In a G: its id.
    pub id: u64,
    /// In a G: the word that names its body.
    pub start: u64,
    /// In a G: why it waits.
    pub reason: u64,
}

/// Where this kernel keeps what leads to a thread's id in its own PID namespace.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ThreadOffsets {
    /// `task_struct.flags`.
    pub flags: u32,
    /// `task_struct.thread_pid`.
    pub thread_pid: u32,
    /// `pid.level`.
    pub level: u32,
    /// `pid.numbers`.
    pub numbers: u32,
}

gmp_abi::codes! {
    /// What happened to a thread.
    Kind {
        /// It passed a probe. The code is the [`gmp_abi::probe::Probe`].
        Probe = "probe",
        /// It left its CPU to wait on a futex. The code is the [`crate::futex::FutexKind`].
        FutexWait = "futex wait",
        /// It left its CPU for any other wait. The first argument is its system call, or -1.
        Sleep = "sleep",
        /// It lost its CPU, and still wants one.
        Preempted = "preempted",
        /// It was woken or created, and wants a CPU.
        Woken = "woken",
        /// It got a CPU.
        Resumed = "resumed",
    }
}

/// One record in the ring.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Event {
    /// The kernel's `CLOCK_MONOTONIC`.
    pub time: u64,
    /// A probe's arguments.
    pub arguments: [u64; 3],
    /// At `casgstatus` of the thread's own G: the word that names its body. Else 0.
    pub start: u64,
    /// At `casgstatus` to or from running: the address of the P that the thread holds, or 0.
    pub p: u64,
    /// The thread's id, in its own PID namespace.
    pub tid: u32,
    /// A [`Kind`].
    pub kind: u8,
    /// See [`Kind`].
    pub code: u8,
    /// With `start`: the code of the G's reason to wait.
    pub reason: u8,
    /// 1 if the wait did not begin now, but was found under way.
    pub found: u8,
}
