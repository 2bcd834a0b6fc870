//! The processes that the agent watches, and the threads that find, sample and observe them.

mod crew;
mod discover;
mod pace;
mod scope;
mod watch;

pub use discover::Unwatched;
pub use scope::{Scope, ScopeError};
pub use watch::Watch;

use crate::clock;
use crate::config::Config;
use crate::kernel::{self, Kernel};
use crate::observe;
use crew::{Crew, Duty, Shift};
use discover::Discovery;
use gmp_ebpf::counter::Counter;
use pace::Pace;
use parking_lot::RwLock;
use std::sync::Arc;
use std::time::{Duration, Instant};

const OBSERVE_EVERY: Duration = Duration::from_secs(1);

/// The walks of all processes together take one part in this many of a core, in equal shares.
const WALK_SHARE: u32 = 1000;

/// How long a start waits for the first look at every process.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// The watched processes. Dropping it stops the watching.
pub struct Fleet {
    _crew: Crew,
    shared: Arc<Shared>,
}

struct Shared {
    kernel: Result<Arc<Kernel>, kernel::Error>,
    config: RwLock<Arc<Config>>,
    /// Replaced as a whole, so that going round it holds no lock.
    watches: RwLock<Arc<Vec<Arc<Watch>>>>,
    discovery: Discovery,
    sampling: Pace,
    last_sampled: Counter,
    /// The processes that had run since their last walk, at the last round.
    walking: Counter,
    tally: Tally,
}

/// What the fleet's threads have done.
#[derive(Default)]
pub struct Tally {
    /// Samples that read a process.
    pub samples: Counter,
    /// Samples that failed.
    pub failed_samples: Counter,
    /// Observations that failed.
    pub failed_observations: Counter,
    /// Threads that were replaced because a process held them up.
    pub stuck_reads: Counter,
}

impl Fleet {
    /// Loads the kernel programs if it may, and returns once it has looked at every process.
    pub fn start(scope: Scope, config: Arc<Config>) -> std::io::Result<Self> {
        raise_descriptor_limit();
        let shared = Arc::new(Shared {
            kernel: Kernel::load(scope.room().unwrap_or(config.watch.max_processes.get())),
            config: RwLock::new(config),
            watches: RwLock::default(),
            discovery: Discovery::new(scope),
            sampling: Pace::default(),
            last_sampled: Counter::default(),
            walking: Counter::default(),
            tally: Tally::default(),
        });
        let duty = |name, patience, round: fn(&Shared, &Shift) -> Duration| {
            let shared = shared.clone();
            Duty {
                name,
                patience: Duration::from_millis(patience),
                round: Arc::new(move |shift| round(&shared, shift)),
            }
        };
        let duties = vec![
            duty("discover", 1000, discover::round),
            duty("sample", 200, Shared::sample),
            duty("observe", 700, Shared::observe),
            duty("walk", 2000, Shared::walk),
        ];
        let own = shared.clone();
        let crew = Crew::start(duties, move || own.tally.stuck_reads.add(1))?;
        let start = Instant::now();
        while !shared.discovery.has_looked() && start.elapsed() < FIRST_LOOK {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(Self {
            _crew: crew,
            shared,
        })
    }

    /// The processes that are watched now.
    pub fn watches(&self) -> Vec<Arc<Watch>> {
        let all = self.shared.watches();
        Vec::from_iter(all.iter().filter(|watch| !watch.has_ended()).cloned())
    }

    /// The process with this id, if it is watched now.
    pub fn watch(&self, pid: crate::ids::Pid) -> Option<Arc<Watch>> {
        let is_it = |watch: &&Arc<Watch>| watch.subject.pid() == pid && !watch.has_ended();
        self.shared.watches().iter().find(is_it).cloned()
    }

    /// The processes that may have a scheduler and are not watched.
    pub fn unwatched(&self) -> Vec<Unwatched> {
        self.shared.discovery.unwatched()
    }

    /// The kernel programs, or why there are none.
    pub fn kernel(&self) -> Result<&Arc<Kernel>, &kernel::Error> {
        self.shared.kernel.as_ref()
    }

    /// What its threads have done.
    pub fn tally(&self) -> &Tally {
        &self.shared.tally
    }

    /// The settings in force.
    pub fn config(&self) -> Arc<Config> {
        self.shared.config()
    }

    /// Follows `config` from now on. A process that it still wants under the same name keeps its totals.
    pub fn reconfigure(&self, config: Arc<Config>) {
        *self.shared.config.write() = config;
        discover::reconsider(&self.shared);
    }
}

impl Drop for Fleet {
    /// Turns the probes off side by side. The end of the process would wait for each in turn.
    fn drop(&mut self) {
        *self.shared.watches.write() = Arc::default();
    }
}

impl Shared {
    fn config(&self) -> Arc<Config> {
        self.config.read().clone()
    }

    fn watches(&self) -> Arc<Vec<Arc<Watch>>> {
        self.watches.read().clone()
    }

    /// The next round comes at a random time, so that it cannot keep step with a periodic workload.
    fn sample(&self, shift: &Shift) -> Duration {
        let (tally, now) = (&self.tally, clock::monotonic());
        let rounds = self.last_sampled.get().min(now)..now;
        self.last_sampled.set(now);
        let watched = self.watches().len();
        let cost = self.go_round(shift, &tally.failed_samples, |watch| {
            watch
                .sample(rounds.clone(), watched)
                .map(|read| tally.samples.add(read.into()))
        });
        let wanted = Duration::from_secs(1) / self.config().sampler.rate.get();
        pace::sampling_period(wanted, self.sampling.note(cost)).mul_f64(0.5 + fastrand::f64())
    }

    fn observe(&self, shift: &Shift) -> Duration {
        let watched = self.watches().len();
        let failures = &self.tally.failed_observations;
        let cost = self.go_round(shift, failures, |watch| watch.observe(watched));
        pace::period(OBSERVE_EVERY, cost)
    }

    fn walk(&self, shift: &Shift) -> Duration {
        let share = WALK_SHARE * self.walking.get().max(1) as u32;
        let mut walking = 0;
        let cost = self.go_round(shift, &self.tally.failed_observations, |watch| {
            walking += u64::from(watch.walk(share));
            Ok(())
        });
        self.walking.set(walking);
        pace::period(OBSERVE_EVERY, cost)
    }

    /// Does `job` for each process, and returns the CPU time that it took.
    fn go_round(
        &self,
        shift: &Shift,
        failures: &Counter,
        mut job: impl FnMut(&Watch) -> Result<(), observe::Error>,
    ) -> Duration {
        let cpu_before = clock::thread_cpu();
        let watches = self.watches();
        shift.for_each(watches.iter().filter(|watch| !watch.has_ended()), |watch| {
            if let Err(error) = job(watch)
                && !error.is_ended()
            {
                tracing::debug!("process {}: {error}", watch.subject.pid());
                failures.add(1);
            }
        });
        clock::thread_cpu() - cpu_before
    }
}

/// Each watched process takes up to six descriptors.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).ok();
}
