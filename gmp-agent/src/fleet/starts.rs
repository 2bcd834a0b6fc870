//! How often each service has started. The counts outlive the processes, and are bounded in number.

use super::{Shared, Watch};
use crate::ids::Pid;
use crate::layout::Runtime;
use crate::process::{Names, Process};
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The most programs that are remembered while none of their processes is watched.
const MAX_UNWATCHED: usize = 256;

/// Such a program is forgotten this long after its last start.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// A program is restarting for this long after a start that is not its first.
const RESTARTING_FOR: Duration = Duration::from_secs(30);

/// One executable of one service. A service's helpers start often, and that is no restart of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    /// The value of its `service` label.
    pub service: String,
    /// The name of its runtime.
    pub runtime: &'static str,
    /// The base name of its executable.
    pub exe: String,
}

/// A process that has a scheduler, by the names that it had at its start.
pub(super) struct Started {
    runtime: Runtime,
    unit: Option<String>,
    exe: String,
}

/// What a process that has just started turns out to be.
pub(super) enum Identity {
    Scheduler(Started),
    Foreign,
}

impl Identity {
    /// `None` if `pid` has ended, cannot be read, or no longer runs an executable of this size.
    pub(super) fn of(pid: Pid, size: u64) -> Option<Self> {
        let process = Process::open(pid).ok()?;
        let file = process.executable().ok()?;
        file.metadata().ok().filter(|file| file.len() == size)?;
        // The names end with the process, and the open file does not.
        let Names { unit, exe } = process.names();
        let exe = exe.filter(|_| process.is_unchanged());
        Some(match crate::resolve::runtime(&file).ok()? {
            Some(_) if super::scope::is_an_agent(exe.as_deref()) => Self::Foreign,
            Some(runtime) => Self::Scheduler(Started {
                runtime,
                unit,
                exe: exe?,
            }),
            None => Self::Foreign,
        })
    }
}

struct Count {
    starts: u64,
    last: Instant,
    unit: Option<String>,
}

impl Count {
    /// A command that is run once makes no series.
    fn is_repeated(&self) -> bool {
        self.starts > 1
    }
}

/// The starts of each program.
#[derive(Default)]
pub(super) struct Starts(Mutex<BTreeMap<Program, Count>>);

impl Starts {
    fn add(&self, program: Program, more: Count, watched: impl FnOnce() -> BTreeSet<Program>) {
        let mut counts = self.0.lock();
        let starts = more.starts + counts.get(&program).map_or(0, |count| count.starts);
        counts.insert(program, Count { starts, ..more });
        if counts.len() > MAX_UNWATCHED {
            forget(&mut counts, &watched(), more.last);
        }
    }

    /// The counts of the `watched` programs and of those that keep starting, the latest first.
    fn list(&self, watched: BTreeSet<Program>, now: Instant) -> Vec<(Program, u64)> {
        let mut counts = self.0.lock();
        forget(&mut counts, &watched, now);
        let repeated = counts.iter().filter(|(_, count)| count.is_repeated());
        let mut shown = watched;
        shown.extend(repeated.map(|(program, _)| program.clone()));
        let mut shown = Vec::from_iter(shown);
        shown.sort_by_cached_key(|program| Reverse(counts.get(program).map(|count| count.last)));
        let with_count = |program| {
            let starts = counts.get(&program).map_or(0, |count| count.starts);
            (program, starts)
        };
        shown.into_iter().map(with_count).collect()
    }

    pub(super) fn is_any_restarting(&self) -> bool {
        let is_restarting = |c: &Count| c.is_repeated() && c.last.elapsed() < RESTARTING_FOR;
        self.0.lock().values().any(is_restarting)
    }
}

/// Past the limit, those that started only once go first, so that they cannot push a crash loop out.
fn forget(counts: &mut BTreeMap<Program, Count>, watched: &BTreeSet<Program>, now: Instant) {
    counts.retain(|program, count| watched.contains(program) || now - count.last < REMEMBERED_FOR);
    let mut unwatched = Vec::from_iter(counts.iter().filter(|(p, _)| !watched.contains(p)));
    // The newest stays, or no program could ever reach its second start.
    unwatched.sort_by_key(|(_, c)| Reverse((c.last == now, c.is_repeated(), c.last)));
    let excess = unwatched.iter().skip(MAX_UNWATCHED);
    for program in Vec::from_iter(excess.map(|&(program, _)| program.clone())) {
        counts.remove(&program);
    }
}

fn programs(watches: &[Arc<Watch>]) -> BTreeSet<Program> {
    let program = |watch: &Arc<Watch>| Program {
        service: watch.service.clone(),
        runtime: watch.subject.layout().runtime.name(),
        exe: watch.subject.exe.clone(),
    };
    watches.iter().map(program).collect()
}

impl Shared {
    /// Counts so many starts, unless the settings leave the process out.
    pub(super) fn count_starts(&self, Started { runtime, unit, exe }: &Started, starts: u64) {
        if let Some(service) = self.service(unit.as_deref(), exe) {
            let (runtime, exe, unit) = (runtime.name(), exe.clone(), unit.clone());
            let program = Program {
                service,
                runtime,
                exe,
            };
            let last = Instant::now();
            (self.starts).add(program, Count { starts, last, unit }, || {
                programs(&self.watches())
            });
        }
    }

    pub(super) fn list_starts(&self) -> Vec<(Program, u64)> {
        self.starts.list(programs(&self.watches()), Instant::now())
    }

    /// Forgets the programs that new settings rename or leave out.
    pub(super) fn reconsider_starts(&self) {
        self.starts.0.lock().retain(|program, count| {
            self.service(count.unit.as_deref(), &program.exe).as_ref() == Some(&program.service)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(name: impl ToString) -> Program {
        Program {
            service: name.to_string(),
            runtime: "go",
            exe: "exe".into(),
        }
    }

    fn watched() -> BTreeSet<Program> {
        [program("watched")].into()
    }

    fn start(all: &Starts, name: impl ToString, starts: u64) {
        let (last, unit) = (Instant::now(), None);
        all.add(program(name), Count { starts, last, unit }, watched);
    }

    #[test]
    fn a_flood_of_names_is_bounded_and_pushes_out_neither_a_crash_loop_nor_a_watched_program() {
        let all = Starts::default();
        start(&all, "watched", 1);
        start(&all, "crashing", 5);
        (0..2 * MAX_UNWATCHED).for_each(|name| start(&all, name, 1));
        let expected = [(program("crashing"), 5), (program("watched"), 1)];
        assert_eq!(all.list(watched(), Instant::now()), expected);

        (0..2 * MAX_UNWATCHED).for_each(|name| start(&all, name, 2));
        (0..2).for_each(|_| start(&all, "late", 1));
        let list = all.list(watched(), Instant::now());
        assert_eq!(list.len(), MAX_UNWATCHED + 1);
        assert_eq!(list[0], (program("late"), 2));
    }

    #[test]
    fn a_program_that_no_longer_starts_is_forgotten_unless_it_is_watched() {
        let all = Starts::default();
        start(&all, "watched", 3);
        start(&all, "gone", 3);
        let later = Instant::now() + REMEMBERED_FOR;
        assert_eq!(all.list(watched(), later), [(program("watched"), 3)]);
    }
}
