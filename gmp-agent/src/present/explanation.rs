//! A diagnosis for people and for scripts: what `explain` prints.

use gmp_model::diagnosis::{self, Cause, Certainty, Diagnosis, Figures, Place, Role, WaitTime};
use gmp_model::facts::{Frame, Gap, Object, Runtime};
use gmp_model::ids::Pid;
use gmp_model::record::Program;
use gmp_model::words::{count, number, time};
use serde::Serialize;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::SystemTime;

#[derive(Serialize)]
pub struct Explanation<'a> {
    pid: Pid,
    exe: &'a str,
    runtime: Runtime,
    version: &'a str,
    host: String,
    time: String,
    pub findings: Vec<Finding>,
    symptoms: Vec<Symptom>,
    waits: Vec<Wait>,
    growth: Option<String>,
    unseen: Vec<Gap>,
    figures: Arc<Figures>,
}

#[derive(Serialize)]
pub struct Finding {
    cause: Cause,
    evidence: String,
    #[serde(skip)]
    points: Vec<String>,
    advice: String,
    code: Vec<Code>,
}

#[derive(Serialize)]
struct Code {
    role: Role,
    certainty: Certainty,
    why: Option<&'static str>,
    count: u64,
    #[serde(flatten)]
    place: Whereabouts,
}

#[derive(Serialize)]
struct Whereabouts {
    reason: String,
    waits_on: Option<Object>,
    stack: Vec<Frame>,
    function: Option<Arc<str>>,
    created_by: Option<String>,
}

/// The signs of one cause, made by another.
#[derive(Serialize)]
struct Symptom {
    looks_like: Cause,
    follows_from: Cause,
    evidence: String,
}

#[derive(Serialize)]
struct Wait {
    goroutines: f64,
    share: f64,
    mean_seconds: Option<f64>,
    /// Whether that is a mean, or only a bound on it.
    mean_is: Option<&'static str>,
    text: String,
    #[serde(flatten)]
    place: Whereabouts,
}

impl From<&diagnosis::Code> for Whereabouts {
    fn from(code: &diagnosis::Code) -> Self {
        Self {
            reason: code.reason.as_deref().unwrap_or(code.status.name()).into(),
            waits_on: code.wait.as_ref().map(|wait| wait.object.clone()),
            stack: code.stack.frames.clone(),
            function: code.stack.origin.function.clone(),
            created_by: code.stack.origin.created_by.as_ref().map(Frame::name),
        }
    }
}

impl From<&Place> for Wait {
    fn from(place: &Place) -> Self {
        Self {
            goroutines: place.goroutines,
            share: place.share,
            mean_seconds: place.wait.map(WaitTime::seconds),
            mean_is: place.wait.map(|wait| match wait {
                WaitTime::Under(_) => "under",
                WaitTime::About(_) => "about",
                WaitTime::Over(_) => "over",
            }),
            text: place.to_string(),
            place: (&place.code).into(),
        }
    }
}

impl<'a> Explanation<'a> {
    pub fn new(pid: Pid, program: &'a Program, diagnosis: Diagnosis) -> Self {
        let code = |code: &diagnosis::Code| Code {
            role: code.role,
            certainty: code.certainty,
            why: code.link.map(|(why, _)| why.name()),
            count: code.count,
            place: code.into(),
        };
        let findings = diagnosis.findings.iter().map(|found| Finding {
            cause: found.cause,
            evidence: found.evidence(),
            points: found.points(),
            advice: found.advice(program.runtime),
            code: found.code.iter().map(code).collect(),
        });
        let symptoms = diagnosis.symptoms.iter().map(|(signs, cause)| Symptom {
            looks_like: signs.cause,
            follows_from: *cause,
            evidence: signs.evidence(),
        });
        let growth = diagnosis.growth.map(|(code, trend)| {
            let (first, last, seconds) = (number(trend.first), count(trend.last, "goroutine"), time(trend.seconds));
            format!("From {first} to {last} in {seconds}, {}. They look like clients, or like calls that wait for a backend.", code.doing())
        });
        Self {
            pid,
            exe: &program.exe,
            runtime: program.runtime,
            version: &program.version,
            host: gmp_model::text::printable(rustix::system::uname().nodename().to_bytes()),
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            findings: findings.collect(),
            symptoms: symptoms.collect(),
            waits: diagnosis.places.iter().map(Wait::from).collect(),
            growth,
            unseen: [program.gaps.clone(), diagnosis.unseen].concat(),
            figures: diagnosis.figures,
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self {
            exe,
            pid,
            version,
            host,
            time,
            ..
        } = self;
        let seconds = self.figures.seconds;
        writeln!(
            out,
            "{exe} (process {pid}, {version}) on {host}, watched for {seconds:.1} s until {time}"
        )?;
        if self.findings.is_empty() {
            writeln!(out, "\nNo cause was found.\n  {}", self.figures.summary())?;
        }
        for finding @ Finding { cause, .. } in &self.findings {
            writeln!(out, "\n{}: {}", cause.name(), cause.description())?;
            for (at, point) in finding.points.iter().enumerate() {
                paragraph(
                    out,
                    &format!("  {:10}- ", if at == 0 { "Evidence" } else { "" }),
                    point,
                )?;
            }
            for symptom in self.symptoms.iter().filter(|s| s.follows_from == *cause) {
                let (name, evidence) = (symptom.looks_like.name(), &symptom.evidence);
                paragraph(
                    out,
                    "  Symptom   ",
                    &format!("It looks like {name} too. {evidence}"),
                )?;
            }
            paragraph(out, "  To do     ", &finding.advice)?;
        }
        writeln!(out, "\nWhere requests wait:")?;
        if self.waits.is_empty() {
            writeln!(out, "  No goroutine was seen working for anyone.")?;
        }
        (self.waits.iter()).try_for_each(|wait| paragraph(out, "  - ", &wait.text))?;
        if let Some(growth) = &self.growth {
            writeln!(out, "\nGrowing:")?;
            paragraph(out, "  ", growth)?;
        }
        if !self.unseen.is_empty() {
            writeln!(out, "\nNot seen:")?;
        }
        (self.unseen.iter()).try_for_each(|gap| writeln!(out, "  {gap}"))
    }
}

/// Text beside a label, in lines that fit a narrow terminal. A name or a path is never split.
fn paragraph(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    let indent = " ".repeat(label.len());
    let options = textwrap::Options::new(80)
        .initial_indent(label)
        .subsequent_indent(&indent);
    let options = options
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    writeln!(out, "{}", textwrap::fill(text, options))
}
