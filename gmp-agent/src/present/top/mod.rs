//! The live views in a terminal. Each screen turns a part of [`crate::present::view`] into lines of text.

mod answers;
mod background;
mod heat;
mod list;
mod process;
mod stacks;
mod strip;
mod style;

use crate::fleet::Fleet;
use crate::present::view::{Detail, Overview};
use gmp_model::ids::Pid;
use list::List;
use process::Process;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Text};
use ratatui::{DefaultTerminal, Frame};
use signal_hook::consts::{SIGINT, SIGQUIT, SIGTERM};
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const DRAW_EVERY: Duration = Duration::from_secs(1);

/// How soon a signal, or the end of a walk, is noticed.
const LOOK_UP_EVERY: Duration = Duration::from_millis(100);

type Lines = Vec<Line<'static>>;

/// The columns and rows that a screen may fill.
#[derive(Clone, Copy)]
struct Room {
    width: usize,
    height: usize,
}

struct Top<'a> {
    fleet: &'a Fleet,
    list: List,
    open: Option<Process>,
}

/// Takes over the terminal until the user or a signal ends it, and starts at `pid` if there is one.
pub fn run(fleet: &Fleet, pid: Option<Pid>) -> io::Result<()> {
    let is_told_to_stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, is_told_to_stop.clone())?;
    }
    let mut top = Top {
        fleet,
        list: List::default(),
        open: pid.and_then(|pid| fleet.watch(pid)).map(Process::new),
    };
    let result =
        ratatui::try_init().and_then(|mut terminal| top.run(&mut terminal, &is_told_to_stop));
    result.and(ratatui::try_restore())
}

/// What the screens would show, as plain text.
pub fn plain(overview: &Overview, detail: Option<&Detail>) -> String {
    const WIDTH: usize = 100;
    let mut lines = list::table(&overview.processes, list::Sort::default());
    lines.extend(list::unwatched(overview, WIDTH));
    if let Some(detail) = detail {
        lines.push(Line::default());
        lines.extend(answers::lines(detail, WIDTH));
    }
    Text::from(lines).to_string()
}

impl Top<'_> {
    fn run(&mut self, terminal: &mut DefaultTerminal, stop: &AtomicBool) -> io::Result<()> {
        let mut due = Instant::now();
        while !stop.load(Relaxed) {
            if self.open.as_mut().is_some_and(Process::has_news) || Instant::now() >= due {
                terminal.draw(|frame| self.draw(frame))?;
                due = Instant::now() + DRAW_EVERY;
            }
            if event::poll(LOOK_UP_EVERY)? {
                due = Instant::now();
                match event::read()? {
                    Event::Key(key) if is_quit(key) => break,
                    Event::Key(key) => self.press(key.code),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn press(&mut self, key: KeyCode) {
        match (&mut self.open, key) {
            (Some(_), KeyCode::Esc | KeyCode::Backspace) => self.open = None,
            (Some(process), key) => process.press(key),
            (None, KeyCode::Enter) => {
                let chosen = self.list.chosen().and_then(|pid| self.fleet.watch(pid));
                self.open = chosen.map(Process::new);
            }
            (None, key) => self.list.press(key),
        }
    }

    fn draw(&mut self, frame: &mut Frame) {
        let parts = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]);
        let [body, footer] = parts.areas(frame.area());
        let room = Room {
            width: body.width.into(),
            height: body.height.into(),
        };
        let (lines, keys) = match &mut self.open {
            Some(process) => (process.lines(self.fleet, room), process.keys()),
            None => (self.list.lines(self.fleet, room), list::KEYS),
        };
        frame.render_widget(Text::from(lines), body);
        frame.render_widget(style::keys(keys), footer);
    }
}

fn is_quit(key: KeyEvent) -> bool {
    let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
    key.code == KeyCode::Char('q') || is_control && key.code == KeyCode::Char('c')
}

/// Where `key` takes a cursor or a scroll that is at `place`. Whoever draws it keeps it in bounds.
fn moved(place: usize, key: KeyCode) -> usize {
    match key {
        KeyCode::Up | KeyCode::Char('k') => place.saturating_sub(1),
        KeyCode::Down | KeyCode::Char('j') => place.saturating_add(1),
        KeyCode::PageUp => place.saturating_sub(16),
        KeyCode::PageDown => place.saturating_add(16),
        KeyCode::Home => 0,
        KeyCode::End => usize::MAX,
        _ => place,
    }
}
