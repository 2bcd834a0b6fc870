//! The committed dashboards against their source, and their page against the agent.
//! `dashboards_live` runs their queries.

use crate::programs::{self, AGENT, scenario};
use std::process::Command;
use testkit::{Agent, Child, need};

#[test]
fn the_json_is_what_its_source_builds() {
    need!(testkit::npm::run("dashboards", "check"));
}

#[test]
fn the_page_gives_the_true_numbers_of_series() {
    need!(need::root());
    let page = std::fs::read_to_string(testkit::root().join("docs/dashboards.md")).unwrap();
    let go = Child::ready(&mut Command::new(need!(programs::go("oracle"))));
    let gmp = scenario("goroutines 5");
    let agent = Agent::serve(AGENT, &[go.pid(), gmp.pid()]);
    let row = |source, pid| {
        let mut scrape = agent.until(pid, "it is walked and diagnosed", |process| {
            process.has("gmp_goroutines_waiting") && process.has("gmp_finding")
        });
        // A machine can hide its cgroups. The page counts the throttling and its finding, and no limit.
        let is_of_quota = |name: &str| name.contains("throttled") || name.contains("cpu_limit");
        scrape.0.retain(|sample| !is_of_quota(&sample.name));
        let quota_finding = scrape.with("cause", "cpu-quota").0.len();
        let own = scrape.0.iter().filter(|s| !s.labels.contains_key("p"));
        let (own, per_p) = (
            own.count() - quota_finding + 2,
            scrape.with("p", "0").0.len(),
        );
        format!(
            "| {source} | {own}, and {per_p} for each P | {} |",
            own + 16 * per_p
        )
    };
    let scrape = agent.scrape();
    let own = scrape.0.iter().filter(|s| s.name.starts_with("gmp_agent_"));
    let of_prometheus = 5;
    for row in [
        row("a Go process", go.pid()),
        row("a gmp-runtime process", gmp.pid()),
        format!("for a target | {} |", own.count() + of_prometheus),
    ] {
        assert!(page.contains(&row), "docs/dashboards.md lacks: {row}");
    }
}
