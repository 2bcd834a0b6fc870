//! The processes that the agent watches, and the threads that find, sample and observe them.

mod counters;
mod discover;
mod execs;
mod gate;
mod pace;
mod scope;
mod sightings;
mod starts;
mod supervisor;
mod watch;

pub use discover::Unwatched;
pub use scope::Scope;
pub use watch::Watch;

use crate::config::Config;
use crate::host::kernel::Kernel;
use crate::host::process::Names;
use crate::host::{clock, cpu_budget, kernel};
use crate::store::{Starter, Starts};
use counters::Counters;
use discover::Discovery;
use execs::Execs;
use gmp_ebpf::counter::Counter;
use pace::{OBSERVE_EVERY, Pace};
use parking_lot::RwLock;
use sightings::Sightings;
use std::sync::Arc;
use std::time::{Duration, Instant};
use supervisor::{Duty, Supervisor, Worker};

/// How long a start waits for the first look at every process.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// A duty is stalled once its progress is this long overdue.
const STALLED_AFTER: Duration = Duration::from_secs(10);

/// The watched processes. Dropping it stops the watching.
pub struct Fleet {
    supervisor: Supervisor,
    shared: Arc<Shared>,
}

struct Shared {
    kernel: Result<Arc<Kernel>, kernel::Error>,
    config: RwLock<Arc<Config>>,
    /// Replaced as a whole, so that going round it holds no lock.
    watches: RwLock<Arc<Vec<Arc<Watch>>>>,
    discovery: Discovery,
    start_source: StartSource,
    starts: Starts,
    sampling: Pace,
    last_sampled: Counter,
    /// The processes that had run since their last walk, at the last round.
    walking: Counter,
    counters: Counters,
}

/// How the agent learns that a process has started.
enum StartSource {
    Kernel(Arc<Execs>),
    /// With the reason why the kernel cannot tell, if it was asked.
    Looks(Sightings, Option<kernel::Error>),
}

