//! The committed dashboards against their source, and their page against the agent.
//! `dashboards_live` runs their queries.

use crate::dashboards_queries::{dashboard, interpolate, list, queries, text};
use crate::programs::{self, AGENT, scenario};
use serde_json::json;
use std::process::Command;
use testkit::{Agent, Child, need};

#[test]
fn the_json_is_what_its_source_builds() {
    need!(testkit::npm::run("dashboards", "check"));
}

#[test]
fn tables_leave_labels_as_text_and_heat_maps_give_their_reason_where_grafana_keeps_it() {
    let dashboards = ["fleet", "service", "agent"].map(dashboard);
    for panel in dashboards.iter().flat_map(|page| list(&page["panels"])) {
        let (title, defaults) = (&panel["title"], &panel["fieldConfig"]["defaults"]);
        if panel["type"] == "table" {
            assert_eq!(defaults["unit"], "string", "{title}");
        } else if panel["type"] == "heatmap" {
            let says_why = text(&panel["description"]).contains("If it is empty");
            assert!(says_why && defaults["noValue"].is_null(), "{title}");
        }
    }
}

#[test]
fn threads_that_change_state_and_a_shared_quota_are_counted_once() {
    let process = |replica| format!(r#"job="j", instance="h", service="api", replica="{replica}""#);
    let mut series = vec![
        (
            format!(r#"gmp_threads{{{}, state="idle"}}"#, process(0)),
            "300 0 300 0 300",
        ),
        (
            format!(r#"gmp_threads{{{}, state="syscall"}}"#, process(0)),
            "0 300 0 300 0",
        ),
    ];
    for (replica, cgroup) in [(0, 7), (1, 7), (2, 8)] {
        let labels = process(replica);
        series.push((format!("gmp_cpu_limit_cores{{{labels}}}"), "2+0x4"));
        series.push((
            format!(r#"gmp_cpu_limit_info{{{labels}, cgroup="{cgroup}"}}"#),
            "1+0x4",
        ));
    }
    let expect = |name: &str, labels, value| {
        let mut all = ["fleet", "service"].into_iter().flat_map(queries);
        let expr = interpolate(
            &all.find(|query| query.name == name).expect(name).expr,
            "api",
        );
        json!({"expr": expr, "eval_time": "4s", "exp_samples": [{"labels": labels, "value": value}]})
    };
    let series = series
        .iter()
        .map(|(series, values)| json!({"series": series, "values": values}));
    let case = json!({"evaluation_interval": "1s", "tests": [{
        "interval": "1s",
        "input_series": Vec::from_iter(series),
        "promql_expr_test": [
            expect("fleet/Threads/A", r#"{service="api"}"#, 300),
            expect("service/CPU cores/C", "{}", 4),
        ],
    }]});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, case.to_string()).unwrap();
    let mut promtool = Command::new(need!(testkit::prometheus::promtool()));
    testkit::output(promtool.args(["test", "rules"]).arg(file.path()));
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
