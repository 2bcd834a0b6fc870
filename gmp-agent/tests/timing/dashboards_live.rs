//! Every panel and rule, on a real Prometheus that scrapes real incidents of both runtimes.

use crate::dashboards_queries::{
    Query, RANGE_SECONDS, dashboard, interpolate, list, queries, text,
};
use crate::programs::{self, AGENT};
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use testkit::cgroup::Cgroup;
use testkit::prometheus::{self, Prometheus};
use testkit::{Agent, Child, eventually, need, output, rust};

const RUNTIMES: [&str; 2] = ["go", "gmp"];
/// The two that are overloaded also share a small quota, which leaves CPU for the rest.
const INCIDENTS: [&str; 4] = ["convoy", "leak", "churn", "overload"];

/// What a query must show at some time for an incident, on either runtime unless it names one. None
/// of it depends on how fast the machine is.
#[rustfmt::skip]
const SIGNS: &[(&str, &str, RangeInclusive<f64>)] = &[
    ("go-overload", "service/Mean run queue of each P/A", 10.0..=300.0),
    ("go-overload", "service/Run queue of each P/A", 10.0..=257.0),
    // Under a quota its runs outlast their slices, so most of the queue is in the global backlog.
    ("gmp-overload", "service/Mean run queue of each P/A", 0.5..=300.0),
    ("gmp-overload", "service/Run queue of each P/A", 1.0..=257.0),
    ("overload", "service/Global run queue/A", 100.0..=3000.0),
    ("overload", "service/Findings/A", 1.0..=1.0),
    ("overload", "service/Scheduling latency/B", 0.05..=4.3),
    ("overload", "service/Pressure/A", 0.9..=1.1),
    ("overload", "service/Runnable goroutines per P/A", 100.0..=1500.0),
    ("overload", "service/Busy time of each P/A", 0.9..=1.1),
    ("overload", "service/CPU cores/B", 2.0..=2.0),
    ("overload", "service/CPU cores/C", 0.2..=0.2),
    ("overload", "service/Throttled/A", 0.25..=100.0),
    ("overload", "service/Kernel wait per time slice/A", 0.002..=1.0),
    ("overload", "service/Processes/B", 2.0..=2.0),
    ("overload", "fleet/Services by pressure/A", 0.9..=1.1),
    ("overload", "fleet/Runnable per P/A", 100.0..=1500.0),
    ("overload", "fleet/Mean latency/A", 0.005..=60.0),
    ("convoy", "service/Goroutines waiting for a mutex/A", 100.0..=500.0),
    ("convoy", "service/Waiting goroutines/A", 100.0..=500.0),
    ("convoy", "service/Goroutines/A", 400.0..=500.0),
    ("convoy", "fleet/Mutex waiters/A", 100.0..=500.0),
    ("leak", "service/Goroutines started/A", 10.0..=1000.0),
    ("leak", "fleet/Goroutine growth/A", 10.0..=1000.0),
    ("churn", "service/Futex waits/A", 10.0..=1e6),
    ("churn", "service/Spinning threads/A", 1e-4..=2.0),
];

/// The alerts that an incident must set off, and one that it must not.
const ALERTS: [(&str, &str, bool); 5] = [
    ("overload", "GmpCpuThrottled", true),
    ("overload", "GmpSchedulerOverloaded", true),
    ("convoy", "GmpLockContention", true),
    ("overload", "GmpLockContention", false),
    ("leak", "GmpSchedulerOverloaded", false),
];

#[test]
fn incidents_of_both_runtimes_fill_every_panel_and_set_off_their_alerts() {
    testkit::not_in_the_vm!();
    let quota = need!(Cgroup::with_quota(0.2));
    let programs = [need!(programs::go("incidents")), rust::example("incident")];
    let folder = tempfile::tempdir().unwrap();
    let (mut children, mut config) = (Vec::new(), String::new());
    for incident in INCIDENTS {
        for (runtime, program) in RUNTIMES.iter().zip(&programs) {
            let name = format!("{runtime}-{incident}");
            let child = start(program, &folder.path().join(&name), incident);
            if incident == "overload" {
                quota.add(child.pid());
            }
            children.push(child);
            // Without a rule they would all be named after the unit that runs the test, if any.
            config += &format!("[[service]]\nmatch = '{name}'\nname = '{name}'\n");
        }
    }
    fs::write(folder.path().join("config.toml"), config).unwrap();
    let agent = Agent::start(
        Command::new(AGENT)
            .current_dir(&folder)
            .args(["serve", "--config=config.toml"])
            .args(
                children
                    .iter()
                    .map(|child| format!("--pid={}", child.pid())),
            ),
    );
    let prometheus = need!(scrape(&agent));

    let services = |runtime| INCIDENTS.map(|incident| format!("{runtime}-{incident}"));
    until_no_faults(|faults| {
        for runtime in RUNTIMES {
            faults.extend(wrongly_filled(&prometheus, runtime, &services(runtime)));
            faults.extend(missing_signs(&prometheus, runtime));
        }
        faults.extend(empty_across_the_fleet(&prometheus));
    });
    promtool_accepts(&agent);
}

#[test]
fn the_demo_fills_the_service_dashboard() {
    need!(need::root());
    let demo = Agent::start(Command::new(AGENT).arg("demo"));
    let prometheus = need!(scrape(&demo));
    let has_a_quota = demo.scrape().has("gmp_cpu_limit_cores");
    until_no_faults(|faults| {
        faults.extend(wrongly_filled(&prometheus, "gmp", &["demo".into()]));
        faults.retain(|fault| has_a_quota || !fault.starts_with("service/CPU cores/C"));
    });
    promtool_accepts(&demo);
}