impl Fleet {
    /// Loads the kernel programs if it may, and returns once it has looked at every process.
    pub fn start(scope: Scope, config: Arc<Config>) -> std::io::Result<Self> {
        raise_descriptor_limit();
        let start_source = match (!scope.is_named()).then(Execs::load).transpose() {
            Ok(Some(execs)) => StartSource::Kernel(execs.into()),
            other => StartSource::Looks(Sightings::default(), other.err()),
        };
        let shared = Arc::new(Shared {
            kernel: Kernel::load(scope.room().unwrap_or(config.watch.max_processes.get())),
            config: RwLock::new(config),
            watches: RwLock::default(),
            discovery: Discovery::new(scope),
            start_source,
            starts: Starts::default(),
            sampling: Pace::default(),
            last_sampled: Counter::default(),
            walking: Counter::default(),
            counters: Counters::default(),
        });
        let duty = |name, patience, round: fn(&Shared, &Worker) -> Duration| {
            let shared = shared.clone();
            Duty {
                name,
                patience: Duration::from_millis(patience),
                round: Arc::new(move |worker| round(&shared, worker)),
            }
        };
        let mut duties = vec![
            duty("discover", 1000, discover::round),
            duty("sample", 200, Shared::sample),
            duty("observe", 700, Shared::observe),
            duty("walk", 2000, Shared::walk),
        ];
        if let StartSource::Kernel(execs) = &shared.start_source {
            let (execs, shared) = (execs.clone(), shared.clone());
            duties.push(Duty {
                name: "starts",
                patience: Duration::from_secs(1),
                round: Arc::new(move |worker| execs.round(&shared, worker)),
            });
        }
        let supervisor = Supervisor::start(duties, &shared.counters.threads)?;
        let start = Instant::now();
        while !shared.discovery.has_looked() && start.elapsed() < FIRST_LOOK {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(Self { supervisor, shared })
    }

    /// The processes that are watched now.
    pub fn watches(&self) -> Vec<Arc<Watch>> {
        let all = self.shared.watches();
        Vec::from_iter(all.iter().filter(|watch| !watch.has_ended()).cloned())
    }

    /// The process with this id, if it is watched now.
    pub fn watch(&self, pid: gmp_model::ids::Pid) -> Option<Arc<Watch>> {
        let is_it = |watch: &&Arc<Watch>| watch.key.pid == pid && !watch.has_ended();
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

    /// How often each program has started, the latest first.
    pub fn starts(&self) -> Vec<(Starter, u64)> {
        self.shared.list_starts()
    }

    /// Whether the kernel reports starts, or why not. `None` with named processes, which need no reports.
    pub fn exec_reports(&self) -> Option<Result<(), &kernel::Error>> {
        match &self.shared.start_source {
            StartSource::Kernel(_) => Some(Ok(())),
            StartSource::Looks(_, why) => why.as_ref().map(Err),
        }
    }

    /// The names of the duties that have stopped making progress.
    pub fn stalled(&self) -> Vec<&'static str> {
        self.supervisor.stalled(STALLED_AFTER)
    }

    pub fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    pub fn config(&self) -> Arc<Config> {
        self.shared.config()
    }

    /// Follows `config` from now on. A process that it still wants keeps its record, under any name.
    pub fn reconfigure(&self, config: Arc<Config>) {
        *self.shared.config.write() = config;
        discover::reconsider(&self.shared);
        self.shared.reconsider_starts();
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

    /// The name under which to watch a process that has these names, if it is to be watched.
    fn service(&self, names: &Names) -> Option<String> {
        let config = self.config();
        let is_wanted = self.discovery.scope().is_named() || config.watch.wants(names);
        Some(config.service_name(names).filter(|_| is_wanted)?.into())
    }

    /// The next round comes at a random time, so that it cannot keep step with a periodic workload.
    fn sample(&self, worker: &Worker) -> Duration {
        thread_local!(static ONCE_PER_THREAD: bool = clock::preempt_on_time());
        ONCE_PER_THREAD.with(|_| ());
        let (counters, now) = (&self.counters, clock::monotonic());
        let rounds = self.last_sampled.get().min(now)..now;
        self.last_sampled.set(now);
        let watched = self.watches().len();
        let cost = self.go_round(worker, &counters.failed_samples, |watch| {
            watch
                .sample(rounds.clone(), watched)
                .map(|read| counters.samples.add(read.into()))
        });
        let wanted = Duration::from_secs(1) / self.config().sampler.rate.get();
        pace::sampling_period(wanted, self.sampling.note(cost)).mul_f64(0.5 + fastrand::f64())
    }

    fn observe(&self, worker: &Worker) -> Duration {
        let watched = self.watches().len();
        let failures = &self.counters.failed_observations;
        let cost = self.go_round(worker, failures, |watch| watch.observe(watched));
        pace::period(OBSERVE_EVERY, cost)
    }

    fn walk(&self, worker: &Worker) -> Duration {
        let share = pace::WALKS.divided(self.walking.get() as u32);
        let (mut walking, watched) = (0, self.watches().len());
        let cost = self.go_round(worker, &self.counters.failed_observations, |watch| {
            walking += u64::from(watch.walk(share, watched));
            Ok(())
        });
        self.walking.set(walking);
        pace::period(OBSERVE_EVERY, cost)
    }

    /// Does `job` for each process, and returns the CPU time that it took.
    fn go_round(
        &self,
        worker: &Worker,
        failures: &Counter,
        mut job: impl FnMut(&Watch) -> Result<(), gmp_inspect::Error>,
    ) -> Duration {
        let watches = self.watches();
        let job = |watch: &&Arc<Watch>| {
            if let Err(error) = job(watch)
                && !error.is_ended()
            {
                tracing::debug!("process {}: {error}", watch.key.pid);
                failures.add(1);
            }
        };
        let live = watches.iter().filter(|watch| !watch.has_ended());
        // What a panic left half done cannot be trusted, so the process is later found anew.
        let on_panic = |watch: &&Arc<Watch>, message: String| {
            self.discovery.set_aside(watch.key.pid, &message);
            watch.end();
        };
        cpu_budget::measure(|| worker.for_each(live, job, on_panic)).1
    }
}

/// Each watched process takes up to six descriptors.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).ok();
}

#[cfg(test)]
mod tests {
    use super::*;
    use gmp_model::ids::Pid;
    use std::process::Command;
    use testkit::{Child, eventually, need};

    #[test]
    fn a_process_that_makes_a_duty_panic_is_set_aside_and_the_others_go_on() {
        need!(need::root());
        let program = testkit::rust::example("incident");
        let children = [0, 1].map(|_| Child::ready(Command::new(&program).args(["leak", "600"])));
        let [bad, good] = [0, 1].map(|i| Pid(children[i].pid().cast_signed()));
        let fleet = Fleet::start(Scope::new(&[bad, good]).unwrap(), Arc::default()).unwrap();
        eventually("both are watched", || {
            fleet.watch(bad).and(fleet.watch(good))
        });

        let (shared, visits) = (fleet.shared.clone(), Arc::new(Counter::default()));
        let own_visits = visits.clone();
        let round = move |worker: &Worker| {
            shared.go_round(worker, &shared.counters.failed_samples, |watch| {
                assert!(watch.key.pid != bad, "a nasty surprise");
                own_visits.add(1);
                Ok(())
            });
            Duration::from_millis(10)
        };
        let duty = Duty {
            name: "test",
            patience: Duration::MAX,
            round: Arc::new(round),
        };
        let _supervisor = Supervisor::start(vec![duty], &fleet.counters().threads).unwrap();
        let unwatched = eventually("it is set aside", || fleet.unwatched().pop());
        assert_eq!(unwatched.pid, bad);
        assert!(unwatched.refusal.to_string().contains("a nasty surprise"));
        eventually("the other is visited", || (visits.get() > 1).then_some(()));
        assert_eq!(fleet.counters().threads.panics.get(), 1);
        assert!(fleet.watch(bad).is_none() && fleet.watch(good).is_some());
    }
}
