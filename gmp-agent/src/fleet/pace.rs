//! How often a round comes, so that its cost follows a budget and not the number of processes.

use crate::host::cpu_budget::CpuBudget;
use gmp_ebpf::counter::Counter;
use std::time::Duration;

pub const OBSERVE_EVERY: Duration = Duration::from_secs(1);

/// The walks of all processes together, in equal shares.
pub const WALKS: CpuBudget = CpuBudget(1000);

/// No duty takes more than this, however slow that makes it.
const ANY_DUTY: CpuBudget = CpuBudget(66);

/// The mean cost is of about this many rounds. The last alone would tie the time until a sample
/// to the state at the one before.
const ROUNDS: u64 = 16;

/// What the rounds of one duty have cost.
#[derive(Default)]
pub struct Pace {
    mean_nanos: Counter,
}

impl Pace {
    /// Notes the CPU time of a round, and returns the mean.
    pub fn note(&self, cost: Duration) -> Duration {
        let mean = (self.mean_nanos.get() * (ROUNDS - 1) + cost.as_nanos() as u64) / ROUNDS;
        self.mean_nanos.set(mean);
        Duration::from_nanos(mean)
    }
}

/// `wanted`, or as much longer as rounds of this cost need.
pub fn period(wanted: Duration, cost: Duration) -> Duration {
    wanted.max(ANY_DUTY.period(cost))
}

/// The same for the sampler, which gives up rate well before that: as long as it keeps a fifth of
/// it, it spends no more than this on each sample that is wanted. At 50 a second that is 0.15% of a core.
pub fn sampling_period(wanted: Duration, cost: Duration) -> Duration {
    const ALLOWANCE: Duration = Duration::from_micros(30);
    period(
        wanted.mul_f64(cost.div_duration_f64(ALLOWANCE).clamp(1.0, 5.0)),
        cost,
    )
}

/// How long a calm process may go between observations, when so many are watched. Together they get
/// about seven a second, as long as each gets one between two of Prometheus's usual scrapes.
pub fn calm_period(watched: usize) -> Duration {
    Duration::from_secs((watched as u64 * 3 / 20).min(15))
}

/// A calm process gets one in this many of its samples, while it is mostly idle.
pub fn sample_thinning(watched: usize) -> u64 {
    (watched as u64 / 12).clamp(1, 8)
}

/// The same for its share of the walks.
pub fn walk_thinning(watched: usize) -> u32 {
    (watched as u32 / 50).clamp(1, 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sampler_keeps_its_rate_then_its_allowance_then_a_fifth_of_its_rate_then_its_share() {
        let period =
            |micros| sampling_period(Duration::from_millis(20), Duration::from_micros(micros));
        let millis = [10, 30, 60, 150, 1000, 10_000].map(|cost| period(cost).as_millis());
        assert_eq!(millis, [20, 20, 40, 100, 100, 660]);
    }
}
