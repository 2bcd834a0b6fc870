//! A finding is data. Its sentences are made only when someone asks for them.

use super::rules::rule;
use super::{Cause, Figures, Suspects};
use crate::facts::{Frame, Neighbour, Runtime, Stack};
use crate::words::{count, number, percent, sentences};
use gmp_abi::GStatus;
use std::sync::Arc;

/// The most frames that a sentence shows of a stack.
const FRAMES: usize = 3;

/// A cause that holds for a process.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong.
    pub cause: Cause,
    /// The window in which it held.
    pub figures: Arc<Figures>,
    /// The code responsible, the likeliest first. Empty until [`Self::blame`].
    pub code: Vec<Code>,
    /// The other processes responsible, the busiest first. Likewise.
    pub neighbours: Vec<Neighbour>,
}

/// Goroutines that have a part in a finding.
#[derive(Clone, Debug)]
pub struct Code {
    /// Their part.
    pub role: Role,
    /// Whether that was seen or inferred.
    pub certainty: Certainty,
    /// How many they are; for [`Role::Running`], how often they were seen.
    pub count: u64,
    /// Their share of all those in that role.
    pub share: f64,
    /// What they do.
    pub status: GStatus,
    /// Why they wait, in the runtime's words.
    pub reason: Option<Arc<str>>,
    /// Where they are.
    pub stack: Stack,
}

/// The part that goroutines have in a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// They keep what others need.
    Holder,
    /// They are held up.
    Waiter,
    /// They use the CPU.
    Running,
}

/// How well a [`Role`] is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// It was read from the process.
    Proven,
    /// It is inferred.
    Likely,
}

impl Finding {
    pub(crate) fn new(cause: Cause, figures: Arc<Figures>) -> Self {
        Self {
            cause,
            figures,
            code: Vec::new(),
            neighbours: Vec::new(),
        }
    }

    /// Picks out the code, or the other processes, responsible.
    pub fn blame(&mut self, suspects: &Suspects) {
        self.code = (rule(self.cause).code)(&self.figures, suspects);
        if self.cause == Cause::CpuStarved {
            self.neighbours = suspects.neighbours.clone();
        }
    }

    /// The figures behind it and whatever is blamed, in sentences.
    pub fn evidence(&self) -> String {
        let rule = rule(self.cause);
        sentences([Some((rule.evidence)(&self.figures)), (rule.culprit)(self)])
    }

    /// What to do, in the words of this runtime.
    pub fn advice(&self, runtime: Runtime) -> String {
        (rule(self.cause).advice)(&self.figures, runtime.terms())
    }

    fn list(&self, role: Role, describe: fn(&Code) -> String) -> Option<String> {
        let listed = Vec::from_iter(self.code.iter().filter(|c| c.role == role).map(describe));
        (!listed.is_empty()).then(|| listed.join("; "))
    }

    /// Where the waiters stand: `399 in main.update (ledger.go:24)`.
    pub(super) fn places(&self) -> Option<String> {
        self.list(Role::Waiter, |c| {
            format!("{} {}", number(c.count as f64), c.place())
        })
    }

    /// Where those in this role began.
    pub(super) fn origins(&self, role: Role) -> Option<String> {
        self.list(role, |c| {
            format!("{} of {}", count(c.count as f64, "goroutine"), c.origin())
        })
    }

    /// A sentence on where those that run began.
    pub(super) fn runners(&self) -> Option<String> {
        let shares = self.list(Role::Running, |c| {
            format!("{} to {}", percent(c.share), c.origin())
        })?;
        Some(format!("The running time goes: {shares}."))
    }
}

impl Code {
    /// Their function, and the place that started them.
    pub(super) fn origin(&self) -> String {
        let origin = &self.stack.origin;
        let function = origin.function.as_deref().unwrap_or("an unknown function");
        match &origin.created_by {
            Some(creator) => format!("{function}, started by {}", call(creator)),
            None => function.into(),
        }
    }

    /// The first frames of the program's own in their stack, or else where they began.
    pub(super) fn place(&self) -> String {
        let (site, frames) = (self.stack.site(), &self.stack.frames);
        let Some(at) = frames.iter().position(|frame| Some(frame) == site) else {
            return format!("in {}", self.origin());
        };
        let blocked_in = frames[..at]
            .last()
            .filter(|_| self.status == GStatus::Syscall);
        let calls = blocked_in
            .map(|frame| frame.function.to_string())
            .into_iter();
        let calls = calls.chain(frames[at..].iter().take(FRAMES).map(call));
        format!("in {}", Vec::from_iter(calls).join(", called from "))
    }
}

fn call(frame: &Frame) -> String {
    match &*frame.function {
        "" => frame.position(),
        function => format!("{function} ({})", frame.position()),
    }
}
