//! docs/metrics.md against a real scrape of both runtimes.

use crate::programs::{self, AGENT, scenario};
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use testkit::cgroup::Cgroup;
use testkit::{Agent, Child, Scrape, need};

const PAGE: &str = include_str!("../../../docs/metrics.md");

/// Each metric's type, and its labels but for those that the page names once for all.
type Catalog = BTreeMap<String, (String, BTreeSet<String>)>;

fn documented() -> Catalog {
    let rows = PAGE
        .lines()
        .map(|row| Vec::from_iter(row.split('|').map(str::trim)));
    let entry = |cells: Vec<&str>| {
        let labels = cells[3]
            .split('`')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect();
        (cells[1].trim_matches('`').into(), (cells[2].into(), labels))
    };
    rows.filter(|cells| cells.len() > 5 && cells[1].starts_with("`gmp_"))
        .map(entry)
        .collect()
}

fn exported(text: &str) -> Catalog {
    let scrape = Scrape::parse(text);
    let entry = |(name, kind): (&str, &str)| {
        let series = if kind == "histogram" {
            format!("{name}_count")
        } else {
            name.into()
        };
        let labels = scrape
            .all(&series)
            .flat_map(|sample| sample.labels.keys().cloned());
        let own = labels.filter(|label| !["service", "runtime", "replica"].contains(&&**label));
        (name.into(), (kind.into(), own.collect()))
    };
    let types = text
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    types.map(entry).collect()
}

#[test]
fn it_lists_exactly_what_is_exported_and_a_quota_shows() {
    let (quota, incident) = (
        need!(Cgroup::with_quota(0.25)),
        need!(programs::go("incidents")),
    );
    let (go, gmp) = (
        Child::ready(Command::new(incident).arg("busy")),
        scenario("goroutines 5"),
    );
    quota.add(go.pid());
    let agent = Agent::serve(AGENT, &[go.pid(), gmp.pid()]);
    let throttled = agent.until(go.pid(), "it is throttled and diagnosed", |process| {
        process.sum("gmp_cpu_throttled_seconds_total") > 0.0 && process.has("gmp_finding")
    });
    assert_eq!(throttled.sum("gmp_cpu_limit_cores"), 0.25);

    let text = agent.get("/metrics");
    let (documented, exported) = (documented(), exported(&text));
    for name in documented.keys().chain(exported.keys()) {
        assert_eq!(documented.get(name), exported.get(name), "{name}");
    }

    let (only_gmp, _) = PAGE
        .split_once("## gmp-runtime only")
        .unwrap()
        .1
        .split_once("\n## ")
        .unwrap();
    let names =
        |pid| BTreeSet::from_iter(agent.process(pid).0.into_iter().map(|sample| sample.name));
    for name in names(gmp.pid()).difference(&names(go.pid())) {
        let family = name
            .trim_end_matches("_bucket")
            .trim_end_matches("_sum")
            .trim_end_matches("_count");
        assert!(only_gmp.contains(&format!("`{family}`")), "Go lacks {name}");
    }
}
