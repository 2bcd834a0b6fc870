//! sysmon: the thread that notices a P whose goroutine does not give it back.
//!
//! At each look it sets the `age` of every running M to `SEEN`, and the M resets that at its next
//! switch. An M that is still `SEEN` at a later look has run one goroutine all that time. If work
//! or a timer waits, sysmon wakes an idle P for it. If no P is idle, it takes the M's.
//!
//! sysmon never allocates, makes a thread or calls a waker: the goroutine that keeps the P may hold
//! any lock that those need. While every P is idle, and the backlog is open, sysmon sleeps.

use super::growth::Growth;
use super::shared_m::age;
use super::{P, Scheduler, SharedM, kernel};
use crate::atomic::Ordering::Relaxed;
use crate::builder::Settings;
use crate::clock::{self, MICROSECOND, MILLISECOND, NEVER};
use crate::publish::{Foreign, HasCounters};
use gmp_abi::{MAX_PS, MState};

/// The time between looks.
const TICK: u64 = MILLISECOND;

/// How long a goroutine runs at least before its P is taken. It is also the time to the next look
/// when a timer is overdue.
const MIN_RUN: u64 = 150 * MICROSECOND;

/// After this long, a goroutine yields at its next wait.
const SLICE: u64 = MILLISECOND;

/// After this long, a goroutine that computes loses its P to other runnable goroutines.
const LONG_RUN: u64 = 5 * MILLISECOND;

/// For this long after it has found a thread blocked, sysmon expects the next to block too.
const FAST_PERIOD: u64 = 2 * MILLISECOND;

/// During that period: the time between looks, and how long a goroutine runs before sysmon asks the
/// kernel whether it is blocked.
const FAST_TICK: u64 = 20 * MICROSECOND;

/// How many detached threads one look asks the kernel about.
const RECHECKS: usize = 2;

pub(super) struct Sysmon {
    scheduler: &'static Scheduler,
    settings: Settings,
    growth: Growth,
    now: u64,
    next_look: u64,
    fast_until: u64,
    /// Whether the run thread has been given a short kernel slice.
    run_thread_has_short_slice: bool,
    /// Where in the list of Ms the rechecks go on.
    cursor: usize,
    /// The head of each P's ring at the last look.
    heads: [u32; MAX_PS],
}

impl Scheduler {
    pub(super) fn run_sysmon(&'static self) {
        kernel::set_short_kernel_slice(0, true);
        let mut sysmon = Sysmon::new(self);
        loop {
            sysmon.look();
            let mut idle = self.lock_idle();
            if idle.closed {
                drop(idle);
                return sysmon.set_run_thread_slice(false);
            }
            let p_acquired = std::mem::take(&mut idle.p_acquired);
            idle.sysmon_asleep = !p_acquired
                && idle.ps.len() == self.maxprocs()
                && self.backlog.len.load(Relaxed) == 0
                && !self.backlog.closed.load(Relaxed);
            let deadline = if idle.sysmon_asleep {
                NEVER
            } else {
                sysmon.next_look
            };
            drop(idle);
            self.sysmon().sleep_until(deadline);
        }
    }

    /// Whether `m`'s thread is running or waits for a CPU. Only sysmon's thread may call this.
    fn wants_cpu(&self, m: &SharedM) -> bool {
        // SAFETY: sysmon's thread has no use for any descriptors but the poller's.
        unsafe { kernel::wants_cpu(m.tid(), self.poller.descriptors()) }
    }
}

impl Sysmon {
    pub(super) fn new(scheduler: &'static Scheduler) -> Self {
        let settings = scheduler.settings();
        Self {
            scheduler,
            settings,
            growth: Growth::new(scheduler, settings.max_detached),
            fast_until: 0,
            run_thread_has_short_slice: false,
            now: 0,
            next_look: 0,
            cursor: 0,
            heads: [0; _],
        }
    }

