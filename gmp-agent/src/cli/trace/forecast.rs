//! Tells the user, before a trace starts, what it will lack and what it will cost.

use super::MEGABYTE;
use crate::collect::trace::{Limits, Trace};
use std::io::{self, Write};

pub fn write(out: &mut impl Write, trace: &Trace, limits: Limits) -> io::Result<()> {
    for gap in &trace.missing {
        writeln!(out, "missing: {gap}")?;
    }
    let cost = trace.cost;
    write!(out, "cost: ")?;
    if let Some(nanos) = cost.nanos_per_probe_hit {
        let (hits, micros) = (cost.probe_hits_per_second, nanos as f64 / 1e3);
        write!(out, "{hits} probe hits a second at {micros:.1} µs and ")?;
    }
    writeln!(
        out,
        "{} thread switches a second add about {:.3} cores to the {:.3} that the process uses",
        cost.thread_switches_per_second, cost.added_cores, cost.process_cores
    )?;
    if cost.nanos_per_probe_hit.is_some() && cost.added_cores > 0.1 * cost.process_cores.max(1.0) {
        let factor = 1.0 + cost.added_cores / cost.process_cores.max(0.01);
        writeln!(
            out,
            "cost: its work will take about {factor:.1} times as long; --sampled avoids that"
        )?;
    }
    let bytes = cost.bytes_per_second as f64 * limits.length.as_secs_f64();
    match bytes < limits.bytes as f64 {
        true => writeln!(
            out,
            "cost: the file will take about {:.1} MB",
            bytes / MEGABYTE
        ),
        false => writeln!(
            out,
            "cost: the file will reach its limit of {} MB after about {:.1} s (--max-megabytes)",
            limits.bytes as f64 / MEGABYTE,
            limits.bytes as f64 / cost.bytes_per_second as f64,
        ),
    }
}
