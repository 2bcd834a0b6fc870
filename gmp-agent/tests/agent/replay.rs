//! The rules, on the facts that `cargo xtask record` kept of every scenario.

use gmp_model::diagnosis::{Cause, Diagnosis, Examination, strength};
use testkit::scenarios::{self, Scenario};

/// A rule's signs must be so many times their thresholds where its cause holds, and so many times
/// under them in a healthy program. Otherwise another processor would tip them over.
const MARGIN: f64 = 1.2;

fn replay(scenario: &Scenario) -> Diagnosis {
    let file = std::fs::File::open(scenario.recording()).expect("it has been recorded");
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
    let facts: Examination = serde_json::from_str(&text).unwrap();
    facts.diagnose().unwrap()
}

#[test]
fn every_incident_is_named_with_its_code_and_the_healthy_have_no_finding() {
    let wrong = scenarios::all().into_iter().filter_map(|scenario| {
        let found = replay(&scenario).findings;
        let evidence = Vec::from_iter(found.iter().map(|found| found.evidence()));
        let found = found
            .iter()
            .zip(&evidence)
            .map(|(found, text)| (found.cause.name(), &**text));
        scenario.check(&Vec::from_iter(found)).err()
    });
    let wrong = Vec::from_iter(wrong);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_verdict_is_a_close_call() {
    let mut close = Vec::new();
    for scenario in scenarios::all() {
        let figures = replay(&scenario).figures;
        for cause in Cause::ALL {
            let strength = strength(cause, &figures).unwrap_or(0.0);
            if cause.name() == scenario.cause && strength < MARGIN
                || scenario.cause.is_empty() && strength > 1.0 / MARGIN
            {
                close.push(format!("{scenario}: {} is {strength:.2}", cause.name()));
            }
        }
    }
    assert!(close.is_empty(), "{}", close.join("\n"));
}
