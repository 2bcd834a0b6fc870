//! Making threads. The run thread makes them all and keeps one in reserve, so neither sysmon nor a
//! goroutine ever has to, and each inherits the run thread's signal mask and affinity.

use super::detached_start::DetachedStart;
use super::idle::Idle;
use super::{M, Scheduler, SharedM, membarrier};
use crate::atomic::Ordering::{Relaxed, Release};
use std::io;
use std::thread::{Builder, JoinHandle};

impl Idle {
    /// Whether another thread is allowed, and needed: for an orphan, a detached start or the
    /// reserve.
    pub(super) fn wants_thread(&self) -> bool {
        let for_detached_start =
            matches!(self.detached_start, DetachedStart::Wanted) && self.starting == 0;
        (self.ms.len() + self.starting <= self.orphans.len()
            || for_detached_start && self.free_m().is_none())
            && self.threads < self.settings.max_threads
            && !self.closed
    }
}

impl Scheduler {
    /// Starts sysmon and the first M.
    pub(crate) fn start_threads(&'static self) -> io::Result<JoinHandle<()>> {
        // Before the first new thread, while registering is quick.
        membarrier::is_available();
        self.lock_idle().run_thread_tid = rustix::thread::gettid().as_raw_pid() as u32;
        self.make_thread()?;
        Builder::new()
            .name("gmp-sysmon".into())
            .spawn(|| self.run_sysmon())
    }

    /// Makes the threads that are wanted. After an error, work waits for the ones there are.
    pub(crate) fn make_threads(&'static self) -> io::Result<()> {
        while self.lock_idle().wants_thread() {
            self.make_thread()?;
        }
        Ok(())
    }

    fn make_thread(&'static self) -> io::Result<()> {
        let stack_size = self.count_new_thread();
        let thread = Builder::new().name("gmp".into()).stack_size(stack_size);
        thread
            .spawn(|| self.thread_main())
            .map(drop)
            .inspect_err(|_| {
                let mut idle = self.lock_idle();
                idle.threads -= 1;
                idle.starting -= 1;
            })
    }

    /// Counts a thread that is about to be made, and returns the size of its stack.
    pub(super) fn count_new_thread(&self) -> usize {
        let mut idle = self.lock_idle();
        idle.threads += 1;
        idle.starting += 1;
        idle.settings.thread_stack_size
    }

    /// The whole life of a thread that runs goroutines.
    pub(super) fn thread_main(&'static self) {
        M::adopt(self, |m| {
            // The thread has inherited the run thread's kernel slice, which may be short.
            m.short_kernel_slice.store(true, Relaxed);
            self.lock_idle().starting -= 1;
            m.work();
        });
        self.thread_ended();
    }

    fn thread_ended(&self) {
        let mut idle = self.lock_idle();
        idle.threads -= 1;
        idle.replenish();
        if idle.closed {
            self.run_thread().wake();
        }
        self.release_if_unused(idle);
    }

    /// Frees the scheduler for another runtime once `run` and every thread are done with it.
    pub(super) fn release_if_unused(&self, idle: super::idle::IdleGuard<'_>) {
        if idle.shutdown_done && idle.threads == 0 {
            drop(idle);
            self.record.claimed.store(0, Release);
        }
    }

    pub(super) fn add_member(&self, m: &'static SharedM) {
        self.lock_idle().members.push(m);
    }

    pub(super) fn remove_member(&self, m: &SharedM) {
        let mut idle = self.lock_idle();
        idle.members.retain(|member| !std::ptr::eq(*member, m));
        self.live.fetch_add(m.live.swap(0, Relaxed), Relaxed);
    }
}
