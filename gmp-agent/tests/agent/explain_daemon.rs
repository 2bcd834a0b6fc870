//! `gmp_finding`: the same rules, run all the time.

use crate::explain_cases::start;
use crate::programs::{self, AGENT};
use testkit::cgroup::Cgroup;
use testkit::{Agent, Scrape, need};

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
    assert_eq!(checked.all("gmp_finding").count(), 10);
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
