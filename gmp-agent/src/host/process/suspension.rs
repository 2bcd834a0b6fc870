//! Whether a signal, a debugger or a cgroup's freezer keeps a process from running.

use super::{Process, cgroup};
use gmp_model::facts::Suspension;
use std::fs::read_to_string;
use std::time::{Duration, Instant};

/// The first version of the freezer can take a sleeping process without waking it.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

impl Process {
    /// What holds its first thread, if that is a signal or a debugger.
    pub fn stop(&self) -> Option<Suspension> {
        let first = self.dir.task_main_thread().ok()?;
        match first.stat().ok()?.state {
            'T' => Some(Suspension::Signal),
            't' => {
                let thread = procfs::process::Process::new(first.status().ok()?.tracerpid);
                let tracer = thread.and_then(|thread| thread.status());
                Some(Suspension::Tracer(tracer.map_or(0, |status| status.tgid)))
            }
            _ => None,
        }
    }

    fn is_frozen(&self) -> bool {
        let says = |controller, file, frozen| {
            let place = cgroup::find(self, controller);
            let text = place.and_then(|place| read_to_string(place.dir.join(file)).ok());
            text.is_some_and(|text| text.lines().any(|line| line == frozen))
        };
        says(None, "cgroup.events", "frozen 1") || says(Some("freezer"), "freezer.state", "FROZEN")
    }
}

/// Tells the same as the kernel programs do, from files, and reads few of them.
#[derive(Default)]
pub struct SuspensionMeter {
    cpu_clock: Option<Duration>,
    /// What was found since the process last ran, and when.
    found: Option<(bool, Instant)>,
}

impl SuspensionMeter {
    /// Whether the process has been suspended since the last call.
    pub fn read(&mut self, process: &Process) -> bool {
        let cpu_clock = process.cpu_clock();
        let before = std::mem::replace(&mut self.cpu_clock, cpu_clock);
        if before.is_some() && before != cpu_clock {
            self.found = None;
            return false;
        }
        self.found
            .take_if(|(_, at)| at.elapsed() > LOOK_AGAIN_AFTER);
        let look = || {
            (
                process.stop().is_some() || process.is_frozen(),
                Instant::now(),
            )
        };
        self.found.get_or_insert_with(look).0
    }
}
