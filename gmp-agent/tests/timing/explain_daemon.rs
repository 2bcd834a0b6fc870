//! `gmp_finding`: the same rules, run all the time.

use crate::programs::{self, AGENT};
use rustix::process::Signal;
use std::process::Command;
use std::time::Instant;
use testkit::cgroup::Cgroup;
use testkit::scenarios::start;
use testkit::{Agent, Child, Scrape, need};

fn raised(scrape: &Scrape) -> Vec<&str> {
    let raised = scrape
        .all("gmp_finding")
        .filter(|sample| sample.value == 1.0);
    Vec::from_iter(raised.map(|sample| &*sample.labels["cause"]))
}

#[test]
fn a_finding_is_raised_while_its_cause_lasts_and_cleared_afterwards() {
    let program = need!(programs::go("variants"));
    let (tight, ample) = (
        need!(Cgroup::with_quota(0.2)),
        need!(Cgroup::with_quota(64.0)),
    );
    let [leaking, idle, throttled] =
        ["leak-tickers", "ok-idle", "ok-pingpong"].map(|name| start(&program, name));
    tight.add(throttled.pid());
    let agent = Agent::serve(AGENT, &[leaking.pid(), idle.pid(), throttled.pid()]);

    let checked = agent.until(idle.pid(), "it is checked", |all| all.has("gmp_finding"));
    assert_eq!(checked.all("gmp_finding").count(), 14);
    assert_eq!(checked.sum("gmp_finding"), 0.0);
    agent.until(throttled.pid(), "the quota is named", |all| {
        raised(all) == ["cpu-quota"]
    });
    ample.add(throttled.pid());
    agent.until(leaking.pid(), "the leak is named", |all| {
        raised(all) == ["goroutine-leak"]
    });
    agent.until(throttled.pid(), "the quota is cleared", |all| {
        assert_eq!(raised(&agent.process(leaking.pid())), ["goroutine-leak"]);
        all.with("cause", "cpu-quota").sum("gmp_finding") == 0.0
    });
}

#[test]
fn the_ps_of_a_stopped_process_are_not_busy_and_its_finding_ends_when_it_continues() {
    let program = start(&need!(programs::go("variants")), "ok-pingpong");
    let (agent, pid) = (Agent::serve(AGENT, &[program.pid()]), program.pid());
    program.signal(Signal::STOP);
    let before = agent.until(pid, "it is named", |all| raised(all) == ["stopped"]);
    let after = agent.until(pid, "it is sampled", |all| {
        all.since(&before).sum("gmp_runqueue_depth_count") > 1000.0
    });
    assert_eq!(after.since(&before).sum("gmp_p_busy_seconds_total"), 0.0);
    program.signal(Signal::CONT);
    let later = agent.until(pid, "it is cleared", |all| raised(all).is_empty());
    assert!(later.since(&after).sum("gmp_p_busy_seconds_total") > 1.0);
}

/// A process that is wholly stuck never runs, so nothing prompts another look at it.
#[test]
fn waits_are_named_even_in_a_process_that_never_runs() {
    let (go, gmp) = (
        need!(programs::go("cases")),
        testkit::rust::example("incident"),
    );
    let cases = [
        (&go, "lock-order", &["deadlock"][..]),
        (&go, "no-unlock", &["deadlock"]),
        (&go, "sql-pool", &["back-pressure"]),
        (&go, "log-pipe", &["lock-contention"]),
        (&go, "ok-clients", &[]),
        (&go, "ok-workers", &[]),
        (&gmp, "lock-order", &["deadlock"]),
        (&gmp, "slow-consumer", &["back-pressure"]),
    ];
    let running =
        cases.map(|(program, name, _)| Child::ready(Command::new(program).args([name, "200"])));
    let agents = running
        .each_ref()
        .map(|child| Agent::serve(AGENT, &[child.pid()]));
    for ((child, agent), (_, name, causes)) in running.iter().zip(&agents).zip(cases) {
        agent.until(child.pid(), name, |all| {
            all.has("gmp_finding") && raised(all) == causes
        });
    }
}

/// Beside so many, an idle process is observed seldom and most of its wake-ups are not read.
#[test]
fn among_a_hundred_light_processes_few_are_read_and_trouble_is_still_named() {
    testkit::not_in_the_vm!();
    let program = need!(programs::go("oracle"));
    let mut programs = Vec::from_iter((0..100).map(|_| Child::ready(&mut Command::new(&program))));
    programs
        .iter_mut()
        .for_each(|program| drop(program.ask("doze 300")));
    let pids = Vec::from_iter(programs.iter().map(Child::pid));
    let agent = Agent::serve(AGENT, &pids);
    agent.until(pids[99], "it is checked", |all| all.has("gmp_finding"));

    let (start, before) = (Instant::now(), agent.scrape());
    programs[0].signal(Signal::STOP);
    programs[1].ask("sprawl 100 0");
    agent.until(pids[0], "it is named", |all| raised(all) == ["stopped"]);
    agent.until(pids[1], "it is named", |all| {
        raised(all) == ["thread-growth"]
    });
    let (all, wakes) = (agent.scrape(), start.elapsed().as_secs_f64() / 0.3 * 100.0);
    assert_eq!(all.all("gmp_process_info").count(), 100);
    if all.sum("gmp_agent_ebpf_enabled") == 1.0 {
        let reads = all.since(&before).sum("gmp_agent_samples_total");
        assert!(reads < 0.5 * wakes, "{reads} reads for {wakes} wake-ups");
    }
}
