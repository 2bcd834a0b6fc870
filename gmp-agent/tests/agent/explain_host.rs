//! `explain` on causes outside the program: stops, quotas, neighbours and the hypervisor.

use crate::explain_cases::{Trial, causes, start};
use crate::programs::{self, AGENT, agent_without_ebpf, report, scenario};
use rustix::process::Signal;
use serde_json::Value;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::{Duration, Instant};
use testkit::cgroup::Cgroup;
use testkit::{Child, Namespace, Resident, need};

/// Holds the report to one cause, and returns its evidence and advice.
#[track_caller]
fn only(cause: &str, report: &Value) -> String {
    assert_eq!(causes(report), [cause], "{report}");
    let finding = &report["findings"][0];
    format!("{} {}", finding["evidence"], finding["advice"])
}

#[track_caller]
fn says(cause: &str, words: &str, report: &Value) {
    let text = only(cause, report);
    assert!(text.contains(words), "no {words:?} in {text}");
}

/// `explain`, in a mount namespace that `script` has changed.
fn explain_after(script: &str, subject: &Child) -> Value {
    let script = format!("{script}; exec \"$@\"");
    let mut unshare = Command::new("unshare");
    unshare.args([
        "--mount",
        "sh",
        "-ec",
        &script,
        "-",
        AGENT,
        "explain",
        "--seconds=2",
    ]);
    report(unshare.arg(subject.pid().to_string()))
}

#[test]
fn a_stopped_traced_or_frozen_process_is_named_so_with_or_without_ebpf() {
    let [incidents, variants] = [
        need!(programs::go("incidents")),
        need!(programs::go("variants")),
    ];
    let freezers = need!(Cgroup::freezers());
    let explained = |subject: &Child| {
        let agents: [fn() -> Command; 2] = [|| Command::new(AGENT), agent_without_ebpf];
        agents.map(|agent| {
            Trial {
                agent,
                seconds: 1,
                program: &incidents,
            }
            .explain(subject)
        })
    };
    for subject in [start(&incidents, "overload"), scenario("queues 50 90")] {
        subject.signal(Signal::STOP);
        for report in explained(&subject) {
            says("stopped", "by a signal", &report);
            assert!(
                report["figures"]["busy_ps"].as_f64() < Some(0.2),
                "{report}"
            );
        }
    }

    let idle = start(&variants, "ok-idle");
    for freezer in &freezers {
        freezer.add(idle.pid());
        freezer.freeze(true);
        let reports = explained(&idle);
        freezer.freeze(false);
        reports
            .iter()
            .for_each(|report| says("stopped", "frozen with", report));
    }
    assert_eq!(explained(&idle).map(|report| causes(&report).len()), [0; 2]);

    // SAFETY: attaching takes no addresses.
    let attached = unsafe { libc::ptrace(libc::PTRACE_ATTACH, idle.pid(), 0, 0) };
    assert_eq!(attached, 0);
    let tracer = format!("tracer, process {}", std::process::id());
    explained(&idle)
        .iter()
        .for_each(|report| says("stopped", &tracer, report));
}

#[test]
fn a_parents_quota_is_named_over_a_smaller_one_that_is_not_reached() {
    let program = need!(programs::go("incidents"));
    let parent = need!(Cgroup::with_quota(0.6));
    let mut children = Vec::new();
    for _ in 0..3 {
        let (group, busy) = (need!(parent.child_with_quota(0.5)), start(&program, "busy"));
        group.add(busy.pid());
        children.push((busy, group));
    }
    let (busy, group) = &children[0];
    says(
        "cpu-quota",
        "parent cgroup's quota of 0.6",
        &Trial::of(&program).explain(busy),
    );

    // As from inside a container, which sees its own cgroup and none above.
    let (own, top) = (
        group.path().display(),
        parent.path().parent().unwrap().display(),
    );
    let inside = explain_after(&format!("mount --bind {own} {top}"), busy);
    assert!(!only("cpu-quota", &inside).contains("0.5"), "{inside}");
}

