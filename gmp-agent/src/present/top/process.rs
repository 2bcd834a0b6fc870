//! The screen of one process, live or at a second in its past.

use super::background::Background;
use super::strip::Strip;
use super::style::{CHOSEN, DOUBT, FAINT, Keys, STRONG, WELL};
use super::{Lines, Room, answers, stacks};
use crate::fleet::{Fleet, Watch};
use crate::host::clock;
use crate::present::view::{Detail, Goroutines, Problem, duration};
use gmp_model::history::{KEPT_FOR, Second};
use ratatui::crossterm::event::KeyCode;
use ratatui::text::{Line, Span};
use std::sync::Arc;
use std::time::Duration;

/// The seconds that a column can stand for. The last fits the whole history in 80 columns.
const STEPS: [Second; 3] = [1, 5, 20];

/// Naming the code takes a walk, so it is done again no sooner than this, or 50 times what it took.
const NAMING_REST: Duration = Duration::from_secs(10);

gmp_abi::codes! {
    Tab {
        Answers = "Answers",
        Ps = "Ps",
        Charts = "Charts",
        Goroutines = "Goroutines",
    }
}

pub struct Process {
    /// It keeps the history of a process that has ended.
    watch: Arc<Watch>,
    tab: Tab,
    /// The first line on show, or the group under the cursor.
    place: usize,
    /// The second that is looked at, unless that is the present one.
    pinned: Option<Second>,
    zoom: usize,
    walked: Background<Goroutines>,
    named: Background<Vec<Problem>>,
}

impl Process {
    pub fn new(watch: Arc<Watch>) -> Self {
        Self {
            watch,
            tab: Tab::Answers,
            place: 0,
            pinned: None,
            zoom: 0,
            walked: Background::NONE,
            named: Background::NONE,
        }
    }

    pub fn has_news(&mut self) -> bool {
        self.walked.collect() | self.named.collect()
    }

    pub fn keys(&self) -> Keys {
        match self.tab {
            Tab::Goroutines => &[
                ("1-4", "view"),
                ("↑↓", "select"),
                ("r", "read again"),
                ("Esc", "list"),
                ("q", "quit"),
            ],
            _ => &[
                ("1-4", "view"),
                ("↑↓", "scroll"),
                ("←→", "time"),
                ("l", "live"),
                ("z", "zoom"),
                ("Esc", "list"),
                ("q", "quit"),
            ],
        }
    }

    pub fn press(&mut self, key: KeyCode) {
        let (last, step) = (clock::second() - 1, STEPS[self.zoom]);
        match key {
            KeyCode::Char(digit @ '1'..='4') => self.open(digit as usize - '1' as usize),
            KeyCode::Tab => self.open(self.tab as usize + 1),
            KeyCode::Left => {
                self.pinned = Some((self.pinned.unwrap_or(last) - step).max(last - KEPT_FOR));
            }
            KeyCode::Right => self.pinned = self.pinned.map(|at| at + step).filter(|&at| at < last),
            KeyCode::Char('l') => self.pinned = None,
            KeyCode::Char('z') => self.zoom = (self.zoom + 1) % STEPS.len(),
            KeyCode::Char('r') => self.walk(),
            key => self.place = super::moved(self.place, key),
        }
    }

    fn walk(&mut self) {
        let dump = self.watch.clone().goroutines();
        self.walked
            .start(async { Ok(Goroutines::from(&dump.await?)) });
    }

    fn open(&mut self, tab: usize) {
        (self.tab, self.place) = (Tab::ALL[tab % Tab::ALL.len()], 0);
        if self.tab == Tab::Goroutines && self.walked.last.is_none() {
            self.walk();
        }
    }

    pub fn lines(&mut self, fleet: &Fleet, room: Room) -> Lines {
        if self.watch.has_ended()
            && let Some(next_program) = fleet.watch(self.watch.key.pid)
        {
            *self = Self::new(next_program);
        }
        let (step, end) = (STEPS[self.zoom], self.pinned.unwrap_or_else(clock::second));
        let since = end.saturating_sub(room.width as Second * step);
        let mut detail = Detail::of(&self.watch, since, self.pinned);
        self.name_the_code(&mut detail.findings);
        let strip = Strip::new(&detail, step, room.width);

        let mut lines = self.heading(&detail);
        match self.tab {
            Tab::Ps => lines.extend(strip.heat_heading()),
            Tab::Charts => lines.push(strip.ruler("")),
            Tab::Answers | Tab::Goroutines => {}
        }
        let height = room.height.saturating_sub(lines.len());
        let room = Room { height, ..room };
        lines.extend(match self.tab {
            Tab::Answers => self.scrolled(summary(&detail, &strip, room), height),
            Tab::Ps => {
                let ids = self.scrolled(Vec::from_iter(0..strip.ps()), height);
                Vec::from_iter(ids.into_iter().map(|id| strip.heat_row(id..id + 1)))
            }
            Tab::Charts => self.scrolled(strip.charts(&detail), height),
            Tab::Goroutines => stacks::lines(self.walked.last.as_ref(), &mut self.place, room),
        });
        lines
    }

    fn scrolled<T>(&mut self, all: Vec<T>, height: usize) -> Vec<T> {
        self.place = self.place.min(all.len().saturating_sub(height));
        all.into_iter().skip(self.place).take(height).collect()
    }

    fn name_the_code(&mut self, findings: &mut [Problem]) {
        if self.pinned.is_some() || findings.is_empty() {
            self.named.last = None;
            return;
        }
        let last = self.named.last.as_ref();
        for named in last.into_iter().flat_map(|last| &last.value).flatten() {
            let is_same = |plain: &&mut Problem| plain.cause == named.cause;
            if let Some(plain) = findings.iter_mut().find(is_same) {
                *plain = named.clone();
            }
        }
        if last.is_none_or(|last| last.started.elapsed() > NAMING_REST.max(last.took * 50)) {
            self.named.start(Problem::blamed(self.watch.clone()));
        }
    }

    fn heading(&self, detail: &Detail) -> Lines {
        let process = &detail.process;
        let name = Span::styled(process.service.clone(), STRONG);
        let identity = format!("  PID {}  {}  ", process.pid, process.build);
        let when = match self.pinned {
            Some(at) => Span::styled(format!("{} ago", duration(detail.now - at)), DOUBT),
            None if self.watch.has_ended() => Span::styled("ended", DOUBT),
            None => Span::styled("live", WELL),
        };
        let tab = |tab: Tab| {
            let style = if tab == self.tab { CHOSEN } else { FAINT };
            Span::styled(format!(" {} {} ", tab as usize + 1, tab.name()), style)
        };
        vec![
            Line::from(vec![name, identity.into(), when]),
            Tab::ALL.map(tab).into_iter().collect(),
        ]
    }
}

/// The answers, then the Ps in as many rows as are left, then past trouble.
fn summary(detail: &Detail, strip: &Strip, room: Room) -> Lines {
    let mut lines = answers::lines(detail, room.width);
    lines.push(Line::default());
    lines.extend(strip.heat_heading());
    let episodes = answers::episodes(detail, room.width);
    let left = room.height.saturating_sub(lines.len() + episodes.len() + 1);
    let ps = strip.ps();
    let in_a_row = ps.div_ceil(left.max(4)).next_power_of_two();
    let firsts = (0..ps).step_by(in_a_row);
    lines.extend(firsts.map(|first| strip.heat_row(first..ps.min(first + in_a_row))));
    lines.push(Line::default());
    lines.extend(episodes);
    lines
}
