//! The Prometheus metrics. A scrape reads only the agent's own memory, so it never waits on a process.

mod agent;
mod budget;
mod catalog;
mod points;
mod process;

use crate::fleet::Fleet;
use crate::ids::Pid;
use agent::Coverage;
use budget::{Budget, Claim, Tier};
use parking_lot::Mutex;
use std::time::Instant;

/// Makes scrapes, and remembers between them which series fit the budget.
#[derive(Default)]
pub struct Exporter {
    budget: Mutex<Budget<Pid>>,
}

impl Exporter {
    /// The fleet now, in Prometheus's text format.
    pub fn scrape(&self, fleet: &Fleet) -> String {
        let watches = fleet.watches();
        let readings = watches
            .iter()
            .filter_map(|watch| Some((watch, watch.reading().ok()?)));
        let readings: Vec<_> = readings.collect();
        let (sets, claims): (Vec<_>, Vec<_>) = (readings.iter())
            .map(|(watch, reading)| {
                let (points, sums) = (process::points(watch, reading), &reading.sums);
                let busy: f64 = sums.ps.iter().map(|p| p.busy_seconds).sum();
                let claim = Claim {
                    key: watch.subject.pid(),
                    series: points.series(),
                    seconds: sums.seconds,
                    active_seconds: busy + sums.pressure_seconds,
                };
                (points, claim)
            })
            .unzip();
        let limit = fleet.config().metrics.max_series.get() as usize - agent::MAX_SERIES;
        let shares = self.budget.lock().share(&claims, limit, Instant::now());

        let mut coverage = Coverage {
            observed: readings.len(),
            unreadable: watches.len() - readings.len(),
            ..Coverage::default()
        };
        for (claim, &tiers) in claims.iter().zip(&shares) {
            coverage.series += claim.series[..tiers].iter().sum::<usize>();
            (tiers..Tier::ALL.len()).for_each(|tier| coverage.dropped[tier] += claim.series[tier]);
        }
        let own = (agent::points(fleet, &coverage), Tier::ALL.len());
        let families = points::families(sets.into_iter().zip(shares).chain([own]));
        let mut text = String::with_capacity((coverage.series + agent::MAX_SERIES) * 128);
        let encoded = prometheus::TextEncoder::new().encode_utf8(&families, &mut text);
        encoded.expect("every family has a name and a value");
        text
    }
}