#[test]
fn a_quota_that_cannot_be_seen_is_not_put_down_to_a_neighbour() {
    const HIDE: &str = "mount -t tmpfs none /sys/fs/cgroup";
    let program = need!(programs::go("incidents"));
    let quota = need!(Cgroup::with_quota(0.2));
    let busy = start(&program, "busy");
    quota.add(busy.pid());
    says("cpu-quota", "infers", &explain_after(HIDE, &busy));

    let cpus = std::thread::available_parallelism().unwrap().get();
    let _others = Child::ready(
        Command::new(&program)
            .arg("busy")
            .env("GOMAXPROCS", cpus.to_string()),
    );
    let on_a_full_host = explain_after(HIDE, &busy);
    let text = on_a_full_host["findings"].to_string();
    assert!(
        text.contains("quota") && !text.contains("neighbour") && !text.contains("busiest"),
        "{text}"
    );
}

#[test]
fn the_neighbour_on_its_cpu_is_named_and_one_elsewhere_is_not() {
    let (namespace, program) = (need!(Namespace::new()), need!(programs::go("incidents")));
    let pinned = |cpu| {
        let mut taskset = namespace.command("taskset");
        Resident::from(Child::ready(
            taskset.args(["--cpu-list", cpu]).arg(&program).arg("busy"),
        ))
    };
    let [victim, neighbour, elsewhere] = ["0", "0", "1"].map(pinned);
    let pid = victim.pid.to_string();
    let text = only(
        "cpu-starved",
        &report(
            namespace
                .command(AGENT)
                .args(["explain", &pid, "--seconds=2"]),
        ),
    );
    let names = |other: &Resident| text.contains(&format!("incidents (process {})", other.pid));
    assert!(
        names(&neighbour) && !names(&elsewhere) && !names(&victim),
        "{text}"
    );
}

#[test]
fn a_process_with_far_more_ps_than_cpus_is_its_own_cause_beside_a_little_other_work() {
    let [incidents, variants] = [
        need!(programs::go("incidents")),
        need!(programs::go("variants")),
    ];
    let pinned = |program, name| {
        let mut taskset = Command::new("taskset");
        taskset.args(["--cpu-list", "0,1"]).arg(program).arg(name);
        taskset
    };
    let wide = Child::ready(pinned(&incidents, "busy").env("GOMAXPROCS", "64"));
    let _other = Child::ready(&mut pinned(&variants, "ok-bursts"));
    says(
        "cpu-starved",
        "Set GOMAXPROCS to 2,",
        &Trial::of(&incidents).explain(&wide),
    );
}

#[test]
fn loops_that_have_lost_their_ps_are_long_running_and_not_starved() {
    let mut taskset = Command::new("taskset");
    taskset
        .args(["--cpu-list", "0,1"])
        .arg(programs::known())
        .args(["loops", "9"]);
    let loops = Child::ready(&mut taskset);
    says(
        "long-running",
        "moving::loops",
        &Trial::of(programs::known()).explain(&loops),
    );
}

/// No test can make a hypervisor keep a CPU, so the agent reads a `/proc/stat` that says so.
#[test]
fn steal_time_is_named() {
    need!(need::root());
    let busy = start(&need!(programs::go("incidents")), "busy");
    let real = std::fs::read_to_string("/proc/stat").unwrap();
    let (stat, start) = (tempfile::NamedTempFile::new().unwrap(), Instant::now());
    let write = || {
        let stolen = start.elapsed().as_millis() * 6 / 100;
        let line = |line: &str| match line.split(' ').next() {
            Some(cpu) if cpu.starts_with("cpu") => format!("{cpu} 0 0 0 0 0 0 0 {stolen:09} 0 0\n"),
            _ => format!("{line}\n"),
        };
        let text = String::from_iter(real.lines().map(line));
        stat.as_file().write_all_at(text.as_bytes(), 0).unwrap();
    };
    write();
    let script = format!("mount --bind {} /proc/stat", stat.path().display());
    std::thread::scope(|scope| {
        let explaining = scope.spawn(move || explain_after(&script, &busy));
        while !explaining.is_finished() {
            write();
            std::thread::sleep(Duration::from_millis(10));
        }
        let text = only("cpu-starved", &explaining.join().unwrap());
        assert!(
            text.contains("Steal time") && text.contains("virtual machine"),
            "{text}"
        );
    });
}
