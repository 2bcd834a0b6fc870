//! The scheduler: Ms (threads) hold Ps (the right to run) and run Gs from their queues.
//!
//! | file | job |
//! |---|---|
//! | `m`, `shared_m`, `p`, `held` | the M as its thread and as others see it, the P, and a thread with a P or without |
//! | `queue`, `global`, `backlog`, `wakers` | the run queues |
//! | `ready`, `find`, `steal`, `execute` | a G's way onto a queue, off it, and through a run |
//! | `idle`, `park` | idle Ps and Ms, and the protocol that loses no wake-up |
//! | `sysmon`, `lease`, `membarrier`, `detach` | taking a P from a thread that keeps it too long |
//! | `growth`, `detached_start`, `kernel` | how many such threads there are, and how the kernel treats them |
//! | `syscall`, `locked` | Gs that keep their thread without a P |
//! | `threads`, `world`, `shutdown` | making Ms, changing the Ps, and the end |
//! | `shrink` | giving back the room that a burst took |
//! | `trace`, `asleep` | `GMP_DEBUG`, and the report that nothing can run again |
//!
//! Beside Go's names, these have one meaning each:
//!
//! | word | meaning |
//! |---|---|
//! | run thread | the thread that called `run`; it makes the other threads, and shuts down |
//! | section | a time in which an M runs the scheduler's code, so that its P cannot be taken |
//! | detached | of a thread: it goes on with its goroutine after its P was taken |
//! | computing | of a detached thread: it uses a CPU, and is not blocked |
//! | orphan | a P that has work, and waits for a thread |
//! | checkpoint | the switch, one in 61, at which a P looks at every source of work |
//! | backlog | the queue for goroutines that are likely to keep their threads |
//! | slice | the 1 ms after which a goroutine yields at its next wait; the kernel's is the *kernel slice* |
//! | short runs | a P's goroutines run for under 2 µs each, so it wakes no other P for a short queue |
//!
//! [`crate::lock::order`] gives the order of the locks. Schedulers, Ps and Ms are never freed, only
//! reused, so a stale reference to one is harmless.

mod asleep;
mod backlog;
mod detach;
mod detached_start;
mod execute;
mod find;
mod global;
mod growth;
mod held;
mod idle;
mod kernel;
mod lease;
mod locked;
#[cfg(all(test, loom))]
mod loom;
mod m;
mod membarrier;
mod p;
mod park;
mod queue;
mod ready;
mod shared_m;
mod shrink;
mod shutdown;
mod steal;
mod syscall;
mod sysmon;
mod threads;
mod trace;
mod wakers;
mod world;

pub use execute::gosched;
pub use locked::{lock_os_thread, unlock_os_thread};
pub(crate) use m::M;
pub(crate) use p::P;
pub(crate) use ready::wake;
pub(crate) use shared_m::SharedM;
pub use syscall::blocking;
pub(crate) use trace::Trace;

use crate::atomic::Ordering::{Acquire, Relaxed};
use crate::atomic::{AtomicBool, AtomicPtr, AtomicU32, Padded, Published};
use crate::builder::{Settings, StartError};
use crate::lock::{Lock, Rank};
use crate::netpoll::Poller;
use crate::note::Note;
use crate::publish::{BLOCK, Samplers};
use gmp_abi::{MAX_PS, MAX_SCHEDULERS, SchedulerRecord};
use std::sync::OnceLock;
use std::sync::atomic::{self, AtomicI64};

