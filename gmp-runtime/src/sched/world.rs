//! Stopping the world, to change the number of Ps or to shut down.

use super::shared_m::age;
use super::{M, P, Scheduler};
use crate::atomic::Ordering::{Relaxed, Release};
use crate::atomic::yield_now;
use crate::builder::StartError;
use crate::clock;
use crate::goroutine::waker;
use gmp_abi::{MState, PStatus};
use std::task::Waker;
use std::time::Duration;

impl Scheduler {
    /// Stops every P. No goroutine need yield for that. The caller holds `world`.
    pub(super) fn stop_the_world(&self) {
        let mut idle = self.lock_idle();
        self.stopping.store(true, Relaxed);
        while let Some(p) = idle.orphans.pop().or_else(|| idle.pop_p(|_| true)) {
            idle.release(p);
        }
        drop(idle);
        // Goroutines that are about to wait get a moment to do so, and give up their Ps.
        let mut first_round = true;
        while self.lock_idle().stopped < self.maxprocs() {
            for (p, m) in self.ps().filter_map(|p| Some((p, p.holder()?))) {
                m.age.store(age::SPENT, Relaxed);
                if !first_round {
                    self.take_p(m, p, true, false);
                }
            }
            first_round = false;
            match cfg!(loom) {
                true => yield_now(),
                false => std::thread::sleep(Duration::from_micros(1)),
            }
        }
    }

    /// Gives back the stopped Ps from the `kept`th on. Their goroutines go to the global queue.
    /// Returns the wakers of their timers, which are set again elsewhere when polled.
    pub(super) fn retire_ps(&self, kept: usize) -> Vec<Waker> {
        let retired: Vec<_> = self.ps().skip(kept).collect();
        self.maxprocs.fetch_sub(retired.len() as u32, Release);
        let mut wakers = Vec::new();
        for p in retired {
            // SAFETY: the caller has stopped the P.
            let queue = unsafe { p.queue.owner() };
            while let Some(g) = queue.pop_next().or_else(|| queue.pop()) {
                self.push_global(&[g]);
            }
            wakers.extend(std::iter::from_fn(|| p.wakers.pop()));
            p.timers.close(&mut wakers);
            p.set_status(PStatus::Unused);
        }
        wakers
    }

    /// Changes the number of Ps, and returns what it was. The caller holds no P.
    pub(crate) fn set_maxprocs(&self, count: usize) -> Result<usize, StartError> {
        self.change_ps(count, false)
    }

    /// Like [`Self::set_maxprocs`]. With `or_fewer`, it leaves Ps for other runtimes.
    pub(super) fn change_ps(&self, count: usize, or_fewer: bool) -> Result<usize, StartError> {
        let world = self.world.lock();
        let old = self.maxprocs();
        if count == 0 {
            return Err(StartError::NoPs);
        }
        if count == old || self.lock_idle().closed {
            return Ok(old);
        }
        let added = P::claim(count.saturating_sub(old), or_fewer, self.index);
        let added = added.ok_or(StartError::TooManyPs(count))?;
        let count = count.min(old + added.len());
        let start = clock::now();
        // As in Go, the one M that runs in a stopped world is the one that stopped it.
        let caller = M::current().map(|m| (m, m.state()));
        caller.inspect(|(m, _)| m.set_state(MState::Running));
        self.stop_the_world();
        let wakers = self.retire_ps(count);
        for (place, p) in self.ps[old..].iter().zip(added) {
            p.timers.open(self.index);
            place.store(std::ptr::from_ref(p).cast_mut(), Release);
        }
        self.maxprocs.store(count as u32, Release);
        caller.inspect(|(m, state)| m.set_state(*state));
        self.start_the_world();
        if old != 0 {
            let stopped = clock::now() - start;
            self.record.stop_the_world_ns.fetch_add(stopped, Relaxed);
        }
        drop(world);
        wakers.into_iter().for_each(waker::wake_contained);
        Ok(old)
    }

    pub(super) fn start_the_world(&self) {
        let mut idle = self.lock_idle();
        self.stopping.store(false, Relaxed);
        idle.stopped = 0;
        self.ps()
            .for_each(|p| p.queue.set_only_p(self.maxprocs() == 1));
        // In reverse, so that the first P is the first to be used.
        (0..self.maxprocs())
            .rev()
            .for_each(|n| idle.release(self.p(n)));
        idle.recheck_work();
    }
}
