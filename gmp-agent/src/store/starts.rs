//! How often each service has started. The counts outlive the processes, and are bounded in number.

use gmp_model::facts::Runtime;
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// The most programs that are remembered while none of their processes is watched.
const MAX_UNWATCHED: usize = 256;

/// Such a program is forgotten this long after its last start.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// A program is restarting for this long after a start that is not its first.
const RESTARTING_FOR: Duration = Duration::from_secs(30);

/// One executable of one service. A service's helpers start often, and that is no restart of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Starter {
    /// The value of its `service` label.
    pub service: String,
    pub runtime: Runtime,
    /// The base name of its executable.
    pub exe: String,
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
pub struct Starts(Mutex<BTreeMap<Starter, Count>>);

impl Starts {
    /// Counts so many more starts, of a process in `unit`.
    pub fn add(
        &self,
        program: Starter,
        unit: Option<String>,
        more: u64,
        watched: impl FnOnce() -> BTreeSet<Starter>,
    ) {
        let (mut counts, last) = (self.0.lock(), Instant::now());
        let starts = more + counts.get(&program).map_or(0, |count| count.starts);
        counts.insert(program, Count { starts, last, unit });
        if counts.len() > MAX_UNWATCHED {
            forget(&mut counts, &watched(), last);
        }
    }

    /// Keeps those for which `keep`, given the unit too, says so.
    pub fn retain(&self, keep: impl Fn(&Starter, Option<String>) -> bool) {
        (self.0.lock()).retain(|program, count| keep(program, count.unit.clone()));
    }

    /// The counts of the `watched` programs and of those that keep starting, the latest first.
    pub fn list(&self, watched: BTreeSet<Starter>, now: Instant) -> Vec<(Starter, u64)> {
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

    pub fn is_any_restarting(&self) -> bool {
        let is_restarting = |c: &Count| c.is_repeated() && c.last.elapsed() < RESTARTING_FOR;
        self.0.lock().values().any(is_restarting)
    }
}

/// Past the limit, those that started only once go first, so that they cannot push a crash loop out.
fn forget(counts: &mut BTreeMap<Starter, Count>, watched: &BTreeSet<Starter>, now: Instant) {
    counts.retain(|program, count| watched.contains(program) || now - count.last < REMEMBERED_FOR);
    let mut unwatched = Vec::from_iter(counts.iter().filter(|(p, _)| !watched.contains(p)));
    // The newest stays, or no program could ever reach its second start.
    unwatched.sort_by_key(|(_, c)| Reverse((c.last == now, c.is_repeated(), c.last)));
    let excess = unwatched.iter().skip(MAX_UNWATCHED);
    for program in Vec::from_iter(excess.map(|&(program, _)| program.clone())) {
        counts.remove(&program);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(name: impl ToString) -> Starter {
        Starter {
            service: name.to_string(),
            runtime: Runtime::Go,
            exe: "exe".into(),
        }
    }

    fn watched() -> BTreeSet<Starter> {
        [program("watched")].into()
    }

    fn start(all: &Starts, name: impl ToString, starts: u64) {
        all.add(program(name), None, starts, watched);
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
