//! Runs the rules, and tells causes from their symptoms.

use super::rules::rule;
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
    let shown = Cause::ALL.map(|cause| (rule(cause).strength)(figures).map(|s| shows(cause, s)));
    let parent = |cause: Cause| {
        let accounts = |&other: &Cause| {
            other != cause
                && shown[other as usize] == Ok(true)
                && (rule(cause).follows_from)(figures, other)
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

/// The causes that hold, most serious first.
pub fn named(verdicts: &Verdicts) -> impl Iterator<Item = Cause> {
    (Cause::ALL.into_iter()).filter(|&cause| verdicts[cause as usize] == Verdict::Named)
}
