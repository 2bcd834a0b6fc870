//! The causes of trouble that the agent can name.

gmp_abi::codes! {
    /// Why a process is slow. Those that halt every goroutine come first, those that waste CPU last.
    Cause {
        /// The process is stopped, traced or frozen.
        Stopped = "stopped",
        /// Waits that cannot end: a cycle, or nobody left to release them.
        Deadlock = "deadlock",
        /// The cgroup's CPU quota runs out.
        CpuQuota = "cpu-quota",
        /// Other processes have the CPUs.
        CpuStarved = "cpu-starved",
        /// The world is stopped too much.
        StopTheWorld = "stop-the-world",
        /// It cannot open or accept any more.
        DescriptorLimit = "descriptor-limit",
        /// There is more work than the Ps can do.
        Overload = "overload",
        /// Goroutines queue for a lock.
        LockContention = "lock-contention",
        /// A standing queue for a channel, a semaphore or a pool.
        BackPressure = "back-pressure",
        /// A few goroutines keep the Ps from the rest.
        LongRunning = "long-running",
        /// Blocking calls take a thread each.
        ThreadGrowth = "thread-growth",
        /// Goroutines start and never end.
        GoroutineLeak = "goroutine-leak",
        /// Goroutines that are locked to threads switch often.
        LockedThreads = "locked-threads",
        /// Threads sleep and wake for tiny pieces of work.
        WakeupChurn = "wakeup-churn",
    }
}

gmp_abi::serde_by_name!(Cause);

impl Cause {
    /// Whether it is the program's doing, and not that of its surroundings.
    pub const fn lies_in_code(self) -> bool {
        !matches!(self, Self::Stopped | Self::CpuQuota | Self::CpuStarved)
    }

    /// One line for a person.
    pub const fn description(self) -> &'static str {
        match self {
            Self::Stopped => "A signal, a debugger or a freezer keeps the process from running",
            Self::CpuQuota => "The cgroup's CPU quota runs out, and the kernel halts the process",
            Self::CpuStarved => {
                "Threads are ready to run, and wait for the kernel to give them a CPU"
            }
            Self::StopTheWorld => "The runtime keeps stopping every goroutine",
            Self::Deadlock => "Goroutines wait for something that cannot happen",
            Self::DescriptorLimit => "The process cannot open files or accept connections",
            Self::BackPressure => "Goroutines queue for a channel, a semaphore or a pool",
            Self::Overload => "More goroutines are ready to run than the Ps can serve",
            Self::LockContention => "Goroutines queue for a lock",
            Self::LongRunning => "A few goroutines run without a break and make the others late",
            Self::ThreadGrowth => "Blocking calls hold a thread each, and there are many",
            Self::GoroutineLeak => "Goroutines start, wait and never end",
            Self::LockedThreads => {
                "Goroutines locked to threads turn each hand-off into a thread switch"
            }
            Self::WakeupChurn => "Threads are woken for tiny pieces of work, which wastes CPU",
        }
    }
}
