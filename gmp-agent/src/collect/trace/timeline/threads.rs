//! The threads' two tracks each, and their waits in the kernel.

use super::track::{Category, End, Place, Slice, Track};
use super::{Counts, Timeline};
use crate::collect::trace::writer::Writer;
use foldhash::HashMap;
use gmp_ebpf::futex::FutexKind;
use gmp_ebpf::trace::{Event, Kind};

/// By the id in the process's own PID namespace.
#[derive(Default)]
pub struct Threads<'a>(HashMap<u32, Thread<'a>>);

pub struct Thread<'a> {
    tid: u32,
    /// Its tracks get their names once it is known whether it is an M.
    is_named: bool,
    /// The goroutines that it runs.
    pub runs: Track<'a>,
    /// The P on which it last ran one.
    pub p: Option<u32>,
    /// A probe has told what it runs.
    pub is_probed: bool,
    /// The last sample in which it was an M.
    pub sampled_at: u64,
    waits: Track<'a>,
    /// An event has told whether it waits.
    is_followed: bool,
}

impl<'a> Threads<'a> {
    pub fn get(&mut self, out: &mut Writer, tid: u32) -> &mut Thread<'a> {
        self.0.entry(tid).or_insert_with(|| Thread {
            tid,
            is_named: false,
            runs: Track::new(out.track(None, Place::Thread(tid).rank())),
            p: None,
            is_probed: false,
            sampled_at: 0,
            waits: Track::new(out.track(None, Place::WaitsOf(tid).rank())),
            is_followed: false,
        })
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Thread<'a>> {
        self.0.values_mut()
    }

    pub fn cut(&mut self, out: &mut Writer, counts: &mut Counts, time: u64) {
        for thread in self.all() {
            thread.runs.end(out, time, End::Cut);
            thread.end_wait(out, counts, time, End::Cut);
            (thread.p, thread.is_probed, thread.is_followed) = (None, false, false);
        }
    }

    pub fn name_the_rest(&mut self, out: &mut Writer) {
        for thread in self.all().filter(|thread| !thread.is_named) {
            thread.name(out, &format!("thread {}", thread.tid));
        }
    }
}

impl Thread<'_> {
    pub fn is_m(&mut self, out: &mut Writer, id: u64) {
        if !self.is_named {
            self.name(out, &format!("M{id} (thread {})", self.tid));
        }
    }

    fn name(&mut self, out: &mut Writer, name: &str) {
        self.is_named = true;
        out.name_track(self.runs.id, name.into(), Place::Thread(self.tid).rank());
        out.name_track(
            self.waits.id,
            format!("{name} waits"),
            Place::WaitsOf(self.tid).rank(),
        );
    }

    fn end_wait(&mut self, out: &mut Writer, counts: &mut Counts, time: u64, end: End) {
        match self.waits.open.map(|wait| wait.category) {
            Some(Category::Futex) => counts.futex_waits += 1,
            Some(Category::CpuWait) => counts.cpu_waits += 1,
            _ => {}
        }
        self.waits.end(out, time, end);
    }
}

impl Timeline<'_> {
    pub(super) fn thread_event(&mut self, kind: Kind, event: &Event) {
        let out = &mut self.out;
        let thread = self.threads.get(out, event.tid);
        let was_followed = std::mem::replace(&mut thread.is_followed, true);
        let open = thread.waits.open.map(|wait| wait.category);
        let is_asleep = matches!(open, Some(Category::Futex | Category::Sleep));
        let next = match kind {
            // The survey's word is older than any event.
            _ if event.found != 0 && was_followed => return,
            // A thread can be woken on its way to sleep, and then keeps its CPU or its place.
            Kind::Woken if was_followed && !is_asleep => return,
            Kind::Woken | Kind::Preempted => {
                Some((Category::CpuWait, out.name("waiting for a CPU")))
            }
            Kind::FutexWait => Some((Category::Futex, out.name(futex_name(event.code)))),
            Kind::Sleep => Some((Category::Sleep, out.name(sleep_name(event.arguments[0])))),
            Kind::Resumed | Kind::Probe => None,
        };
        if matches!(kind, Kind::FutexWait | Kind::Sleep | Kind::Preempted) {
            // It leaves a CPU, so what looked like the start of a wait was not.
            thread.waits.open = None;
        }
        thread.end_wait(out, &mut self.counts, event.time, End::Seen);
        thread.waits.open = next.map(|(category, name)| Slice {
            began_earlier: event.found != 0,
            reason: (kind == Kind::Preempted).then_some(kind.name()),
            ..Slice::new(category, name)
        });
    }
}

fn futex_name(code: u8) -> &'static str {
    match FutexKind::from_code(code.into()) {
        Some(FutexKind::Idle) => "futex: idle",
        Some(FutexKind::Locked) => "futex: locked",
        Some(FutexKind::Housekeeping) => "futex: housekeeping",
        Some(FutexKind::Other) | None => "futex: other",
    }
}

fn sleep_name(system_call: u64) -> &'static str {
    syscalls::Sysno::new(system_call as usize).map_or("sleep", |call| call.name())
}
