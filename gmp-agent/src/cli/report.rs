//! How a command prints what it found: as text for people, or as JSON.

use serde::Serialize;
use std::io::{self, Write};

/// What a command found. Its JSON is its fields.
pub trait Report: Serialize {
    /// Writes it for people.
    fn write_text(&self, out: &mut impl Write) -> io::Result<()>;
}

/// The choice of form.
#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Format {
    /// Whether JSON was asked for.
    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Prints `report` on standard output.
    pub fn print(&self, report: &impl Report) -> anyhow::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        if self.json {
            serde_json::to_writer(&mut out, report).map_err(io::Error::from)?;
            writeln!(out)?;
        } else {
            report.write_text(&mut out)?;
        }
        Ok(out.flush()?)
    }
}

/// `value`, or a dash where there is none.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
