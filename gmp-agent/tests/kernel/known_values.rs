//! Programs whose true figures are known give those figures in `/metrics`.

use crate::programs::{AGENT, agent_without_ebpf, known, report, scenario};
use procfs::process::Task;
use std::process::Command;
use std::time::Instant;
use testkit::{Agent, Child, Namespace, Resident, Scrape, need};

#[track_caller]
fn assert_near(what: &str, found: f64, truth: f64, tolerance: f64) {
    assert!(
        (found - truth).abs() <= tolerance,
        "{what} is {found}, not {truth} within {tolerance}"
    );
}

fn in_kernel(pid: u32) -> Agent {
    let agent = Agent::serve(AGENT, &[pid]);
    assert_eq!(agent.scrape().sum("gmp_agent_ebpf_enabled"), 1.0);
    agent
}

/// P `i` has had `lengths[i]` goroutines runnable for the whole time that it was sampled.
fn assert_queues(agent: &Agent, pid: u32, lengths: &[u64]) -> Scrape {
    let process = agent.until(pid, "it has been sampled", |p| {
        p.sum("gmp_pressure_seconds_total") > 0.3
    });
    assert_eq!(process.sum("gmp_maxprocs"), lengths.len() as f64);
    for (p, &length) in lengths.iter().enumerate() {
        let p = process.with("p", &p.to_string());
        assert_eq!(p.sum("gmp_p_runqueue_length"), length as f64);
        let mean = p.sum("gmp_p_runqueue_seconds_total") / p.sum("gmp_p_busy_seconds_total");
        // A scrape can fall between a sample's additions to the two.
        assert_near("the mean length", mean, length as f64, 0.15 * length as f64);
    }
    let depth = lengths.iter().sum::<u64>() as f64 / lengths.len() as f64;
    assert_near(
        "the depth",
        process.mean("gmp_runqueue_depth"),
        depth,
        0.15 * depth,
    );
    assert_eq!(process.sum("gmp_global_runqueue_seconds_total"), 0.0);
    assert_eq!(process.sum("gmp_spinning_seconds_total"), 0.0);
    assert_eq!(
        process.with("state", "running").sum("gmp_threads"),
        lengths.len() as f64
    );
    assert_eq!(
        process.sum("gmp_goroutines"),
        (lengths.iter().sum::<u64>() as usize + lengths.len()) as f64
    );
    process
}

#[test]
fn known_queues_on_known_ps_come_from_the_kernels_maps() {
    need!(need::root());
    let subject = scenario("queues 0 37 257 1");
    let process = assert_queues(&in_kernel(subject.pid()), subject.pid(), &[0, 37, 257, 1]);
    // Three keepers sleep in nanosleep, and one reads its input.
    assert!(process.has("gmp_futex_waiters") && process.has("gmp_run_seconds_count"));

    let snapshot = report(Command::new(AGENT).args(["snapshot", &subject.pid().to_string()]));
    assert_eq!(
        (&snapshot["runtime"], &snapshot["maxprocs"]),
        (&"gmp".into(), &4.into())
    );
    for (p, length) in snapshot["ps"]
        .as_array()
        .unwrap()
        .iter()
        .zip([0, 37, 257, 1])
    {
        assert_eq!(
            (&p["runqueue"], &p["status"]),
            (&length.into(), &"running".into())
        );
        let m = snapshot["ms"]
            .as_array()
            .unwrap()
            .iter()
            .find(|m| m["id"] == p["m"])
            .unwrap();
        assert!(m["p"] == p["id"] && m["g"].is_u64(), "{m}");
        assert!(std::fs::exists(format!("/proc/{}/task/{}", subject.pid(), m["tid"])).unwrap());
    }
}

#[test]
fn they_hold_for_256_ps_in_another_pid_namespace() {
    let namespace = need!(Namespace::new());
    let lengths: Vec<u64> = (0..256).map(|p| p * 37 % 101).collect();
    let mut command = namespace.command(known());
    let subject = Resident::from(Child::ready(
        command
            .arg("queues")
            .args(lengths.iter().map(u64::to_string)),
    ));
    assert_queues(&in_kernel(subject.outer_pid), subject.outer_pid, &lengths);
}

