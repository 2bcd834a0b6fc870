//! The recording rules and alerts, on series made up for them. `dashboards_live` has real ones.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use testkit::{need, output, prometheus, root};

fn folder() -> PathBuf {
    root().join("dashboards/prometheus")
}

fn case_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(folder().join("tests")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Each alert's name and the rest of its definition.
fn alerts() -> Vec<(String, String)> {
    let text = fs::read_to_string(folder().join("alerts.yml")).unwrap();
    let alerts: Vec<_> = (text.split("- alert: ").skip(1))
        .map(|rule| rule.split_once('\n').unwrap())
        .map(|(name, rest)| (name.to_owned(), rest.to_owned()))
        .collect();
    assert!(!alerts.is_empty());
    alerts
}

#[test]
fn the_sample_configuration_and_its_rules_are_valid() {
    let promtool = need!(prometheus::promtool());
    let config = folder().join("prometheus.yml");
    let report = output(Command::new(promtool).args(["check", "config"]).arg(config));
    assert!(report.contains("2 rule files found"), "{report}");
}

#[test]
fn the_rules_pass_their_cases() {
    let mut promtool = Command::new(need!(prometheus::promtool()));
    output(promtool.args(["test", "rules"]).args(case_files()));
}

#[test]
fn every_alert_has_a_case_that_fires_and_one_that_stays_quiet() {
    let read = |path| fs::read_to_string(path).unwrap();
    let cases: String = case_files().into_iter().map(read).collect();
    for (name, _) in alerts() {
        let stays_quiet: Vec<bool> = (cases.split(&format!("- alertname: {name}\n")).skip(1))
            .map(|case| case.split_once("exp_alerts:").unwrap().1.starts_with(" []"))
            .collect();
        assert!(stays_quiet.contains(&false), "{name} never fires");
        assert!(stays_quiet.contains(&true), "{name} is never quiet");
    }
}

#[test]
fn the_runbook_has_one_entry_for_each_alert_and_the_alert_links_to_it() {
    let runbook = fs::read_to_string(root().join("docs/runbook.md")).unwrap();
    let entries = runbook.lines().filter_map(|line| line.strip_prefix("### "));
    let alerts = alerts();
    let names = alerts.iter().map(|(name, _)| name);
    assert_eq!(entries.collect::<Vec<_>>(), names.collect::<Vec<_>>());
    for (name, definition) in &alerts {
        let link = format!("runbook.md#{}\n", name.to_lowercase());
        assert!(definition.contains(&link), "{name} lacks {link}");
    }
}

#[test]
fn every_cause_sets_off_an_alert_and_a_stop_silences_the_others() {
    let alerts = alerts();
    for cause in gmp_model::diagnosis::Cause::ALL.map(|cause| cause.name()) {
        let reads_it = |(_, rule): &&(String, String)| {
            let fires_on = rule.split("unless ignoring (cause)").next().unwrap();
            fires_on.contains(&format!(r#"{{cause="{cause}"}}"#))
        };
        let (name, rule) = alerts.iter().find(reads_it).expect(cause);
        assert!(rule.contains(r#"{cause="stopped"}"#), "{name}");
    }
}
