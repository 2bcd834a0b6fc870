//! The lock order. A thread may take a lock only if every lock that it holds has an earlier rank.
//!
//! | rank | lock | held while taking |
//! |---|---|---|
//! | `World` | `Scheduler::world` | `Idle`, `Global`; a P's timers and wakers; the claim on unused Ps |
//! | `BackgroundStart` | the start of the background thread | that thread's timers |
//! | `SocketPollers` | `Registration::pollers` | `Idle`, to have an M watch a new socket |
//! | `Idle` | `Scheduler::idle` | `Scheduler::samplers`, `SharedM::resume` |
//! | `Global` | `Scheduler::global` | `Scheduler::samplers` |
//! | `Leaf` | every other `Lock`, and every `Latch` | nothing |
//!
//! Debug builds keep the ranks that each thread holds, and panic at a lock that is out of order,
//! whether or not it would have deadlocked this time. In release builds the check is empty.

pub(crate) use check::{Check, Entered, unchecked};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    World,
    BackgroundStart,
    SocketPollers,
    Idle,
    Global,
    Leaf,
}

/// Loom's threads share one real thread, and so would share `HELD`.
#[cfg(all(debug_assertions, not(loom)))]
mod check {
    use super::Rank::{self, *};
    use std::cell::Cell;

    pub(super) const RANKS: [Rank; 6] = [World, BackgroundStart, SocketPollers, Idle, Global, Leaf];

    // A bit for each rank. A stackful goroutine changes threads, so this is used only in functions
    // that are never inlined.
    thread_local!(static HELD: Cell<u8> = const { Cell::new(0) });

    /// What a lock keeps of its rank.
    pub(crate) struct Check(Rank);

    /// The thread holds a lock of this rank until this is dropped.
    pub(crate) struct Entered(Rank);

    impl Check {
        pub(crate) const fn new(rank: Rank) -> Self {
            Self(rank)
        }

        #[inline(never)]
        #[track_caller]
        pub(crate) fn enter(&self) -> Entered {
            let (rank, held) = (self.0, HELD.get());
            assert!(
                held >> rank as u8 == 0,
                "gmp-runtime: wrong lock order: {rank:?} is taken under {:?}",
                RANKS[held.ilog2() as usize]
            );
            HELD.set(held | 1 << rank as u8);
            Entered(rank)
        }
    }

    impl Drop for Entered {
        #[inline(never)]
        fn drop(&mut self) {
            HELD.set(HELD.get() & !(1 << self.0 as u8));
        }
    }

    /// Runs user code as if the thread held no lock. The order of its locks is the user's concern.
    pub(crate) fn unchecked<R>(work: impl FnOnce() -> R) -> R {
        struct Restore(u8);
        impl Drop for Restore {
            fn drop(&mut self) {
                replace_held(self.0);
            }
        }
        #[inline(never)]
        fn replace_held(held: u8) -> u8 {
            HELD.replace(held)
        }
        let _restore = Restore(replace_held(0));
        work()
    }
}

#[cfg(not(all(debug_assertions, not(loom))))]
mod check {
    pub(crate) struct Check;
    pub(crate) struct Entered;

    impl Check {
        pub(crate) const fn new(_: super::Rank) -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn enter(&self) -> Entered {
            Entered
        }
    }

    #[inline(always)]
    pub(crate) fn unchecked<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[cfg(all(test, debug_assertions, not(loom)))]
mod tests {
    use super::{Rank, check::RANKS};
    use crate::lock::Lock;
    use crate::sync::latch::Latch;
    use std::panic::catch_unwind;

    #[test]
    fn a_lock_is_taken_only_under_earlier_ranks() {
        for (outer, inner) in RANKS.into_iter().flat_map(|a| RANKS.map(|b| (a, b))) {
            let nested = catch_unwind(|| {
                let locks = [outer, inner].map(|rank| Lock::new(rank, ()));
                let _both = (locks[0].lock(), locks[1].lock());
            });
            assert_eq!(nested.is_ok(), outer < inner, "{inner:?} under {outer:?}");
        }
    }

    #[test]
    #[should_panic = "wrong lock order: Idle is taken under Global"]
    fn a_lock_still_counts_after_an_earlier_one_is_released() {
        let [world, idle, global] =
            [Rank::World, Rank::Idle, Rank::Global].map(|rank| Lock::new(rank, ()));
        let (first, _second) = (world.lock(), global.lock());
        drop(first);
        idle.lock();
    }

    #[test]
    #[should_panic = "wrong lock order: Leaf is taken under Leaf"]
    fn a_latch_is_not_taken_under_another() {
        let latches = [Latch::new(()), Latch::new(())];
        let _both = (latches[0].lock(), latches[1].lock());
    }
}
