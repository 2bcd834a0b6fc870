//! A process's goroutines by stack. The group under the cursor shows its stack.

use super::background::Outcome;
use super::style::{CHOSEN, DOUBT, FAINT, PLAIN, wrapped};
use super::{Lines, Room};
use crate::present::view::{Goroutines, Group, amount, duration};
use gmp_model::facts::Frame;
use gmp_model::history::Unit;
use ratatui::text::{Line, Span};

pub fn lines(walked: Option<&Outcome<Goroutines>>, cursor: &mut usize, room: Room) -> Lines {
    let (goroutines, age) = match walked.map(|walked| (&walked.value, walked.started.elapsed())) {
        None => return vec!["Reading the stacks…".into()],
        Some((Err(why), _)) => {
            return wrapped(
                &format!("It cannot be walked: {why}."),
                "",
                room.width,
                DOUBT,
            );
        }
        Some((Ok(goroutines), age)) => (goroutines, duration(age.as_secs())),
    };
    let groups = &goroutines.groups;
    *cursor = groups.len().saturating_sub(1).min(*cursor);
    let (total, all) = (count(goroutines.total), groups.len() + goroutines.omitted);
    let heading = format!("Goroutines: {total}. Groups: {all}. Read {age} ago.");
    let mut lines = vec![Line::styled(heading, FAINT)];
    let first = cursor.saturating_sub(room.height / 4);
    for (index, group) in groups.iter().enumerate().skip(first).take(room.height) {
        let text = format!(
            "{:>9}  {:22}  {}",
            count(group.count),
            group.state,
            group.place
        );
        let style = if index == *cursor { CHOSEN } else { PLAIN };
        lines.push(Line::styled(format!("{text:0$}", room.width), style));
        if index == *cursor {
            lines.extend(stack(group));
        }
    }
    lines
}

fn stack(group: &Group) -> Lines {
    // A whole path would push the line number off the screen.
    let line = |lead: &str, frame: &Frame| {
        let file = frame.file.rsplit('/').next().unwrap_or_default();
        let position = Span::styled(format!(" {file}:{}", frame.line), FAINT);
        Line::from(vec![
            format!("{:11}{lead}{}", "", frame.function).into(),
            position,
        ])
    };
    let frames = group.stack.iter().map(|frame| line("", frame));
    let remark = group.remark.map(|remark| format!("{:11}({remark})", ""));
    let remark = remark.map(|text| Line::styled(text, FAINT));
    let creator = group.created_by.iter().map(|by| line("created by ", by));
    frames.chain(remark).chain(creator).collect()
}

fn count(count: u64) -> String {
    amount(count as f64, Unit::Count)
}
