//! sysmon: the thread that notices a P whose goroutine does not give it back.
//!
//! It marks each running M as seen; the M clears the mark at its next switch. A mark that is still
//! there later means that one goroutine has run all that time. If work or a timer waits, sysmon
//! first sets an idle P to it, and if there is none, takes the P.
//!
//! It never allocates, makes a thread or runs a waker: the goroutine that it rescues the others
//! from may hold any lock that those need. While every P is idle it sleeps.

use super::m::age;
use super::{M, P, Scheduler};
use crate::atomic::Ordering::Relaxed;
use crate::atomic::lock;
use crate::builder::Settings;
use crate::clock::{self, MICROSECOND, MILLISECOND, NEVER};
use crate::publish::{Foreign, Tally};
use gmp_abi::{MAX_PS, MState};
use rustix::fs::{Mode, OFlags};
use std::io::Write;

/// The time between looks.
const TICK: u64 = MILLISECOND;

/// The time to the next look when a timer is overdue, and the least that a goroutine gets.
const GLANCE: u64 = 150 * MICROSECOND;

/// After this long, a goroutine yields at its next wait.
const SLICE: u64 = MILLISECOND;

/// After this long, a goroutine that computes loses its P to other runnable goroutines.
const LONG_RUN: u64 = 5 * MILLISECOND;

/// How many detached threads one look asks the kernel about.
const RECHECKS: usize = 4;

struct Sysmon {
    scheduler: &'static Scheduler,
    settings: Settings,
    now: u64,
    next_look: u64,
    /// Where in the list of Ms the rechecks go on.
    cursor: usize,
    /// The head of each P's ring at the last look.
    heads: [u32; MAX_PS],
}

impl Scheduler {
    pub(super) fn run_sysmon(&'static self) {
        shorten_kernel_slice();
        let mut sysmon = Sysmon {
            scheduler: self,
            settings: self.settings(),
            now: 0,
            next_look: 0,
            cursor: 0,
            heads: [0; _],
        };
        loop {
            sysmon.look();
            let mut idle = self.lock_idle();
            if idle.closed {
                return;
            }
            let stirred = std::mem::take(&mut idle.stirred);
            idle.sysmon_asleep = !stirred && idle.ps.len() == self.maxprocs();
            let deadline = if idle.sysmon_asleep {
                NEVER
            } else {
                sysmon.next_look
            };
            drop(idle);
            self.sysmon().sleep_until(deadline);
        }
    }
}

impl Sysmon {
    fn look(&mut self) {
        let scheduler = self.scheduler;
        let _world = lock(&scheduler.world);
        self.now = clock::now();
        self.next_look = self.now + TICK;
        let poller = &scheduler.poller;
        let network = poller.is_neglected(self.now, TICK / 2) && poller.has_events();
        let switching = |m: &M| m.age.load(Relaxed) == age::FRESH;
        let any_switching = scheduler.ps().filter_map(P::holder).any(switching);
        let mut shared = network || scheduler.has_global_work();
        let mut help_wanted = shared;
        for p in scheduler.ps() {
            let timer = p.timers.next();
            let overdue = timer <= self.now;
            let Some(m) = p.holder() else {
                help_wanted |= timer.saturating_add(GLANCE) <= self.now;
                continue;
            };
            if !p.is_brisk() {
                self.next_look = self
                    .next_look
                    .min(timer.max(self.now).saturating_add(GLANCE));
            }
            let head = p.queue.head();
            let draining = std::mem::replace(&mut self.heads[p.id], head) != head;
            let Some(run) = self.time_run(m, p) else {
                continue;
            };
            let queued = !p.queue.is_empty();
            if scheduler.busy_ps() < scheduler.maxprocs() {
                help_wanted |= overdue || queued;
            } else if overdue || queued || shared {
                // While another P switches, it serves the global queue and a ring that moves.
                let starving = !any_switching || (queued && !draining);
                let urgent = overdue || (network && !any_switching && run >= SLICE / 2);
                if self.preempt(m, p, urgent || (starving && run >= LONG_RUN)) {
                    shared = false;
                    help_wanted = true;
                }
            }
        }
        if help_wanted && scheduler.wants_spinner() {
            scheduler.wake_p();
        }
    }