process_static! {
    static SCHEDULERS: [OnceLock<&'static Scheduler>; MAX_SCHEDULERS] = [OnceLock::new(); _];
}

/// The state of one runtime. After that has ended, the next runtime with this index reuses it.
pub(crate) struct Scheduler {
    pub(crate) index: usize,
    record: &'static SchedulerRecord,
    pub(crate) poller: Poller,
    /// The first `maxprocs` are this runtime's. They change only while the world is stopped.
    ps: Box<[AtomicPtr<P>]>,
    maxprocs: AtomicU32,
    /// Tells the holders of Ps to give them up.
    stopping: AtomicBool,
    /// The length of `Idle::returning`.
    returning: AtomicU32,
    /// Goroutines started, less those ended, that no live M has counted.
    live: AtomicI64,
    /// How many detached Ms use a CPU.
    computing: atomic::AtomicU32,
    backlog: backlog::Summary,
    /// Held by whoever takes Ps from their Ms: sysmon, or a thread that stops the world.
    world: Padded<Lock<()>>,
    idle: Padded<Lock<idle::Idle>>,
    global: Padded<Lock<global::Queue>>,
    /// For the events of threads that have no P.
    samplers: Padded<Lock<Samplers>>,
}

impl Scheduler {
    fn new(index: usize, record: &'static SchedulerRecord, ps: usize) -> std::io::Result<Self> {
        Ok(Self {
            index,
            record,
            poller: Poller::new(index)?,
            ps: (0..ps).map(|_| AtomicPtr::default()).collect(),
            maxprocs: AtomicU32::new(0),
            stopping: AtomicBool::new(false),
            returning: AtomicU32::new(0),
            live: AtomicI64::new(0),
            computing: atomic::AtomicU32::new(0),
            backlog: backlog::Summary::default(),
            world: Padded(Lock::new(Rank::World, ())),
            idle: Padded(Lock::new(Rank::Idle, idle::Idle::default())),
            global: Padded(Lock::new(Rank::Global, global::Queue::default())),
            samplers: Padded(Lock::new(Rank::Leaf, Samplers::new())),
        })
    }

    /// Claims the lowest free record and gives the runtime its Ps. It has no threads yet.
    pub(crate) fn claim(settings: &Settings) -> Result<&'static Self, StartError> {
        let claim = |record: &SchedulerRecord| record.claimed.swap(1, Acquire) == 0;
        let index = BLOCK.schedulers.iter().position(claim);
        let index = index.ok_or(StartError::TooManyRuntimes)?;
        let record = &BLOCK.schedulers[index];
        BLOCK.scheduler_count.fetch_max(index as u32 + 1, Relaxed);
        let open = || {
            if SCHEDULERS[index].get().is_none() {
                let made = Box::new(Self::new(index, record, MAX_PS).map_err(StartError::Io)?);
                SCHEDULERS[index].get_or_init(|| Box::leak(made));
            }
            let scheduler = Self::at(index);
            scheduler.open(settings)?;
            Ok(scheduler)
        };
        open().inspect_err(|_| record.claimed.store(0, atomic::Ordering::Release))
    }

    fn open(&'static self, settings: &Settings) -> Result<(), StartError> {
        *self.idle.lock() = idle::Idle::new(settings);
        self.change_ps(settings.maxprocs, settings.takes_fewer_ps)?;
        self.global.lock().open();
        Ok(())
    }

    /// The scheduler that a live G names.
    #[inline]
    fn at(index: usize) -> &'static Self {
        SCHEDULERS[index].get().expect("it has had goroutines")
    }

    #[inline]
    pub(crate) fn maxprocs(&self) -> usize {
        self.maxprocs.load(Acquire) as usize
    }

    /// This runtime's Ps.
    pub(crate) fn ps(&self) -> impl Iterator<Item = &'static P> {
        (0..self.maxprocs()).map(|n| self.p(n))
    }

    #[inline]
    fn p(&self, n: usize) -> &'static P {
        // SAFETY: each place below `maxprocs` has been given a P, and Ps are never freed.
        unsafe { &*self.ps[n].load(Acquire) }
    }

    #[inline(always)]
    fn idle_ps(&self) -> &AtomicU32 {
        self.record.idle_ps.view()
    }

    #[inline(always)]
    fn spinning(&self) -> &AtomicU32 {
        self.record.spinning.view()
    }

    /// Ps that are neither idle nor looking for work.
    pub(crate) fn busy_ps(&self) -> usize {
        let free = self.idle_ps().load(Relaxed) + self.spinning().load(Relaxed);
        self.maxprocs().saturating_sub(free as usize)
    }

    /// Goroutines that have started and not ended.
    pub(crate) fn goroutines(&self) -> usize {
        let idle = self.idle.lock();
        let counted = idle.members.iter().map(|m| m.live.load(Relaxed));
        (counted.sum::<i64>() + self.live.load(Relaxed)).max(0) as usize
    }

    /// The settings that the runtime started with.
    pub(crate) fn settings(&self) -> Settings {
        self.idle.lock().settings
    }

    /// Where the run thread sleeps.
    pub(crate) fn run_thread(&self) -> Note<'static> {
        Note(&BLOCK.housekeeping[self.index][0])
    }

    fn sysmon(&self) -> Note<'static> {
        Note(&BLOCK.housekeeping[self.index][1])
    }
}

#[cfg(all(test, debug_assertions, not(loom)))]
mod tests {
    #[test]
    #[should_panic = "wrong lock order: Idle is taken under Global"]
    fn waking_a_p_under_the_global_queues_lock_is_caught() {
        let scheduler = super::Scheduler::claim(&Default::default()).unwrap();
        let _global = scheduler.global.lock();
        scheduler.wake_p();
    }
}
