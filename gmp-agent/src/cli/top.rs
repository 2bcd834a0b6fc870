//! `gmp-agent top`: the live views in a terminal, or one look at them where there is none.

use super::report::{Format, Report};
use crate::fleet::{Fleet, Scope};
use crate::present::view::{Detail, Overview, Problem};
use anyhow::Context;
use gmp_model::ids::Pid;
use serde::Serialize;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// Watch this process only
    #[arg(value_parser = super::target::find)]
    pid: Option<Pid>,
    /// With --json, or without a terminal: how long to watch before printing
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u64).range(2..=900))]
    seconds: u64,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Look {
    #[serde(flatten)]
    overview: Overview,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Detail>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    // This says why a process cannot be watched, before the screen hides the message.
    args.pid.map(super::subject).transpose()?;
    let fleet = Fleet::start(Scope::new(args.pid.as_slice())?, Arc::default())?;
    if io::stdout().is_terminal() && !args.format.is_json() {
        return crate::present::top::run(&fleet, args.pid).context("cannot use the terminal");
    }
    std::thread::sleep(Duration::from_secs(args.seconds) + Duration::from_millis(100));
    let detail = |pid| {
        let ended = || format!("process {pid} has ended");
        let watch = fleet.watch(pid).with_context(ended)?;
        anyhow::Ok(Detail {
            findings: super::wait(super::PATIENCE, Problem::blamed(watch.clone()))?,
            ..Detail::of(&watch, 0, None)
        })
    };
    args.format.print(&Look {
        overview: Overview::of(&fleet, true),
        detail: args.pid.map(detail).transpose()?,
    })
}

impl Report for Look {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let text = crate::present::top::plain(&self.overview, self.detail.as_ref());
        (text.lines()).try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }
}
