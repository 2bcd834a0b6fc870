//! Runs the rules, and tells causes from their symptoms.

use super::rules::{rule, strength};
use super::{Cause, Figures};

/// What the rules make of one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It cannot be checked, for this reason.
    Unchecked(&'static str),
    /// It does not hold.
    Clear,
    /// Its signs are there, and this other cause accounts for them.
    Symptom(Cause),
    /// It holds.
    Named,
}

/// A verdict for each of [`Cause::ALL`].
pub type Verdicts = [Verdict; Cause::ALL.len()];

/// The verdict on each of [`Cause::ALL`], from one window.
pub fn judge(figures: &Figures) -> Verdicts {
    weigh(figures, |_, strength| strength >= 1.0)
}

/// The same, where `shows` says whether a cause's signs are there, given how strong they are.
pub fn weigh(figures: &Figures, mut shows: impl FnMut(Cause, f64) -> bool) -> Verdicts {
    let shown = Cause::ALL.map(|cause| strength(cause, figures).map(|s| shows(cause, s)));
    let parent = |cause: Cause| {
        let accounts = |&other: &Cause| {
            // Nothing that a process shows while it cannot run is its own fault.
            let follows = other == Cause::Stopped || (rule(cause).follows_from)(figures, other);
            other != cause && shown[other as usize] == Ok(true) && follows
        };
        Cause::ALL.into_iter().find(accounts)
    };
    Cause::ALL.map(|cause| match shown[cause as usize] {
        Err(why) => Verdict::Unchecked(why),
        Ok(false) => Verdict::Clear,
        Ok(true) => {
            let chain = std::iter::successors(parent(cause), |&cause| parent(cause));
            let root = chain.take(Cause::ALL.len()).last();
            root.map_or(Verdict::Named, Verdict::Symptom)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnosis::Finding;
    use crate::facts::Runtime;

    /// Figures of every size, zero included, that need not fit together.
    fn arbitrary(random: &mut fastrand::Rng) -> Figures {
        let mut figures = serde_json::to_value(Figures::default()).unwrap();
        let mut number = || [0.0, 0.001, 0.04, 0.3, 1.0, 3.0, 100.0, 50_000.0][random.usize(..8)];
        for (name, value) in figures.as_object_mut().unwrap() {
            let is_trend = name.starts_with("parked")
                || name == "runnable"
                || name == "threads"
                || name == "growth";
            *value = match is_trend {
                true => serde_json::json!({
                    "first": number(), "last": number(), "seconds": 5.0, "error": number(), "is_steady": true,
                    "may_level_off": false
                }),
                false if name.starts_with("stuck") || name == "deadlocked" => {
                    serde_json::json!({"goroutines": number(), "seconds": number(), "is_proven": number() > 0.3})
                }
                false if name == "queue" => {
                    serde_json::json!({"goroutines": number(), "wait": {"about": number()}, "is_behind_lock": number() > 0.3})
                }
                false if name == "suspension" => serde_json::Value::Null,
                false if value.is_boolean() => (number() > 0.3).into(),
                false => number().into(),
            };
        }
        serde_json::from_value(figures).unwrap()
    }

    #[test]
    fn every_symptom_leads_to_a_finding_and_every_finding_can_be_told_in_its_runtimes_words() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let figures = arbitrary(&mut random);
            let verdicts = weigh(&figures, |_, _| random.bool());
            for verdict in verdicts {
                if let Verdict::Symptom(root) = verdict {
                    assert_eq!(verdicts[root as usize], Verdict::Named, "{figures:?}");
                }
            }
            let named = Cause::ALL.into_iter().zip(judge(&figures));
            for (cause, _) in named.filter(|&(_, verdict)| verdict == Verdict::Named) {
                let finding = Finding::new(cause, figures.clone().into());
                let (evidence, advice) = (finding.evidence(), finding.advice(Runtime::Gmp));
                assert!(
                    !advice.contains("GO") && !advice.contains("Go "),
                    "{advice}"
                );
                let advice = finding.advice(Runtime::Go);
                assert!(!advice.contains("GMP_"), "{advice}");
                assert!(
                    evidence.ends_with('.') && !evidence.contains("NaN"),
                    "{evidence}"
                );
            }
        }
    }
}