    /// How long the goroutine on `m` is known to have run, if that is more than a glance.
    fn time_run(&self, m: &M, p: &P) -> Option<u64> {
        let advance = |from, to| m.age.compare_exchange(from, to, Relaxed, Relaxed).is_ok();
        if advance(age::FRESH, age::SEEN) {
            m.seen_at.store(self.now, Relaxed);
            return None;
        }
        let run = self.now.saturating_sub(m.seen_at.load(Relaxed));
        if run < GLANCE || m.goroutine().is_none() {
            return None;
        }
        p.set_brisk(false);
        if run >= SLICE {
            advance(age::SEEN, age::SPENT);
        }
        Some(run)
    }

    /// Takes `p` if its thread is blocked, or if it is `overstaying` and the cap allows.
    fn preempt(&mut self, m: &'static M, p: &'static P, overstaying: bool) -> bool {
        let scheduler = self.scheduler;
        if !self.settings.preempt || !scheduler.lock_idle().has_thread_to_spare() {
            return false;
        }
        let burning = wants_cpu(m.tid());
        if burning && !(overstaying && self.is_under_cap()) {
            return false;
        }
        let taken = scheduler.take_p(m, p, burning);
        if taken && burning {
            Foreign.add(|counters| &counters.preemptions, 1);
        }
        taken
    }

    /// Whether one more thread may compute without a P. A detached thread that was blocked may
    /// have begun to compute, and the reverse, so a few are looked at again each time.
    fn is_under_cap(&mut self) -> bool {
        let scheduler = self.scheduler;
        for _ in 0..RECHECKS {
            let Some(m) = self.next_detached() else { break };
            let burning = wants_cpu(m.tid());
            let idle = scheduler.lock_idle();
            let member = idle.members.iter().any(|member| std::ptr::eq(*member, m));
            if member && m.state() == MState::Detached {
                m.set_burning(scheduler, burning);
            }
        }
        (scheduler.burning.load(Relaxed) as usize)
            < self.settings.detached_cap(scheduler.maxprocs())
    }

    fn next_detached(&mut self) -> Option<&'static M> {
        let idle = self.scheduler.lock_idle();
        let count = idle.members.len();
        let mut places = (1..=count).map(|step| (self.cursor + step) % count);
        self.cursor = places.find(|&at| idle.members[at].state() == MState::Detached)?;
        Some(idle.members[self.cursor])
    }
}

/// From Linux 6.12, a thread that wakes goes before those with longer slices, such as the loop that
/// sysmon has come for. Its share of the CPU stays the same. Older kernels ignore this.
fn shorten_kernel_slice() {
    // SAFETY: the struct is made of integers.
    let mut attributes: libc::sched_attr = unsafe { std::mem::zeroed() };
    let size = size_of_val(&attributes);
    // SAFETY: the kernel writes at most `size` bytes.
    let read = unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) };
    if read == 0 && attributes.sched_policy == libc::SCHED_OTHER as u32 {
        attributes.sched_runtime = 100 * MICROSECOND;
        // SAFETY: the kernel only reads the struct.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
    }
}

/// Whether the kernel has the thread running or waiting for a CPU. If it will not say, we assume so.
fn wants_cpu(tid: u32) -> bool {
    let state = || {
        let mut path = [0; 48];
        write!(&mut path[..], "/proc/self/task/{tid}/stat").ok()?;
        let path = std::ffi::CStr::from_bytes_until_nul(&path).ok()?;
        let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        // The state follows the thread's name, which is in brackets and at most 15 bytes long.
        let mut line = [0; 40];
        rustix::io::read(file, &mut line).ok()?;
        line.get(line.iter().rposition(|&byte| byte == b')')? + 2)
            .copied()
    };
    state().is_none_or(|state| state == b'R')
}
