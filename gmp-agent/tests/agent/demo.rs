//! `demo`, with privilege and without.

use crate::programs::{AGENT, agent_without_ebpf};
use std::process::Command;
use testkit::{Agent, Scrape, eventually, need};

fn workload(agent: &Agent) -> u32 {
    let scrape = agent.scrape();
    assert_eq!(scrape.sum("gmp_process_info"), 1.0);
    scrape
        .with("service", "demo")
        .all("gmp_process_info")
        .next()
        .unwrap()
        .labels["pid"]
        .parse()
        .unwrap()
}

fn assert_ends(pid: u32) {
    let is_gone = || {
        procfs::process::Process::new(pid as i32)
            .and_then(|p| p.stat())
            .map_or(true, |s| s.state == 'Z')
    };
    eventually("the workload ends", || is_gone().then_some(()));
}

#[test]
fn the_kernel_programs_fill_its_metrics_and_its_workload_ends_with_it() {
    need!(need::root());
    let agent = Agent::start(Command::new(AGENT).arg("demo"));
    let pid = workload(&agent);
    let is_full = |process: &Scrape| {
        let idle = process.with("kind", "idle");
        let rising = [
            "gmp_p_runqueue_seconds_total",
            "gmp_spinning_seconds_total",
            "gmp_steal_size_count",
        ];
        rising.iter().all(|name| process.sum(name) > 0.0)
            && idle.sum("gmp_futex_wait_seconds_count") > 0.0
    };
    agent.until(
        pid,
        "queues, spinning, steals and futex waits are counted",
        is_full,
    );
    assert_eq!(agent.scrape().sum("gmp_agent_ebpf_enabled"), 1.0);
    drop(agent);
    assert_ends(pid);
}

#[test]
fn anyone_can_run_it_and_it_stops_on_time() {
    let mut agent = Agent::start(agent_without_ebpf().args(["demo", "--seconds=2"]));
    let pid = workload(&agent);
    assert!(agent.process(pid).has("gmp_p_runqueue_length"));
    assert!(agent.child.wait().success());
    assert_ends(pid);
}
