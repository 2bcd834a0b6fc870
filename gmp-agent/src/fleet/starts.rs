//! Tells which service a process that has just started belongs to, and counts the start.

use super::Shared;
use crate::host::process::{Names, Process};
use crate::store::Starter;
use gmp_model::facts::Runtime;
use gmp_model::ids::Pid;
use std::collections::BTreeSet;
use std::time::Instant;

/// A process that has a scheduler, by the names that it had at its start.
pub(super) struct Started {
    runtime: Runtime,
    names: Names,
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
        let names = process.names();
        let is_sure = names.exe.is_some() && process.is_unchanged();
        match crate::host::executable::runtime(&file).ok()? {
            Some(_) if !is_sure => None,
            Some(runtime) if !super::scope::is_an_agent(names.exe.as_deref()) => {
                Some(Self::Scheduler(Started { runtime, names }))
            }
            _ => Some(Self::Foreign),
        }
    }
}

impl Shared {
    /// Counts so many starts, unless the settings leave the process out.
    pub(super) fn count_starts(&self, Started { runtime, names }: &Started, starts: u64) {
        if let Some(service) = self.service(names) {
            let (runtime, exe) = (*runtime, names.exe().into());
            let starter = Starter {
                service,
                runtime,
                exe,
            };
            (self.starts).add(starter, names.unit.clone(), starts, || {
                self.watched_starters()
            });
        }
    }

    pub(super) fn list_starts(&self) -> Vec<(Starter, u64)> {
        self.starts.list(self.watched_starters(), Instant::now())
    }

    /// Forgets the programs that new settings rename or leave out.
    pub(super) fn reconsider_starts(&self) {
        self.starts.retain(|starter, unit| {
            let exe = Some(starter.exe.clone());
            self.service(&Names { unit, exe }).as_ref() == Some(&starter.service)
        });
    }

    fn watched_starters(&self) -> BTreeSet<Starter> {
        let watches = self.watches();
        BTreeSet::from_iter(watches.iter().map(|watch| Starter {
            service: watch.labels().service,
            runtime: watch.program.runtime,
            exe: watch.program.exe.clone(),
        }))
    }
}
