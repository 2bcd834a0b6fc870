//! `explain` on causes outside the program: hidden quotas, neighbours and the hypervisor.

use crate::programs::{self, AGENT, explain, explain_after, only, report, says};
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::{Duration, Instant};
use testkit::cgroup::Cgroup;
use testkit::scenarios::start;
use testkit::{Child, Namespace, Resident, need};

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
    says("cpu-starved", "Set GOMAXPROCS to 2,", &explain(&wide));
}

#[test]
fn loops_that_have_lost_their_ps_are_long_running_and_not_starved() {
    let mut taskset = Command::new("taskset");
    taskset
        .args(["--cpu-list", "0,1"])
        .arg(programs::known())
        .args(["loops", "9"]);
    let loops = Child::ready(&mut taskset);
    says("long-running", "moving::loops", &explain(&loops));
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
