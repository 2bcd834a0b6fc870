//! Loom models of the scheduler, on its real types. A lost wake-up shows as a deadlock.

mod backlog;
mod handoff;
mod ring;
mod taking;
mod waking;

use super::held::Held;
use super::{M, P, Scheduler, idle::Idle};
use crate::atomic::Ordering::Relaxed;
use crate::atomic::Published;
use crate::builder::Settings;
use crate::goroutine::{self, G, Identity};
use std::any::Any;
use std::cell::RefCell;

/// Owns what one execution takes for static. Every thread is joined before it is dropped.
#[derive(Default)]
struct World(RefCell<Vec<Box<dyn Any>>>);

/// Explores the interleavings of `model` that have at most `preemptions` forced switches.
fn explore(preemptions: usize, model: fn(&World)) {
    crate::sync::loom::explore(preemptions, move || model(&World::default()));
}

impl World {
    fn keep<T: Any>(&self, value: T) -> &'static T {
        let mut kept = self.0.borrow_mut();
        kept.push(Box::new(value));
        let value = kept.last().and_then(|value| value.downcast_ref::<T>());
        // SAFETY: the box lasts as long as the execution.
        unsafe { &*std::ptr::from_ref(value.unwrap()) }
    }

    fn p(&self, id: usize) -> &'static P {
        // SAFETY: the record is made of atomic integers.
        let record: &gmp_abi::PRecord = self.keep(unsafe { std::mem::zeroed() });
        let _ = (record.head.view(), record.tail.view());
        record.runnext.view();
        self.keep(P::new(id, record))
    }

    /// A runtime whose Ps are idle, and that has no threads.
    fn scheduler(&self, ps: usize) -> &'static Scheduler {
        // SAFETY: the record is made of atomic integers.
        let record = self.keep(unsafe { std::mem::zeroed() });
        let scheduler = self.keep(Scheduler::new(0, record, ps).unwrap());
        let mut settings = Settings::default();
        settings.max_threads = 4;
        *scheduler.idle.lock() = Idle::new(&settings);
        for (id, place) in scheduler.ps.iter().enumerate() {
            place.store(std::ptr::from_ref(self.p(id)).cast_mut(), Relaxed);
        }
        scheduler.maxprocs.store(ps as u32, Relaxed);
        scheduler.spinning();
        scheduler.start_the_world();
        scheduler
    }

    fn m(&self, scheduler: &'static Scheduler) -> &'static M {
        let m = self.keep(M::new(scheduler));
        m.record.park.view();
        m
    }

    /// An M that has taken an idle P.
    fn held(&self, scheduler: &'static Scheduler) -> Held {
        let (m, mut idle) = (self.m(scheduler), scheduler.lock_idle());
        let p = idle.pop_p(|_| true).unwrap();
        idle.bind(m, p, false);
        Held { m, p }
    }
}

/// A goroutine that has not started.
fn goroutine() -> &'static G {
    let g = goroutine::create(None, Identity::of::<()>(), async {});
    g.state();
    g
}

/// Looks for work, sleeping as an M does, until it has found a goroutine. It keeps the P.
fn find_one(m: &'static M) -> u64 {
    let mut held = m.enter();
    loop {
        if let Some((g, _)) = held.and_then(Held::find_runnable) {
            return g.id();
        }
        held = m.await_p();
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
