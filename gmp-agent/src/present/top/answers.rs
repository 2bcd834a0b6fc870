//! What is wrong with one process, in words: its findings, the five answers, and what came before.

use super::Lines;
use super::style::{DOUBT, FAINT, PLAIN, STRONG, TROUBLE, WELL, wrapped};
use crate::present::view::{Answer, Detail, Fact, Problem, Summary, duration};
use ratatui::text::{Line, Span};

pub fn lines(detail: &Detail, width: usize) -> Lines {
    let mut lines = findings(&detail.findings, detail.is_judged, &detail.process, width);
    lines.push(Line::default());
    lines.extend(detail.answers.iter().flat_map(|one| answer(one, width)));
    lines
}

pub fn findings(findings: &[Problem], is_judged: bool, process: &Summary, width: usize) -> Lines {
    let mut lines = match &process.unreadable {
        Some(why) => wrapped(&format!("It cannot be read: {why}."), "", width, DOUBT),
        None if !is_judged => vec![Line::styled("Not measured for long enough.", FAINT)],
        None if findings.is_empty() => vec![Line::styled("No cause of trouble is found.", WELL)],
        None => Lines::new(),
    };
    for finding in findings {
        let title = format!("{}: {}", finding.cause.name(), finding.description);
        lines.extend(wrapped(&title, "", width, TROUBLE));
        lines.extend(
            finding
                .points
                .iter()
                .flat_map(|point| wrapped(point, "  ", width, PLAIN)),
        );
        let advice = format!("What to do: {}", finding.advice);
        lines.extend(wrapped(&advice, "  ", width, PLAIN));
    }
    lines
}

fn answer(answer: &Answer, width: usize) -> Lines {
    let style = if answer.is_trouble { TROUBLE } else { STRONG };
    let verdict = Span::styled(answer.verdict.clone(), style);
    let question = format!("{:30}", answer.question);
    let mut lines = vec![Line::from(vec![question.into(), verdict])];
    let (absent, known): (Vec<_>, Vec<_>) = answer.facts.iter().partition(|fact| fact.is_absent);
    let words = |fact: &Fact| format!("{}: {}", fact.label, fact.text);
    if !known.is_empty() {
        let facts = Vec::from_iter(known.into_iter().map(words)).join(" · ");
        lines.extend(wrapped(&facts, "  ", width, FAINT));
    }
    for Fact { label, text, .. } in absent {
        lines.extend(wrapped(
            &format!("{label}: absent, as {text}"),
            "  ",
            width,
            DOUBT,
        ));
    }
    lines
}

pub fn episodes(detail: &Detail, width: usize) -> Lines {
    let mut lines = Lines::new();
    for episode in detail.episodes.iter().rev() {
        let (finding, seconds) = (&episode.problem, &episode.seconds);
        let ago = duration(detail.now.saturating_sub(seconds.start));
        let length = duration(seconds.end - seconds.start);
        let title = format!("{}, from {ago} ago, for {length}", finding.cause.name());
        lines.push(Line::styled(title, DOUBT));
        lines.extend(wrapped(&finding.evidence, "  ", width, FAINT));
    }
    lines
}
