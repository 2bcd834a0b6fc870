//! `explain` on freezers and quotas, in whichever versions of cgroups the kernel has.

use crate::programs::{
    self, AGENT, agent_without_ebpf, causes, explain, explain_after, explain_with, only, says,
    scenario,
};
use rustix::process::Signal;
use std::process::Command;
use testkit::cgroup::Cgroup;
use testkit::scenarios::start;
use testkit::{Child, need};

#[test]
fn a_stopped_traced_or_frozen_process_is_named_so_with_or_without_ebpf() {
    let [incidents, variants] = [
        need!(programs::go("incidents")),
        need!(programs::go("variants")),
    ];
    let freezers = need!(Cgroup::freezers());
    let explained = |subject: &Child| {
        [Command::new(AGENT), agent_without_ebpf()].map(|agent| explain_with(agent, subject, 1))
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
    says("cpu-quota", "parent cgroup's quota of 0.6", &explain(busy));

    // As from inside a container, which sees its own cgroup and none above.
    let (own, top) = (
        group.path().display(),
        parent.path().parent().unwrap().display(),
    );
    let inside = explain_after(&format!("mount --bind {own} {top}"), busy);
    assert!(!only("cpu-quota", &inside).contains("0.5"), "{inside}");
}
