//! A finding is data. Its sentences are made only when someone asks for them.

use super::activity::CALLS_OUT;
use super::rules::rule;
use super::{Cause, Figures, Suspects};
use crate::facts::{Frame, Neighbour, Object, Runtime, Stack, Wait, Why, short_name};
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
    /// What they wait on.
    pub wait: Option<Wait>,
    /// For those that others wait for: the evidence, and how many waits away from the first waiters they are.
    pub link: Option<(Why, usize)>,
}

gmp_abi::codes! {
    /// The part that goroutines have in a finding.
    Role {
        /// They keep what others need.
        Holder = "holder",
        /// They are held up.
        Waiter = "waiter",
        /// They take what others wait to hand over.
        Consumer = "consumer",
        /// They use the CPU.
        Running = "running",
    }
}

gmp_abi::codes! {
    /// How well a [`Role`] is known.
    Certainty {
        /// It was read from the process.
        Proven = "proven",
        /// It is inferred.
        Likely = "likely",
    }
}
gmp_abi::serde_by_name!(Role, Certainty);

impl From<Why> for Certainty {
    fn from(why: Why) -> Self {
        if why.is_proof() {
            Self::Proven
        } else {
            Self::Likely
        }
    }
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

    /// The figures behind it and whatever is blamed, as a list.
    pub fn points(&self) -> Vec<String> {
        let rule = rule(self.cause);
        let text = sentences([Some((rule.evidence)(&self.figures)), (rule.culprit)(self)]);
        text.lines().map(String::from).collect()
    }

    /// The same as one text.
    pub fn evidence(&self) -> String {
        self.points().join(" ")
    }

    /// What to do, in the words of this runtime.
    pub fn advice(&self, runtime: Runtime) -> String {
        (rule(self.cause).advice)(&self.figures, runtime.terms())
    }

    fn list(&self, role: Role, describe: fn(&Code) -> String) -> Option<String> {
        let listed = Vec::from_iter(
            self.code
                .iter()
                .filter(|c| c.role == role && c.link.is_none())
                .map(describe),
        );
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
        let function = origin
            .function
            .as_deref()
            .map_or("an unknown function".into(), short_name);
        match &origin.created_by {
            Some(creator) => format!("{function}, started by {}", creator.short()),
            None => function,
        }
    }

    /// The program's own frames first, then the library's call that they are in. Or else where they began.
    pub fn place(&self) -> String {
        let (own, frames) = (self.stack.own_frames(), &self.stack.frames);
        if own.is_empty() {
            return format!("in {}", self.origin());
        }
        let inner = &frames[..frames.len() - own.len()];
        let is_named_call = |frame: &&Frame| {
            !frame.function.contains("Syscall") && !frame.function.contains("syscall6")
        };
        let blocked_in = inner
            .iter()
            .find(is_named_call)
            .filter(|_| self.status == GStatus::Syscall);
        let inside = blocked_in.or(self.stack.site().filter(|site| inner.contains(site)));
        let calls =
            Vec::from_iter(own.iter().take(FRAMES).map(Frame::short)).join(", called from ");
        let inside = inside.map_or(String::new(), |frame| {
            format!(", inside {}", short_name(&frame.function))
        });
        format!("in {calls}{inside}")
    }

    /// Where they are, and what they wait on there.
    pub fn doing(&self) -> String {
        let state = match (self.status, &self.wait, &self.reason) {
            (GStatus::Running, ..) => "on a CPU".into(),
            (GStatus::Runnable, ..) => "waiting for a P".into(),
            (GStatus::Syscall, Some(wait), _) => format!("in a system call {}", wait.object),
            (GStatus::Syscall, ..) => "in a system call".into(),
            (_, Some(wait), _)
                if matches!(wait.object, Object::Channel { is_send: false, .. })
                    && self.stack.passes_through(&CALLS_OUT) =>
            {
                "waiting for an answer".into()
            }
            (_, Some(wait), _) => format!("waiting {}", wait.object),
            (_, None, Some(reason)) if &**reason == "sleep" => "asleep".into(),
            (_, None, reason) => format!("waiting on {}", reason.as_deref().unwrap_or("something")),
        };
        format!("{}, {state}", self.place())
    }
}
