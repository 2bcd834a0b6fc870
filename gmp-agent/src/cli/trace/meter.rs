//! Shows progress on standard error: in place on a terminal, else a line a second.

use super::MEGABYTE;
use crate::collect::trace::Progress;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

pub struct Meter {
    length: f64,
    is_terminal: bool,
    due: f64,
}

impl Meter {
    pub fn new(length: Duration) -> Self {
        Self {
            length: length.as_secs_f64(),
            is_terminal: io::stderr().is_terminal(),
            due: 0.0,
        }
    }

    pub fn show(
        &mut self,
        Progress {
            seconds,
            bytes,
            counts,
        }: Progress,
    ) -> io::Result<()> {
        if seconds < self.due {
            return Ok(());
        }
        let (period, end) = if self.is_terminal {
            (0.1, "")
        } else {
            (1.0, "\n")
        };
        self.due = seconds + period;
        let (length, megabytes, lost) = (self.length, bytes as f64 / MEGABYTE, counts.lost_events);
        self.erase()?;
        let line = format!(
            "tracing: {seconds:.1} of {length} s, {megabytes:.1} MB, {lost} events lost{end}"
        );
        io::stderr().write_all(line.as_bytes())
    }

    pub fn erase(&self) -> io::Result<()> {
        io::stderr().write_all(if self.is_terminal { b"\r\x1b[K" } else { b"" })
    }
}
