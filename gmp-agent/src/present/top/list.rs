//! The screen of all processes.

use super::style::{CHOSEN, DOUBT, FAINT, Keys, PLAIN, STRONG, TROUBLE, figure, wrapped};
use super::{Lines, Room, answers};
use crate::fleet::Fleet;
use crate::host::clock;
use crate::present::view::{Overview, Summary, Vitals, duration};
use gmp_model::history::Unit;
use gmp_model::ids::Pid;
use ratatui::crossterm::event::KeyCode;
use ratatui::text::{Line, Span};

pub const KEYS: Keys = &[
    ("↑↓", "select"),
    ("Enter", "open"),
    ("s", "sort"),
    ("q", "quit"),
];

struct Column {
    name: &'static str,
    width: usize,
    unit: Unit,
    value: fn(&Vitals) -> Option<f64>,
}

#[rustfmt::skip]
const COLUMNS: [Column; 6] = [
    Column { name: "RUNNABLE", width: 9, unit: Unit::Mean, value: |v| v.runnable },
    Column { name: "P99", width: 7, unit: Unit::Seconds, value: |v| v.latency_p99 },
    Column { name: "GOROUTINES", width: 10, unit: Unit::Count, value: |v| v.goroutines },
    Column { name: "THREADS", width: 7, unit: Unit::Count, value: |v| v.threads },
    Column { name: "CPU", width: 4, unit: Unit::Mean, value: |v| v.cpu },
    Column { name: "PS", width: 5, unit: Unit::Count, value: |v| v.maxprocs },
];

/// The order of the list.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sort {
    #[default]
    Worst,
    /// The largest in one of the [`COLUMNS`] first.
    Column(usize),
    Service,
}

impl Sort {
    fn next(self) -> Self {
        match self {
            Self::Worst => Self::Column(0),
            Self::Column(index) if index + 1 < COLUMNS.len() => Self::Column(index + 1),
            Self::Column(_) => Self::Service,
            Self::Service => Self::Worst,
        }
    }

    fn apply(self, processes: &mut [Summary]) -> String {
        match self {
            Self::Worst => "worst first".into(),
            Self::Column(index) => {
                let value = |p: &Summary| (COLUMNS[index].value)(&p.vitals).unwrap_or(-1.0);
                processes.sort_by(|a, b| value(b).total_cmp(&value(a)));
                format!("by {}", COLUMNS[index].name)
            }
            Self::Service => {
                processes.sort_by(|a, b| (&a.service, a.replica).cmp(&(&b.service, b.replica)));
                "by SERVICE".into()
            }
        }
    }
}

#[derive(Default)]
pub struct List {
    sort: Sort,
    /// As last drawn.
    order: Vec<Pid>,
    /// Until the user chooses, the cursor stays on the first row.
    chosen: Option<Pid>,
}

impl List {
    pub fn chosen(&self) -> Option<Pid> {
        self.order.get(self.cursor()).copied()
    }

    fn cursor(&self) -> usize {
        let is_chosen = |&pid| Some(pid) == self.chosen;
        self.order.iter().position(is_chosen).unwrap_or(0)
    }

    pub fn press(&mut self, key: KeyCode) {
        if key == KeyCode::Char('s') {
            self.sort = self.sort.next();
        } else {
            let row = self.order.get(super::moved(self.cursor(), key));
            self.chosen = row.or(self.order.last()).copied();
        }
    }

    pub fn lines(&mut self, fleet: &Fleet, room: Room) -> Lines {
        let mut overview = Overview::of(fleet, true);
        let order = self.sort.apply(&mut overview.processes);
        let processes = &overview.processes;
        self.order = processes.iter().map(|process| process.pid).collect();
        let troubled = processes.iter().filter(|p| !p.findings.is_empty()).count();
        let counts = format!(
            "  {} watched, {troubled} in trouble, {order}",
            processes.len()
        );
        let mut lines = vec![Line::from(vec![Span::styled("gmp", STRONG), counts.into()])];

        let mut notes = match processes.get(self.cursor()) {
            Some(chosen) => {
                answers::findings(&chosen.findings, chosen.is_judged, chosen, room.width)
            }
            None => wrapped("No Go or gmp process was found.", "", room.width, PLAIN),
        };
        notes.extend(unwatched(&overview, room.width));
        notes.truncate(room.height / 2);
        let rows = room.height.saturating_sub(notes.len() + 3).max(1);
        let first = (self.cursor() + 1).saturating_sub(rows);
        let shown = &processes[first..processes.len().min(first + rows)];
        lines.extend(table(shown, self.sort));
        if let Some(line) = lines.get_mut(2 + self.cursor() - first) {
            *line = Line::styled(format!("{:1$}", line.to_string(), room.width), CHOSEN);
        }
        lines.resize(rows + 2, Line::default());
        lines.push(Line::styled("─".repeat(room.width), FAINT));
        lines.extend(notes);
        lines
    }
}

/// A heading, and a line for each process.
pub fn table(processes: &[Summary], sort: Sort) -> Lines {
    let heading = |text, by| match sort == by {
        true => Span::styled(text, STRONG.underlined()),
        false => Span::styled(text, FAINT),
    };
    let mut headings = vec![Span::styled("    PID", FAINT)];
    for (index, Column { name, width, .. }) in COLUMNS.iter().enumerate() {
        headings.push(" ".repeat(width + 1 - name.len()).into());
        headings.push(heading(*name, Sort::Column(index)));
    }
    headings.extend(["  ".into(), heading("SERVICE", Sort::Service)]);
    let rows = processes.iter().map(row);
    [headings.into()].into_iter().chain(rows).collect()
}

fn row(process: &Summary) -> Line<'static> {
    let cell = |column: &Column| {
        let text = figure((column.value)(&process.vitals), column.unit);
        format!(" {text:>0$}", column.width)
    };
    let cells = String::from_iter(COLUMNS.iter().map(cell));
    let causes = Vec::from_iter(process.findings.iter().map(|p| p.cause.name()));
    let (state, style) = match (&process.unreadable, process.last_trouble) {
        (Some(_), _) => ("cannot be read".into(), DOUBT),
        _ if !causes.is_empty() => (causes.join(", "), TROUBLE),
        (_, Some((cause, ended))) => {
            let ago = duration(clock::second().saturating_sub(ended));
            (format!("{}, {ago} ago", cause.name()), DOUBT)
        }
        _ => (String::new(), PLAIN),
    };
    let name = if causes.is_empty() { PLAIN } else { TROUBLE };
    Line::from(vec![
        format!("{:>7}{cells}  ", process.pid).into(),
        Span::styled(process.service.clone(), name),
        Span::styled(format!("  {state}"), style),
    ])
}

pub fn unwatched(overview: &Overview, width: usize) -> Lines {
    let lines = overview.unwatched.iter().flat_map(|unseen| {
        let who = match unseen.pids[..] {
            [pid] => format!("PID {pid}"),
            _ => format!("{} processes", unseen.count),
        };
        let text = format!("Not watched, {who}: {}.", unseen.reason);
        wrapped(&text, "", width, DOUBT)
    });
    lines.collect()
}
