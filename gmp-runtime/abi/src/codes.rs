//! The small numbers in records and probe arguments, and the names that reports give them.

/// Defines an enum whose codes count from 0 in the order written.
#[macro_export]
macro_rules! codes {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $label:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$doc])* $variant,)+
        }

        impl $name {
            /// Every value, indexed by its code.
            pub const ALL: [Self; [$($label),+].len()] = [$(Self::$variant),+];

            /// The value that has this code.
            #[inline]
            pub fn from_code(code: u64) -> Option<Self> {
                Self::ALL.get(code as usize).copied()
            }

            /// The name in labels and reports.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)+
                }
            }
        }
    };
}

codes! {
    /// The status of a G.
    GStatus {
        /// Not started, or finished.
        Dead = "dead",
        /// On a run queue.
        Runnable = "runnable",
        /// On an M.
        Running = "running",
        /// On an M, in a call that blocks the thread.
        Syscall = "syscall",
        /// Parked until something wakes it.
        Waiting = "waiting",
    }
}

codes! {
    /// The status of a P.
    PStatus {
        /// No runtime has this P.
        Unused = "unused",
        /// On the idle list.
        Idle = "idle",
        /// Held by an M, which runs a goroutine or looks for one.
        Running = "running",
        /// Kept for an M that is in a blocking call.
        Syscall = "syscall",
        /// Halted by a stop of the world.
        Stopped = "stopped",
    }
}

codes! {
    /// What an M does.
    MState {
        /// The thread has ended.
        Exited = "exited",
        /// It holds a P, or has stopped the world.
        Running = "running",
        /// It holds a P and looks for work.
        Spinning = "spinning",
        /// It waits for work, on its futex or in the network poller.
        Idle = "idle",
        /// Its goroutine is in a call that blocks the thread.
        Syscall = "syscall",
        /// It runs a goroutine whose P was taken away.
        Detached = "detached",
        /// Anything else, such as waiting for its locked goroutine.
        Other = "other",
    }
}

codes! {
    /// Where `schedule` found a goroutine.
    Source {
        /// The P's `runnext`.
        Runnext = "runnext",
        /// The P's ring.
        Local = "local",
        /// The global queue.
        Global = "global",
        /// The network poller.
        Netpoll = "netpoll",
        /// Another P.
        Steal = "steal",
    }
}

codes! {
    /// Why a goroutine waits. The agent folds Go's reasons into the same list.
    WaitReason {
        /// None of the rest, such as a future from another crate.
        Other = "other",
        /// Receiving from a channel.
        ChanReceive = "chan receive",
        /// Sending to a channel.
        ChanSend = "chan send",
        /// In a `select`.
        Select = "select",
        /// On a timer.
        Sleep = "sleep",
        /// On a mutex or a read-write lock.
        Mutex = "mutex",
        /// On a wait group, a semaphore, a condition or the like.
        Sync = "sync",
        /// For another goroutine to end.
        Join = "join",
        /// On a socket.
        Io = "io",
        /// On Go's garbage collector, or stopped by it.
        Gc = "gc",
    }
}

codes! {
    /// What a thread on a futex waits for.
    FutexKind {
        /// An M with no work.
        Idle = "idle",
        /// An M that waits for the goroutine that is locked to it.
        Locked = "locked",
        /// sysmon and the like.
        Housekeeping = "housekeeping",
        /// Anything else: a lock in the runtime or in a library, or a thread that is no M.
        Other = "other",
    }
}
