//! The five questions with which a search starts, answered for one second.
//!
//! The verdicts are the causes that `diagnose` found. No figure is judged here.

use super::{absent, amount, duration};
use gmp_model::diagnosis::Cause;
use gmp_model::facts::Gap;
use gmp_model::history::{Entry, Figure, Second, Unit};
use gmp_model::words::{count, counted};
use serde::Serialize;

/// One question, answered.
#[derive(Debug, Serialize)]
pub struct Answer {
    pub question: &'static str,
    pub verdict: String,
    pub is_trouble: bool,
    pub facts: Vec<Fact>,
}

/// A figure in words.
#[derive(Debug, Serialize)]
pub struct Fact {
    pub label: String,
    /// Its value, or else why it is absent.
    pub text: String,
    pub is_absent: bool,
}

/// What is known of one second.
pub struct Witness<'a> {
    pub entry: &'a Entry,
    /// An earlier entry against which to measure growth, and how much earlier it is.
    pub earlier: (Second, &'a Entry),
    pub blind_spots: &'a [Gap],
}

impl Witness<'_> {
    pub fn answers(&self) -> Vec<Answer> {
        vec![
            self.who_waits(),
            self.short_of_cpu(),
            self.blocked(),
            self.growing(),
            self.unseen(),
        ]
    }

    fn who_waits(&self) -> Answer {
        use Figure::*;
        let queued = self.entry.sum(&[LocalQueues, GlobalQueue]);
        let makes_wait = |cause| matches!(cause, Cause::Overload | Cause::LongRunning);
        Answer {
            question: "Who is waiting for a P?",
            verdict: match queued.map(f64::round) {
                None => "Not known".into(),
                Some(0.0) if queued == Some(0.0) => "Nobody".into(),
                Some(0.0) => "Hardly anybody".into(),
                Some(some) => count(some, "goroutine"),
            },
            is_trouble: self.entry.causes().any(makes_wait),
            facts: vec![
                self.fact("Latency p99", LatencyP99),
                self.fact("Median", LatencyP50),
                self.fact("Timers late p99", TimerLatenessP99),
            ],
        }
    }

    fn short_of_cpu(&self) -> Answer {
        let mut busy = self.fact("Ps busy", Figure::BusyPs);
        if let Some(ps) = self.entry.get(Figure::Maxprocs).filter(|_| !busy.is_absent) {
            busy.text += &format!(" of {}", amount(ps, Unit::Count));
        }
        let facts = vec![
            busy,
            self.fact("Quota throttled", Figure::Throttled),
            self.fact("Threads awaiting a CPU", Figure::CpuWait),
        ];
        let verdicts = [
            (Cause::Stopped, "It is stopped"),
            (Cause::CpuQuota, "The CPU quota"),
            (Cause::CpuStarved, "The host's CPUs"),
            (Cause::Overload, "The run queues"),
            (Cause::LongRunning, "Long runs"),
        ];
        self.answer(
            "Queues, quota or neighbour?",
            &verdicts,
            "None found",
            facts,
        )
    }

    fn blocked(&self) -> Answer {
        let facts = vec![
            self.fact("Waiting for locks", Figure::MutexWait),
            self.fact("Threads in syscalls", Figure::ThreadsSyscall),
            self.fact("World stopped", Figure::WorldStopped),
        ];
        let verdicts = [
            (Cause::StopTheWorld, "Stops of the world"),
            (Cause::Deadlock, "A deadlock"),
            (Cause::DescriptorLimit, "The descriptor limit"),
            (Cause::LockContention, "A lock"),
            (Cause::BackPressure, "A full queue"),
            (Cause::ThreadGrowth, "Blocking calls"),
            (Cause::LockedThreads, "Locked threads"),
            (Cause::WakeupChurn, "Thread wake-ups"),
        ];
        self.answer(
            "Lock, syscall or world stop?",
            &verdicts,
            "None found",
            facts,
        )
    }

    fn growing(&self) -> Answer {
        let (seconds, earlier) = self.earlier;
        let growth = |label: &str, figures: &[Figure]| {
            let text = self.entry.sum(figures).map(|now| {
                let change = now - earlier.sum(figures).unwrap_or(now);
                let sign = if change < 0.0 { '−' } else { '+' };
                let [now, change] = [now, change.abs()].map(|n| amount(n, Unit::Count));
                format!("{now} ({sign}{change})")
            });
            self.worded(label, figures[0], text)
        };
        let facts = vec![
            growth("Goroutines", &[Figure::Goroutines]),
            growth("Threads", &Figure::THREADS),
            self.worded("In the last", Figure::Maxprocs, Some(duration(seconds))),
        ];
        let verdicts = [(Cause::GoroutineLeak, "Goroutines leak")];
        self.answer("What is growing?", &verdicts, "No leak found", facts)
    }

    fn unseen(&self) -> Answer {
        let fact = |gap: &Gap| Fact {
            label: gap.what.name().into(),
            text: gap.why.clone(),
            is_absent: true,
        };
        Answer {
            question: "What can the agent not see?",
            verdict: match self.blind_spots.len() {
                0 => "No blind spot".into(),
                some => counted(some, "blind spot"),
            },
            is_trouble: false,
            facts: self.blind_spots.iter().map(fact).collect(),
        }
    }

    /// The verdict is that of the first cause that held.
    fn answer(
        &self,
        question: &'static str,
        verdicts: &[(Cause, &str)],
        otherwise: &str,
        facts: Vec<Fact>,
    ) -> Answer {
        let held = |(wanted, _): &&(Cause, &str)| self.entry.causes().any(|cause| cause == *wanted);
        let found = verdicts.iter().find(held);
        let otherwise = match self.entry.is_judged() {
            true => otherwise,
            false => "Too early to say",
        };
        Answer {
            question,
            verdict: found.map_or(otherwise, |(_, verdict)| verdict).into(),
            is_trouble: found.is_some(),
            facts,
        }
    }

    fn fact(&self, label: &str, figure: Figure) -> Fact {
        let value = self.entry.get(figure);
        self.worded(label, figure, value.map(|v| amount(v, figure.unit())))
    }

    fn worded(&self, label: &str, figure: Figure, text: Option<String>) -> Fact {
        Fact {
            label: label.into(),
            is_absent: text.is_none(),
            text: text.unwrap_or_else(|| absent::why(figure, self.blind_spots).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absent_figure_gives_its_reason_and_is_never_zero() {
        let mut entry = Entry::default();
        entry.set(Figure::Maxprocs, 2.0);
        entry.set(Figure::TimerLatenessP99, 0.0);
        let gap = gmp_model::facts::Missing::Probes.because("no probes");
        let witness = Witness {
            entry: &entry,
            earlier: (0, &entry),
            blind_spots: &absent::blind_spots(&[gap], &entry),
        };
        let answers = witness.answers();
        let facts = answers[0].facts.iter();
        let facts = Vec::from_iter(facts.map(|fact| (&*fact.text, fact.is_absent)));
        assert_eq!(
            facts,
            [("no probes", true), ("no probes", true), ("none", false)]
        );
        assert_eq!(answers[0].verdict, "Not known");
        assert_eq!(answers[1].verdict, "Too early to say");
        assert_eq!(answers[4].verdict, "3 blind spots");
    }
}
