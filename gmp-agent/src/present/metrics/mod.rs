//! The Prometheus metrics. A scrape reads only the agent's own memory, so it never waits on a process.

mod agent;
mod budget;
mod catalog;
mod points;
mod process;
mod starts;

use crate::fleet::Fleet;
use crate::host::shortage::require_descriptors;
use agent::Coverage;
use budget::{Claim, SeriesBudget, Tier};
use gmp_model::ids::ProcessKey;
use parking_lot::Mutex;
use std::time::Instant;

/// The counts of starts take up to one part in this many of the budget.
const STARTS_SHARE: usize = 10;

/// An observation opens so many files at once.
const DESCRIPTORS_TO_OBSERVE: usize = 2;

/// Makes scrapes, and remembers between them which series fit the budget.
#[derive(Default)]
pub struct Exporter {
    budget: Mutex<SeriesBudget<ProcessKey>>,
}

impl Exporter {
    /// The fleet now, in Prometheus's text format.
    pub fn scrape(&self, fleet: &Fleet) -> String {
        let watches = fleet.watches();
        let all = Vec::from_iter(watches.iter().map(|watch| watch.snapshot()));
        let readings = Vec::from_iter(
            all.iter()
                .filter_map(|one| Some((one, one.reading.as_ref().ok()?))),
        );
        let (sets, claims): (Vec<_>, Vec<_>) = (readings.iter())
            .map(|(snapshot, reading)| {
                let (points, sums) = (process::points(snapshot, reading), &reading.sums);
                let claim = Claim {
                    key: snapshot.key,
                    series: points.series(),
                    seconds: sums.seconds,
                    active_seconds: sums.busy_seconds() + sums.pressure_seconds,
                    is_troubled: !snapshot.findings.is_empty(),
                };
                (points, claim)
            })
            .unzip();
        let limit = fleet.config().metrics.max_series.get() as usize - agent::MAX_SERIES;
        let starts = fleet.starts();
        let (starts, dropped_starts) = starts.split_at(starts.len().min(limit / STARTS_SHARE));
        let shares = (self.budget.lock()).share(&claims, limit - starts.len(), Instant::now());

        let mut coverage = Coverage {
            observed: readings.len(),
            series: starts.len(),
            ..Coverage::default()
        };
        match watches.len() - readings.len() {
            0 => {}
            rest if require_descriptors(DESCRIPTORS_TO_OBSERVE).is_err() => {
                coverage.postponed = rest;
            }
            rest => coverage.unreadable = rest,
        }
        coverage.dropped[Tier::Alerts as usize] = dropped_starts.len();
        for (claim, &tiers) in claims.iter().zip(&shares) {
            coverage.series += claim.series[..tiers].iter().sum::<usize>();
            (tiers..Tier::ALL.len()).for_each(|tier| coverage.dropped[tier] += claim.series[tier]);
        }
        let others = [starts::points(starts), agent::points(fleet, &coverage)];
        let others = others.map(|points| (points, Tier::ALL.len()));
        let families = points::families(sets.into_iter().zip(shares).chain(others));
        let mut text = String::with_capacity((coverage.series + agent::MAX_SERIES) * 128);
        let encoded = prometheus::TextEncoder::new().encode_utf8(&families, &mut text);
        encoded.expect("every family has a name and a value");
        text
    }
}
