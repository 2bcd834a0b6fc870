//! The USDT probes. Every argument is 8 bytes, unsigned, and in a fixed register.
//!
//! Each of `casgstatus`, `schedule` and `steal` fires on every event. Its twin with the suffix
//! `_sampled` fires for one event in N, and adds two arguments: a time in nanoseconds, and N as
//! the event's weight. The weights add up, on average, to the exact [`crate::Counters`].

/// The provider of every probe.
pub const PROVIDER: &str = "gmp";

/// The register of each argument, in order.
pub const REGISTERS: [&str; 5] = ["rdi", "rsi", "rdx", "rcx", "r8"];

/// The most times a second that the sampled probes together fire on one P, on average.
pub const SAMPLED_RATE: u32 = 500;

crate::codes! {
    /// A probe, by its USDT name.
    Probe {
        /// `(goroutine id, old GStatus, new GStatus)`
        Casgstatus = "casgstatus",
        /// The time is the length of the run if the old status is `Running`, else 0.
        CasgstatusSampled = "casgstatus_sampled",
        /// `(goroutine id, P id, Source)`
        Schedule = "schedule",
        /// The time is how long the goroutine was runnable.
        ScheduleSampled = "schedule_sampled",
        /// `(thief's P id, victim's P id, goroutines taken)`
        Steal = "steal",
        /// The time is 0.
        StealSampled = "steal_sampled",
        /// `(P id, thread id that lost it, 1 if it was taken and 0 if given up)`
        Handoff = "handoff",
    }
}
