//! Every metric: its name, its type, its help, and how soon the series budget gives it up.

use super::budget::Tier;
use prometheus::proto::MetricType;

/// One metric.
pub struct Family {
    pub name: &'static str,
    pub kind: MetricType,
    pub tier: Tier,
    pub help: &'static str,
}

macro_rules! catalog {
    ($($variant:ident: $kind:ident, $tier:ident, $name:literal, $help:literal;)+) => {
        /// An index into [`FAMILIES`].
        #[derive(Clone, Copy)]
        pub enum Metric { $($variant),+ }

        /// In the order of a scrape.
        pub const FAMILIES: &[Family] = &[
            $(Family { name: $name, kind: MetricType::$kind, tier: Tier::$tier, help: $help }),+
        ];
    };
}

catalog! {
    Info: GAUGE, Core, "gmp_process_info", "Always 1. The labels identify the process.";
    Maxprocs: GAUGE, Core, "gmp_maxprocs", "The number of Ps.";
    Goroutines: GAUGE, Core, "gmp_goroutines", "Live goroutines, as the runtime counts them.";
    Waiting: GAUGE, Core, "gmp_goroutines_waiting", "Waiting goroutines, by reason, as of the last walk.";
    WalkAge: GAUGE, Core, "gmp_goroutines_walk_age_seconds", "The time since the last finished walk of the goroutines began.";
    Created: COUNTER, Core, "gmp_goroutines_created_total", "Goroutines started.";
    PRunqueue: GAUGE, PerP, "gmp_p_runqueue_length", "Goroutines in a P's run queue, runnext included.";
    PRunqueueSeconds: COUNTER, PerP, "gmp_p_runqueue_seconds_total", "A P's run queue length, integrated over time.";
    PBusy: COUNTER, PerP, "gmp_p_busy_seconds_total", "Time for which an M held the P.";
    PStolen: COUNTER, PerP, "gmp_p_stolen_total", "Goroutines that other Ps stole from the P.";
    GlobalRunqueue: GAUGE, Core, "gmp_global_runqueue_length", "Goroutines in the global run queue.";
    GlobalRunqueueSeconds: COUNTER, Core, "gmp_global_runqueue_seconds_total", "The global run queue's length, integrated over time.";
    Depth: HISTOGRAM, Alerts, "gmp_runqueue_depth", "Milliseconds, by the runnable goroutines per P, the global queue included.";
    Pressure: COUNTER, Core, "gmp_pressure_seconds_total", "Time in which some goroutine was runnable and not running.";
    Latency: HISTOGRAM, Alerts, "gmp_schedule_latency_seconds", "The time from runnable to running.";
    TimerLateness: HISTOGRAM, Alerts, "gmp_timer_lateness_seconds", "Milliseconds, by how overdue the earliest timer was.";
    Threads: GAUGE, Core, "gmp_threads", "Ms, by what they do.";
    Spinning: COUNTER, Core, "gmp_spinning_seconds_total", "Spinning Ms, integrated over time.";
    FutexWait: HISTOGRAM, Histograms, "gmp_futex_wait_seconds", "Finished futex waits, until the thread ran again.";
    FutexWaiters: GAUGE, Core, "gmp_futex_waiters", "Threads in a futex wait.";
    KernelWait: COUNTER, Core, "gmp_thread_cpu_wait_seconds_total", "Time that threads waited in the kernel's run queue.";
    Timeslices: COUNTER, Core, "gmp_thread_timeslices_total", "Times that the kernel gave a thread a CPU.";
    Cpu: COUNTER, Core, "gmp_cpu_seconds_total", "CPU time.";
    Throttled: COUNTER, Core, "gmp_cpu_throttled_seconds_total", "Time for which the cgroup was throttled, summed over the CPUs.";
    CpuLimit: GAUGE, Core, "gmp_cpu_limit_cores", "The CPU quota that last throttled the process most, or else the tightest.";
    CpuLimitInfo: GAUGE, Core, "gmp_cpu_limit_info", "Always 1. The label is the id of the cgroup that has the quota.";
    MutexWait: COUNTER, Core, "gmp_mutex_wait_seconds_total", "Time that goroutines waited for locks.";
    StopTheWorld: COUNTER, Core, "gmp_stop_the_world_seconds_total", "Time for which the world was stopped.";
    Preemptions: COUNTER, Core, "gmp_preemptions_total", "Goroutines made to give way.";
    CgoCalls: COUNTER, Core, "gmp_cgo_calls_total", "Calls from Go to C.";
    Transitions: COUNTER, Core, "gmp_transitions_total", "Changes of a goroutine's status.";
    Schedules: COUNTER, Core, "gmp_schedules_total", "Goroutines put on a P, by where they came from.";
    StealAttempts: COUNTER, Core, "gmp_steal_attempts_total", "Searches of the other Ps for work.";
    Handoffs: COUNTER, Core, "gmp_handoffs_total", "Ps that left an M whose goroutine went on.";
    Run: HISTOGRAM, Histograms, "gmp_run_seconds", "How long a goroutine ran at a stretch.";
    StealSize: HISTOGRAM, Histograms, "gmp_steal_size", "Goroutines taken in a steal.";
    Finding: GAUGE, Core, "gmp_finding", "1 while the agent names this cause, 0 when it has checked and it is clear.";

    Starts: COUNTER, Core, "gmp_service_starts_total", "Times that a process of the service began to run this executable.";

    AgentBuild: GAUGE, Core, "gmp_agent_build_info", "Always 1. The label is the agent's version.";
    AgentProcesses: GAUGE, Core, "gmp_agent_processes", "Processes, by whether the agent can observe them.";
    AgentEbpf: GAUGE, Core, "gmp_agent_ebpf_enabled", "1 if the kernel programs do the aggregating.";
    AgentFeature: GAUGE, Core, "gmp_agent_feature", "1 for each kernel program that is loaded.";
    AgentProbeHits: COUNTER, Core, "gmp_agent_probe_hits_total", "Runs of a kernel program on a watched process's time.";
    AgentSamples: COUNTER, Core, "gmp_agent_samples_total", "Samples that read a process.";
    AgentErrors: COUNTER, Core, "gmp_agent_errors_total", "Work that failed, got stuck, panicked or had to wait.";
    AgentStalled: GAUGE, Core, "gmp_agent_stalled_threads", "The agent's threads that have stopped making progress.";
    AgentSeries: GAUGE, Core, "gmp_agent_series", "Series of the watched processes in this scrape.";
    AgentDropped: GAUGE, Core, "gmp_agent_dropped_series", "Series that the budget leaves out of this scrape.";
    AgentCpu: COUNTER, Core, "gmp_agent_cpu_seconds_total", "The agent's CPU time, the sampler's included.";
    AgentResident: GAUGE, Core, "gmp_agent_resident_bytes", "The agent's resident memory.";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_tiers_to_go_hold_all_that_the_rules_read_and_no_other_histogram() {
        let folder = std::fs::read_dir(testkit::root().join("dashboards/prometheus")).unwrap();
        let files = folder.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok());
        let rules: String = files.collect();
        let words = rules.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        let family = |word: &str| {
            let suffixes = ["", "_bucket", "_sum", "_count"];
            let is_it =
                |family: &Family| suffixes.iter().any(|s| word == [family.name, s].concat());
            FAMILIES.iter().position(is_it).expect(word)
        };
        let read = Vec::from_iter(words.filter(|word| word.starts_with("gmp_")).map(family));
        for (index, family) in FAMILIES.iter().enumerate() {
            match (family.tier, read.contains(&index)) {
                (Tier::Core, _) | (Tier::Alerts, true) => {}
                (Tier::Alerts, false) => panic!("no rule reads {}", family.name),
                (_, is_read) => assert!(!is_read, "a rule reads {}", family.name),
            }
        }
    }
}
