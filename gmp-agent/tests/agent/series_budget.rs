//! Who loses series on a host that has too many.

use crate::programs::{self, AGENT};
use std::process::Command;
use testkit::{Agent, Child, eventually, need};

#[test]
fn beside_120_idle_processes_the_busy_one_keeps_everything_and_all_keep_what_alerts_read() {
    need!(need::root());
    let [oracle, incidents] = [
        need!(programs::go("oracle")),
        need!(programs::go("incidents")),
    ];
    let idle = |_| Child::ready(Command::new(&oracle).env("GOMAXPROCS", "4"));
    let mut children = Vec::from_iter((0..120).map(idle));
    let mut busy = Command::new("nice");
    busy.arg(incidents).arg("busy").env("GOMAXPROCS", "1");
    let busy = children.push_mut(Child::ready(&mut busy)).pid();
    let agent = Agent::serve(AGENT, &Vec::from_iter(children.iter().map(Child::pid)));

    let scrape = eventually("all are watched, and the busy one has everything", || {
        let scrape = agent.scrape();
        let has_everything = scrape.of(busy)?.has("gmp_p_runqueue_length");
        let is_cut = scrape.sum("gmp_agent_dropped_series") > 0.0;
        (scrape.sum("gmp_process_info") == 121.0 && is_cut && has_everything).then_some(scrape)
    });
    assert!(scrape.0.len() <= 20_000);
    assert!(scrape.of(busy).unwrap().has("gmp_futex_wait_seconds_count"));
    for histogram in [
        "runqueue_depth",
        "schedule_latency_seconds",
        "timer_lateness_seconds",
    ] {
        assert_eq!(scrape.all(&format!("gmp_{histogram}_count")).count(), 121);
    }
}