    /// Looks once at every P, and sets the time of the next look.
    pub(super) fn look(&mut self) {
        let scheduler = self.scheduler;
        let _world = scheduler.world.lock();
        if scheduler.stopping.load(Relaxed) {
            // The runtime has shut down, and has no Ps.
            return;
        }
        self.now = clock::now();
        self.next_look = self.now + TICK;
        let poller = &scheduler.poller;
        let network = poller.is_neglected(self.now, TICK / 2) && poller.has_events();
        let switching = |m: &SharedM| m.age.load(Relaxed) == age::FRESH;
        let any_switching = scheduler.ps().filter_map(P::holder).any(switching);
        self.set_run_thread_slice(scheduler.computing.load(Relaxed) != 0);
        self.growth
            .serve_closed(self.now, |m| scheduler.wants_cpu(m));
        let mut shared = network || scheduler.has_global_work();
        let mut help_wanted = shared || scheduler.has_open_backlog();
        for p in scheduler.ps() {
            let timer = p.timers.next();
            let overdue = timer <= self.now;
            let Some(m) = p.holder() else {
                help_wanted |= timer.saturating_add(MIN_RUN) <= self.now;
                continue;
            };
            if !p.has_short_runs() {
                self.next_look = self
                    .next_look
                    .min(timer.max(self.now).saturating_add(MIN_RUN));
            }
            let head = p.queue.head();
            let draining = std::mem::replace(&mut self.heads[p.id], head) != head;
            let Some(run) = self.measure_run(m, p) else {
                continue;
            };
            let queued = !p.queue.is_empty();
            // Only this P's holder can call the wakers that are queued on it.
            let wakers = p.wakers.any();
            let pressing = overdue || queued || shared || wakers;
            if scheduler.busy_ps() < scheduler.maxprocs() && !wakers {
                help_wanted |= overdue || queued;
            } else if pressing || scheduler.has_open_backlog() {
                // A P that still switches goroutines serves the global queue, and steals from this
                // ring.
                let starving = !any_switching || (queued && !draining);
                let urgent = overdue || wakers || (network && !any_switching && run >= SLICE / 2);
                let overstaying = (urgent && run >= MIN_RUN) || (starving && run >= LONG_RUN);
                if self.preempt(m, p, overstaying.then_some(run), !pressing) {
                    shared = false;
                    help_wanted = true;
                }
            }
        }
        if self.now < self.fast_until {
            self.next_look = self.now + FAST_TICK;
        }
        if help_wanted && scheduler.wants_spinner() {
            scheduler.wake_p();
        }
    }

    /// How long the user code on `m` is known to have run. None if it is too early to act.
    fn measure_run(&self, m: &SharedM, p: &P) -> Option<u64> {
        let advance = |from, to| m.age.compare_exchange(from, to, Relaxed, Relaxed).is_ok();
        if advance(age::FRESH, age::SEEN) {
            m.seen_at.store(self.now, Relaxed);
            return None;
        }
        let run = self.now.saturating_sub(m.seen_at.load(Relaxed));
        let least = if self.now < self.fast_until {
            FAST_TICK
        } else {
            MIN_RUN
        };
        if run < least || (m.goroutine().is_none() && m.lease.seems_inside()) {
            return None;
        }
        p.set_short_runs(false);
        if run >= SLICE {
            advance(age::SEEN, age::SPENT);
        }
        Some(run)
    }

    /// Takes `p` if its thread is blocked. If the thread computes, takes `p` only given a `run`
    /// that is too long, and if `growth` allows one more such thread.
    fn preempt(
        &mut self,
        m: &'static SharedM,
        p: &'static P,
        run: Option<u64>,
        for_backlog: bool,
    ) -> bool {
        let scheduler = self.scheduler;
        if !self.settings.preempt || !scheduler.lock_idle().can_get_thread() {
            return false;
        }
        if !scheduler.wants_cpu(m) {
            let taken = scheduler.take_p(m, p, false, true);
            if taken && (scheduler.has_unclaimed_work() || !p.queue.is_empty()) {
                self.fast_until = self.now + FAST_PERIOD;
            }
            return taken;
        }
        let Some(run) = run else { return false };
        self.recheck_detached();
        if !self.growth.allows(run, for_backlog) {
            return false;
        }
        let piling = self.growth.record_take(self.now, for_backlog);
        let taken = scheduler.take_p(m, p, true, piling);
        if taken {
            m.set_short_kernel_slice(false);
            Foreign.add(|counters| &counters.preemptions, 1);
        }
        taken
    }

    /// While detached threads compute, the run thread must not queue behind them in the kernel,
    /// since it makes the threads that take their Ps over.
    fn set_run_thread_slice(&mut self, short: bool) {
        if std::mem::replace(&mut self.run_thread_has_short_slice, short) != short {
            let tid = self.scheduler.lock_idle().run_thread_tid;
            kernel::set_short_kernel_slice(tid, short);
        }
    }

    /// A detached thread that was blocked may have begun to compute, and the reverse, so a few are
    /// looked at again each time.
    fn recheck_detached(&mut self) {
        let scheduler = self.scheduler;
        for _ in 0..RECHECKS {
            let Some(m) = self.next_detached() else { break };
            let computing = scheduler.wants_cpu(m);
            let idle = scheduler.lock_idle();
            let member = idle.members.iter().any(|member| std::ptr::eq(*member, m));
            if member && m.state() == MState::Detached {
                m.set_computing(scheduler, computing);
            }
        }
    }

    fn next_detached(&mut self) -> Option<&'static SharedM> {
        let idle = self.scheduler.lock_idle();
        let count = idle.members.len();
        let mut places = (1..=count).map(|step| (self.cursor + step) % count);
        self.cursor = places.find(|&at| idle.members[at].state() == MState::Detached)?;
        Some(idle.members[self.cursor])
    }
}
