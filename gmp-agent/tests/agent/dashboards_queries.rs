//! The queries in the committed dashboards, run as Grafana would run them.

use serde_json::Value;
use testkit::prometheus::{Prometheus, Series};

/// The dashboards' time range.
pub const RANGE_SECONDS: u64 = 10;

/// One query of one panel.
pub struct Query {
    /// The dashboard, the panel's title and the query's letter, such as `service/Threads/A`.
    pub name: String,
    /// What the panel prints when it is empty, which names the runtime that it is for, if any.
    pub when_absent: String,
    pub expr: String,
    unit: String,
    is_signed: bool,
    is_instant: bool,
    legend: String,
}

pub fn dashboard(name: &str) -> Value {
    let path = testkit::root().join(format!("dashboards/grafana/gmp-{name}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Every query of the dashboard `name`.
pub fn queries(name: &str) -> Vec<Query> {
    let mut queries = Vec::new();
    for panel in list(&dashboard(name)["panels"]) {
        let field = &panel["fieldConfig"]["defaults"];
        for (column, target) in list(&panel["targets"]).iter().enumerate() {
            // A table gives each column its unit in an override.
            let own_unit = &panel["fieldConfig"]["overrides"][column]["properties"][0]["value"];
            queries.push(Query {
                name: [name.into(), text(&panel["title"]), text(&target["refId"])].join("/"),
                when_absent: text(&field["noValue"]),
                expr: text(&target["expr"]),
                unit: text(if own_unit.is_string() {
                    own_unit
                } else {
                    &field["unit"]
                }),
                is_signed: text(&target["expr"]).contains("deriv("),
                is_instant: target["instant"] == true,
                legend: text(&target["legendFormat"]),
            });
        }
    }
    assert!(!queries.is_empty());
    queries
}

/// `expr` with `service` chosen, and "All" for the other variables.
pub fn interpolate(expr: &str, service: &str) -> String {
    let all = ["$job", "$instance", "$replica"].iter();
    let expr = all
        .fold(expr.to_owned(), |expr, name| expr.replace(name, ".+"))
        .replace("$service", service)
        .replace("$__rate_interval", "4s")
        .replace("$__range", &format!("{RANGE_SECONDS}s"));
    assert!(!expr.contains('$'), "an unknown variable: {expr}");
    expr
}

impl Query {
    /// The series that Grafana would draw. It fails if a value is impossible for the panel's unit,
    /// or a series lacks a label that the legend prints.
    pub fn run(&self, prometheus: &Prometheus, service: &str) -> Vec<Series> {
        let expr = interpolate(&self.expr, service);
        let mut result = match self.is_instant {
            true => prometheus.query(&expr),
            false => prometheus.query_range(&expr, RANGE_SECONDS),
        };
        // NaN is the quantile of nothing, and draws as a gap.
        result
            .iter_mut()
            .for_each(|series| series.values.retain(|value| !value.is_nan()));
        result.retain(|series| !series.values.is_empty());

        let highest = self.highest_possible();
        let possible = if self.is_signed { -highest } else { 0.0 }..=highest;
        for series in &result {
            let name = &self.name;
            let is_possible = series.values.iter().all(|value| possible.contains(value));
            assert!(is_possible, "{name} for {service}: {series:?}");
            for (label, _) in self
                .legend
                .split("{{")
                .filter_map(|rest| rest.split_once("}}"))
            {
                assert!(series.labels.contains_key(label), "{name} lacks {label}");
            }
        }
        result
    }

    fn highest_possible(&self) -> f64 {
        match self.unit.as_str() {
            // A reading is up to a second older than its scrape, and the window is only four.
            "percentunit" => 2.0,
            "s" => 60.0,
            "short" => 1e5,
            "cps" => 1e9,
            "bytes" => 1e9,
            unit => panic!("{}: the unit {unit:?} is not known", self.name),
        }
    }
}
