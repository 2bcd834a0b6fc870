//! Loom models of the scheduler, on its production code. A lost wake-up shows as a deadlock.
//!
//! Only the kernel is replaced: futexes (`note`), `membarrier`, the clock and the zeroing of pages.

mod backlog;
mod handoff;
mod join;
mod reuse;
mod ring;
mod short_runs;
mod shutdown;
mod taking;
mod waking;

use super::execute::Outcome;
use super::held::Held;
use super::{M, P, SCHEDULERS, Scheduler, idle::Idle};
use crate::atomic::Ordering::Relaxed;
use crate::atomic::Published;
use crate::builder::Settings;
use crate::clock;
use crate::goroutine::{self, G, Identity, JoinHandle};
use crate::publish::address;
use gmp_abi::GStatus::{Dead, Runnable};
use gmp_abi::Source;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Owns what one execution takes for static. Every thread is joined before it is dropped.
#[derive(Default)]
struct World(RefCell<Vec<Box<dyn Any>>>);

/// Explores the interleavings of `model` that have at most `preemptions` forced switches.
fn explore(preemptions: usize, model: impl Fn(&World) + Send + Sync + 'static) {
    crate::sync::loom::explore(preemptions, move || {
        clock::MODEL_TIME.set(clock::SECOND);
        model(&World::default());
    });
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
        SCHEDULERS[0].get_or_init(|| scheduler);
        scheduler.record.claimed.store(1, Relaxed);
        scheduler.global.lock().open();
        // This thread must be the first to use the stand-ins.
        let _ = (
            scheduler.spinning(),
            scheduler.run_thread().0.view(),
            scheduler.sysmon().0.view(),
        );
        // For one thread of the runtime and for shutdown, which would otherwise leak new Ms.
        (0..2).for_each(|_| self.m(scheduler).free());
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
    goroutine::create(None, Identity::of::<()>(), async {})
}

fn runnable(held: Held) -> &'static G {
    let g = goroutine();
    g.casgstatus(Dead, Runnable, &held, |state| state.born(0));
    g
}

/// Leaves the M in the midst of a goroutine's run.
fn running(held: Held) -> &'static M {
    let g = runnable(held);
    held.m.record.g.store(address(g), Relaxed);
    held.begin(g, Source::Local);
    held.m.lease.leave();
    held.m
}

/// A goroutine that has not started, and its handle.
fn create<F: Future + 'static>(future: F) -> (&'static G, JoinHandle<F::Output>) {
    let g = goroutine::create(None, Identity::of::<F>(), future);
    // SAFETY: this is the goroutine's one handle, and loom's threads are all one real thread.
    (g, unsafe { JoinHandle::new(g) })
}

/// Starts a goroutine from `m`'s thread.
fn go<F: Future + 'static>(m: &'static M, future: F) -> (&'static G, JoinHandle<F::Output>) {
    let (g, handle) = create(future);
    m.start(g);
    (g, handle)
}

/// Looks for work, sleeping as an M does, until it has found a goroutine. It keeps the P.
fn find(m: &'static M) -> (Held, super::find::Found) {
    let mut held = m.enter();
    loop {
        if let Some(found) = held.and_then(|held| Some((held, held.find_runnable()?))) {
            return found;
        }
        held = m.await_p();
    }
}

/// Finds a goroutine, and gives its id.
fn find_one(m: &'static M) -> u64 {
    let (_, (g, _)) = find(m);
    g.id()
}

/// Finds a goroutine, and polls it once.
fn run_one(m: &'static M) -> Outcome {
    let (held, (g, source)) = find(m);
    held.execute(g, source).1
}

/// Counts how often its guards are dropped. It orders no threads.
#[derive(Default)]
struct Drops(Rc<Cell<usize>>);

struct Guard(Rc<Cell<usize>>);

impl Drops {
    fn guard(&self) -> Guard {
        Guard(Rc::clone(&self.0))
    }

    fn count(&self) -> usize {
        self.0.get()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.update(|count| count + 1);
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
