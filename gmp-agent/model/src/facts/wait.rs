//! The wait graph: what each group of goroutines waits on, and who can end that wait.

use super::Frame;
use crate::ids::Time;
use crate::words::{counted, number};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What a group waits on. Where its goroutines wait on many objects, this is the most crowded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    /// The object.
    pub object: Object,
    /// Where it is in the process, which tells whether two groups wait on the same.
    pub address: u64,
    /// How many goroutines of the whole process wait on it. Large crowds are estimated from a sample.
    pub waiters: u64,
    /// The groups that can end the wait, the largest first. `None` if they were not looked for.
    pub edges: Option<Vec<Edge>>,
    /// For a lock that nobody seems to hold: where a function can return with such a lock held.
    pub unreleased: Vec<Frame>,
    /// Those of the group whose waits cannot end.
    pub hang: Option<Hang>,
}

/// Something to wait on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "`Display` says what each is")]
pub enum Object {
    Channel {
        is_send: bool,
        length: u64,
        capacity: u64,
    },
    NilChannel,
    Mutex,
    ReadLock,
    WriteLock,
    Once,
    DescriptorLock {
        descriptor: Descriptor,
    },
    WaitGroup,
    Cond,
    Descriptor {
        descriptor: Descriptor,
    },
    DatabasePool {
        limit: Option<u64>,
    },
    HttpPool {
        limit: Option<u64>,
    },
    Semaphore {
        limit: Option<u64>,
    },
}

/// An open file or socket.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Descriptor {
    /// Its number.
    pub number: i32,
    /// Its path or its peer. Only a dump on demand has it.
    pub name: Option<Arc<str>>,
}

/// Goroutines that can end a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    /// Their group's index in the dump.
    pub group: usize,
    /// How many of that group.
    pub count: u64,
    /// How that is known.
    pub why: Why,
}

gmp_abi::codes! {
    /// The evidence for an [`Edge`], the strongest first.
    Why {
        /// The runtime says so.
        Owner = "the lock records it as its owner",
        /// One of its frames has locked that very address on every path, and has yet to unlock it.
        Locked = "its code has locked this address, and has yet to unlock it",
        /// The same on some paths, by a pointer that may have changed, or beside a rival.
        MayHaveLocked = "its code may have locked this address",
        /// The runtime says so of a channel or a semaphore.
        LastUser = "it was the last to take from it",
        /// It can reach the object.
        Points = "its stack points to the object",
        /// It can reach something that holds the object.
        PointsNear = "its stack points to a struct that holds the object",
        /// It was started by the waiter's code.
        Child = "the waiter's code started it",
    }
}

gmp_abi::codes! {
    /// Why a wait cannot end.
    Root {
        /// Each waits for the next.
        Cycle = "cycle",
        /// No live goroutine holds the lock.
        NoHolder = "no-holder",
        /// No live goroutine can call `Done`.
        NobodyLeft = "nobody-left",
        /// No live goroutine can reach the other end of the channel.
        Abandoned = "abandoned",
    }
}
gmp_abi::serde_by_name!(Why, Root);

/// Waits that cannot end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hang {
    /// How many goroutines.
    pub count: u64,
    /// What lies at the end of their chain.
    pub root: Root,
    /// They are that root, and do not only wait behind it.
    pub is_root: bool,
    /// Every edge of the root is proven.
    pub is_proven: bool,
    /// Since when every walk has found the root so, with none of its goroutines having run.
    pub since: Time,
}

/// What became of a sample of a group since the walk before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Motion {
    /// The nanoseconds between the two walks.
    pub nanos: u64,
    /// How many were in the sample.
    pub sampled: u32,
    /// Those of them that have not run.
    pub stayed: u32,
    /// Those of them that have ended.
    pub ended: u32,
}

impl Why {
    /// Whether it leaves no doubt.
    pub fn is_proof(self) -> bool {
        self <= Self::Locked
    }
}

impl Object {
    /// Whether it has holders.
    pub fn is_lock(&self) -> bool {
        use Object::*;
        matches!(
            self,
            Mutex | ReadLock | WriteLock | Once | DescriptorLock { .. }
        )
    }

    /// Whether it admits a limited number of callers.
    pub fn is_pool(&self) -> bool {
        matches!(
            self,
            Self::DatabasePool { .. } | Self::HttpPool { .. } | Self::Semaphore { .. }
        )
    }

    /// Whether the wait is to hand something over.
    pub fn is_send(&self) -> bool {
        matches!(self, Self::Channel { is_send: true, .. })
    }

    /// The descriptor that it is, or guards.
    pub fn descriptor_mut(&mut self) -> Option<&mut Descriptor> {
        match self {
            Self::Descriptor { descriptor } | Self::DescriptorLock { descriptor } => {
                Some(descriptor)
            }
            _ => None,
        }
    }
}

impl std::fmt::Display for Descriptor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "descriptor {}", self.number)?;
        (self.name.iter()).try_for_each(|name| write!(f, " ({name})"))
    }
}

/// It completes "they wait".
impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let of = |limit: &Option<u64>, noun| {
            limit.map_or(String::new(), |n| format!(" of {}", counted(n, noun)))
        };
        match self {
            Self::Channel {
                is_send,
                length,
                capacity,
            } => {
                f.write_str(if *is_send {
                    "to send on "
                } else {
                    "to receive from "
                })?;
                match [*length, *capacity].map(|n| number(n as f64)) {
                    _ if *capacity == 0 => f.write_str("an unbuffered channel"),
                    _ if *capacity == u64::MAX => f.write_str("an unbounded channel"),
                    [length, capacity] => write!(f, "a channel that holds {length} of {capacity}"),
                }
            }
            Self::NilChannel => f.write_str("for ever, on a nil channel or an empty select"),
            Self::Mutex => f.write_str("for a mutex"),
            Self::ReadLock => f.write_str("for a read lock"),
            Self::WriteLock => f.write_str("for a write lock"),
            Self::Once => f.write_str("for a Once"),
            Self::DescriptorLock { descriptor } => write!(f, "for the lock of {descriptor}"),
            Self::WaitGroup => f.write_str("for a WaitGroup"),
            Self::Cond => f.write_str("on a Cond"),
            Self::Descriptor { descriptor } => write!(f, "on {descriptor}"),
            Self::DatabasePool { limit } => {
                write!(f, "for a database pool{}", of(limit, "connection"))
            }
            Self::HttpPool { limit: None } => f.write_str("for a new HTTP connection"),
            Self::HttpPool { limit } => write!(
                f,
                "for an HTTP pool{} to each host",
                of(limit, "connection")
            ),
            Self::Semaphore { limit } => write!(f, "for a semaphore{}", of(limit, "unit")),
        }
    }
}

impl Motion {
    /// Adds another sample over the same time.
    pub fn add(&mut self, other: Self) {
        self.nanos = other.nanos;
        self.sampled += other.sampled;
        self.stayed += other.stayed;
        self.ended += other.ended;
    }
}