#[test]
fn without_ebpf_the_queues_are_the_same_and_the_rest_is_absent() {
    let (subject, log) = (
        scenario("queues 12 0 200"),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let mut serve = agent_without_ebpf();
    let agent = Agent::start(
        serve
            .args(["serve", "--pid", &subject.pid().to_string()])
            .stderr(log.reopen().unwrap()),
    );
    let process = assert_queues(&agent, subject.pid(), &[12, 0, 200]);
    assert_eq!(agent.scrape().sum("gmp_agent_ebpf_enabled"), 0.0);
    for absent in [
        "gmp_futex_waiters",
        "gmp_futex_wait_seconds_count",
        "gmp_schedule_latency_seconds_count",
    ] {
        assert!(!process.has(absent), "{absent}");
    }
    let log = std::fs::read_to_string(log).unwrap();
    assert!(
        log.contains("probe and futex metrics are absent") && log.contains("CAP_BPF"),
        "{log}"
    );
}

#[test]
fn futex_waits_have_their_known_number_and_length() {
    need!(need::root());
    let mut subject = scenario("futex 5 100");
    let (agent, pid) = (in_kernel(subject.pid()), subject.pid());
    let before = agent.process(pid);
    assert!(
        before.with("kind", "idle").sum("gmp_futex_waiters") >= 1.0,
        "waits older than the agent"
    );
    let truth = subject.ask("");
    let waits = agent.process(pid).since(&before).with("kind", "other");
    let (count, seconds) = (
        truth["waits"].as_f64().unwrap(),
        truth["seconds"].as_f64().unwrap(),
    );
    // The threads may also meet at a lock as they start and end.
    assert_near(
        "the count",
        waits.sum("gmp_futex_wait_seconds_count"),
        count,
        3.0,
    );
    // The program's own clock also counts the way into the kernel and out, which emulation slows.
    let (asked, time) = (count * 0.005, waits.sum("gmp_futex_wait_seconds_sum"));
    let possible = 0.98 * asked..=1.02 * seconds;
    assert!(possible.contains(&time), "{time} is not in {possible:?}");
    assert!(
        waits
            .with("le", "0.004194304")
            .sum("gmp_futex_wait_seconds_bucket")
            <= 3.0
    );
}

/// Two threads that take turns on one core, each time that they are asked.
fn taking_turns() -> Child {
    let mut on_one_core = Command::new("taskset");
    Child::ready(on_one_core.arg("1").arg(known()).args(["switch", "20000"]))
}

fn sum_over_threads(pid: u32, count: impl Fn(Task) -> u64) -> f64 {
    let threads = procfs::process::Process::new(pid as i32).unwrap().tasks();
    threads.unwrap().flatten().map(count).sum::<u64>() as f64
}

#[test]
fn the_wait_for_a_cpu_is_the_kernels_with_and_without_ebpf() {
    need!(need::root());
    let mut subject = taking_turns();
    let pid = subject.pid();
    let mut serve = agent_without_ebpf();
    let agents = [
        in_kernel(pid),
        Agent::start(serve.arg("serve").arg(format!("--pid={pid}"))),
    ];
    let truth = || {
        let slices = sum_over_threads(pid, |task| task.schedstat().unwrap().pcount);
        let nanos = sum_over_threads(pid, |task| task.schedstat().unwrap().run_delay);
        (slices, nanos / 1e9)
    };
    let before = truth();
    subject.ask("");
    let (slices, seconds) = (truth().0 - before.0, truth().1 - before.1);
    assert!(slices > 10_000.0 && seconds > 0.0);
    for agent in agents {
        let process = agent.until(pid, "the turns are counted", |process| {
            process.sum("gmp_thread_timeslices_total") >= slices
        });
        let counted = process.sum("gmp_thread_timeslices_total");
        assert_near("the count", counted, slices, 100.0);
        let waited = process.sum("gmp_thread_cpu_wait_seconds_total");
        assert_near("the wait", waited, seconds, 0.05 * seconds + 0.02);
    }
}

#[test]
fn a_burst_of_futex_waits_is_counted_in_full_and_few_of_them_are_timed() {
    need!(need::root());
    let mut subject = taking_turns();
    let (agent, pid, start) = (in_kernel(subject.pid()), subject.pid(), Instant::now());
    let sleeps = || {
        sum_over_threads(pid, |task| {
            task.status().unwrap().voluntary_ctxt_switches.unwrap()
        })
    };
    let before = sleeps();
    (0..10).for_each(|_| _ = subject.ask(""));
    let (scrape, truth) = (agent.scrape(), sleeps() - before);
    let counted = scrape.sum("gmp_futex_wait_seconds_count");
    assert!(truth > 50_000.0);
    assert_near("the count", counted, truth, 0.4 * truth);
    let timed = scrape.with("probe", "futex_wait");
    let allowed = 1500.0 * (start.elapsed().as_secs_f64() + 1.0);
    assert!(timed.sum("gmp_agent_probe_hits_total") < allowed);
}

#[test]
fn weighted_probes_agree_with_the_exact_counters() {
    need!(need::root());
    let mut subject = scenario("steals 12000");
    let (agent, pid, start) = (in_kernel(subject.pid()), subject.pid(), Instant::now());
    subject.ask("");
    let all_counted = |p: &Scrape| p.sum("gmp_goroutines_created_total") == 12000.0 * 20.0;
    let process = agent.until(pid, "the last goroutine is counted", all_counted);
    let hits = agent.scrape();
    let hits = |probe| hits.with("probe", probe).sum("gmp_agent_probe_hits_total");
    for (histogram, probe, exact) in [
        (
            "gmp_schedule_latency_seconds_count",
            "schedule_sampled",
            process.sum("gmp_schedules_total"),
        ),
        (
            "gmp_run_seconds_count",
            "casgstatus_sampled",
            process.with("from", "running").sum("gmp_transitions_total"),
        ),
        (
            "gmp_steal_size_count",
            "steal_sampled",
            process
                .with("result", "success")
                .sum("gmp_steal_attempts_total"),
        ),
    ] {
        assert!(
            exact >= 100.0 && hits(probe) >= 50.0,
            "{exact} events, {} hits of {probe}",
            hits(probe)
        );
        assert_near(
            histogram,
            process.sum(histogram),
            exact,
            exact * 3.0 / hits(probe).sqrt(),
        );
    }
    let stolen = process.sum("gmp_p_stolen_total");
    assert_near(
        "stolen",
        process.sum("gmp_steal_size_sum"),
        stolen,
        stolen * 6.0 / hits("steal_sampled").sqrt(),
    );
    let fired = hits("schedule_sampled") + hits("casgstatus_sampled") + hits("steal_sampled");
    assert!(
        fired < 2.0 * 500.0 * (start.elapsed().as_secs_f64() + 0.5),
        "{fired} hits"
    );
}

#[test]
fn a_workload_with_the_samplers_own_period_does_not_alias_with_it() {
    need!(need::root());
    let mut subject = scenario("periodic 20000 8000 10 400");
    let (agent, pid) = (in_kernel(subject.pid()), subject.pid());
    let truth = subject.ask("")["seconds"].as_f64().unwrap();
    let process = agent.process(pid);
    // 400 samples of a state that holds 40% of the time have a standard error of 6.4%.
    assert_near(
        "the queue over time",
        process.sum("gmp_p_runqueue_seconds_total"),
        truth,
        0.26 * truth,
    );
    assert_near(
        "pressure",
        process.sum("gmp_pressure_seconds_total"),
        truth / 10.0,
        0.026 * truth,
    );
    assert_near(
        "latency",
        process.sum("gmp_schedule_latency_seconds_sum"),
        truth,
        0.15 * truth,
    );
}

#[test]
fn a_timer_is_as_overdue_as_it_really_is_in_another_time_namespace_too() {
    need!(need::root());
    let start = Instant::now();
    let mut unshare = Command::new("unshare");
    let unshare = Child::ready(
        unshare
            .args(["--time", "--monotonic=100000", "--kill-child"])
            .arg(known())
            .arg("overdue"),
    );
    let (ready, pid) = (start.elapsed().as_secs_f64(), unshare.forked());
    let agent = in_kernel(pid);
    let sampled = |from: &Scrape| {
        agent.until(pid, "it is sampled", |p| {
            p.since(from).sum("gmp_timer_lateness_seconds_count") > 200.0
        })
    };
    let earliest = start.elapsed().as_secs_f64() - ready - 0.05;
    let before = sampled(&agent.process(pid));
    let lateness = sampled(&before)
        .since(&before)
        .mean("gmp_timer_lateness_seconds");
    assert!(
        (earliest..start.elapsed().as_secs_f64()).contains(&lateness),
        "{lateness}"
    );
}

#[test]
fn an_idle_process_is_not_read_and_its_time_still_counts() {
    need!(need::root());
    let subject = scenario("switches 1");
    let agent = in_kernel(subject.pid());
    let process = agent.until(subject.pid(), "2 s are counted", |p| {
        p.sum("gmp_runqueue_depth_count") > 2000.0
    });
    assert_eq!(process.sum("gmp_runqueue_depth_sum"), 0.0);
    assert!(
        agent.scrape().sum("gmp_agent_samples_total") < 25.0,
        "there were 100 ticks"
    );
}

#[test]
fn the_sampler_alone_takes_a_real_time_priority() {
    need!(need::root());
    let subject = scenario("queues 1");
    let agent = in_kernel(subject.pid());
    agent.until(subject.pid(), "it is sampled", |p| {
        p.sum("gmp_pressure_seconds_total") > 0.1
    });
    let threads = procfs::process::Process::new(agent.child.pid().cast_signed()).unwrap();
    let stats = threads
        .tasks()
        .unwrap()
        .filter_map(|task| task.ok()?.stat().ok());
    let real_time = stats.filter(|stat| stat.rt_priority > Some(0));
    let real_time = Vec::from_iter(real_time.map(|stat| stat.comm));
    assert_eq!(real_time, ["sample"]);
}
