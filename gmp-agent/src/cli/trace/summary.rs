//! What a finished trace holds.

use super::MEGABYTE;
use crate::cli::report::Report;
use crate::collect::trace::{Cost, Progress, Stop};
use gmp_model::facts::{Gap, Runtime};
use gmp_model::ids::Pid;
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
pub struct Summary {
    pub pid: Pid,
    pub runtime: Runtime,
    pub file: String,
    pub stopped_by: Stop,
    #[serde(flatten)]
    pub recorded: Progress,
    pub missing: Vec<Gap>,
    pub cost: Cost,
}

impl Report for Summary {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let Progress {
            seconds,
            bytes,
            counts,
        } = self.recorded;
        let why = match self.stopped_by {
            Stop::Time => "",
            Stop::Size => ", stopped at the size limit (--max-megabytes)",
            Stop::Threads => ", stopped at the limit on threads",
            Stop::Interrupted => ", interrupted",
            Stop::ProcessEnded => ", until the process ended",
        };
        let (file, megabytes) = (&self.file, bytes as f64 / MEGABYTE);
        writeln!(
            out,
            "{file}: {seconds:.2} s, {megabytes:.1} MB{why}. Open it in Perfetto."
        )?;
        let lines = [
            (Some(counts.samples), "samples"),
            (counts.runs.0, "runs"),
            (counts.steals.0, "steals"),
            (counts.handoffs.0, "hand-offs"),
            (counts.goroutine_waits.0, "waits of goroutines"),
            (
                counts
                    .goroutine_waits_not_drawn
                    .0
                    .filter(|&count| count > 0),
                "of them not drawn: too many at once",
            ),
            (counts.futex_waits.0, "futex waits"),
            (counts.cpu_waits.0, "waits for a CPU"),
            (Some(counts.lost_events), "events lost"),
        ];
        for (count, what) in lines {
            count.map_or(Ok(()), |count| writeln!(out, "{count:>10}  {what}"))?;
        }
        for (nanos, what) in [
            (counts.lost_nanos, "events were lost (--buffer-megabytes)"),
            (counts.unsampled_nanos, "there were no samples"),
        ] {
            if nanos > 0 {
                writeln!(
                    out,
                    "For {:.3} s {what}: the track \"gaps\" shows when.",
                    nanos as f64 / 1e9
                )?;
            }
        }
        Ok(())
    }
}