/// Starts an incident on two Ps, from a copy of `program`. It gives way to the agent and Prometheus.
fn start(program: &Path, copy: &Path, incident: &str) -> Child {
    output(Command::new("cp").args([program, copy]));
    let mut nice = Command::new("nice");
    nice.envs([("GOMAXPROCS", "2"), ("GMP_MAXPROCS", "2")]);
    Child::ready(nice.arg(copy).args([incident, "600"]))
}

/// A Prometheus that has scraped `agent` for most of the dashboards' time range.
fn scrape(agent: &Agent) -> Result<Prometheus, need::Missing> {
    let prometheus = Prometheus::scraping(&[agent.address()])?;
    let enough = format!(
        "count_over_time(gmp_process_info[1m]) >= {}",
        RANGE_SECONDS / 2
    );
    eventually("Prometheus has scraped it", || {
        prometheus.query(&enough).pop()
    });
    Ok(prometheus)
}

/// Like `eventually`, and it says what was still wrong.
#[track_caller]
fn until_no_faults(find: impl Fn(&mut Vec<String>)) {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let mut faults = Vec::new();
        find(&mut faults);
        if faults.is_empty() {
            return;
        }
        assert!(Instant::now() < deadline, "{}", faults.join("\n"));
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// Whether a process of `runtime` feeds the query.
fn is_for(runtime: &str, query: &Query) -> bool {
    match query.when_absent.as_str() {
        "Go only" => runtime == "go",
        "gmp-runtime only" => runtime == "gmp",
        _ => runtime == "gmp" || !query.expr.contains("gmp_handoffs_total"),
    }
}

/// The service dashboard's queries that are empty for all of `services`, or not as they claim.
fn wrongly_filled(prometheus: &Prometheus, runtime: &str, services: &[String]) -> Vec<String> {
    let fault = |query: Query| {
        let filled = services
            .iter()
            .filter(|name| !query.run(prometheus, name).is_empty())
            .count();
        let is_right = (filled > 0) == is_for(runtime, &query);
        (!is_right).then(|| format!("{} is filled by {filled} {runtime} services", query.name))
    };
    queries("service").into_iter().filter_map(fault).collect()
}

fn missing_signs(prometheus: &Prometheus, runtime: &str) -> Vec<String> {
    let queries: Vec<_> = ["service", "fleet"].into_iter().flat_map(queries).collect();
    let mut faults = Vec::new();
    for (incident, name, expected) in SIGNS {
        let service = match incident.split_once('-') {
            None => format!("{runtime}-{incident}"),
            Some((only, _)) if only == runtime => incident.to_string(),
            Some(_) => continue,
        };
        let query = queries
            .iter()
            .find(|query| query.name == *name)
            .expect(name);
        let mut result = query.run(prometheus, &service);
        result.retain(|series| series.labels.get("service").is_none_or(|s| *s == service));
        let mut values = result.iter().flat_map(|series| &series.values);
        if !values.any(|value| expected.contains(value)) {
            faults.push(format!(
                "{name} for {service} is not {expected:?}: {result:?}"
            ));
        }
    }
    for (incident, alert, expected) in ALERTS {
        let active = format!(r#"ALERTS{{alertname="{alert}", service="{runtime}-{incident}"}}"#);
        if prometheus.query(&active).is_empty() == expected {
            faults.push(format!("{active} should be {expected}"));
        }
    }
    faults
}

/// The other dashboards' queries, the variables, annotations and recording rules that give nothing.
fn empty_across_the_fleet(prometheus: &Prometheus) -> Vec<String> {
    let panels = ["fleet", "agent"].into_iter().flat_map(queries);
    let empty = panels.filter(|query| query.run(prometheus, "").is_empty());
    let mut empty: Vec<_> = empty.map(|query| query.name).collect();

    let mut exprs = Vec::new();
    for dashboard in ["fleet", "service", "agent"].map(dashboard) {
        exprs.extend(
            list(&dashboard["annotations"]["list"])
                .iter()
                .map(|a| text(&a["expr"])),
        );
        for variable in list(&dashboard["templating"]["list"]) {
            let query = text(&variable["query"]);
            let arguments = query
                .strip_prefix("label_values(")
                .and_then(|q| q.strip_suffix(')'));
            if let Some((series, label)) = arguments.and_then(|both| both.rsplit_once("}, ")) {
                exprs.push(format!(r#"{series}, {label}!=""}}"#));
            } else if let Some((metric, label)) = arguments.and_then(|both| both.split_once(", ")) {
                exprs.push(format!(r#"{metric}{{{label}!=""}}"#));
            }
        }
    }
    for group in list(&prometheus.api("rules", &[])["groups"]) {
        for rule in list(&group["rules"]) {
            assert_ne!(rule["health"], "err", "{rule}");
            exprs.extend((rule["type"] == "recording").then(|| text(&rule["name"])));
        }
    }
    let exprs = exprs.iter().map(|expr| interpolate(expr, "go-overload"));
    empty.extend(exprs.filter(|expr| prometheus.query_range(expr, 120).is_empty()));
    empty
        .iter()
        .map(|name| format!("{name} is empty"))
        .collect()
}

fn promtool_accepts(agent: &Agent) {
    let scrape = tempfile::NamedTempFile::new().unwrap();
    fs::write(&scrape, agent.get("/metrics")).unwrap();
    let mut promtool = Command::new(need!(prometheus::promtool()));
    output(
        promtool
            .args(["check", "metrics"])
            .stdin(scrape.reopen().unwrap()),
    );
}
