//! Keeps a scrape within the host's budget of series.
//!
//! Processes rank by trouble and then by activity, and the lowest loses first. The first ranks keep
//! everything. The others give up their details, then the histograms that alerts read, and then the
//! rest; no process takes a step until all of them have taken the one before.
//!
//! Three things prevent flapping: a process must be several times as active as another to take its
//! place, trouble counts for a while after it has ended, and series come back only when they fit
//! with room to spare.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

/// Activity is averaged over about this long, and trouble is remembered for as long.
const MEMORY: Duration = Duration::from_secs(300);

/// How many times as active a process must be to take the place of another.
const ADVANTAGE: f64 = 3.0;

/// Processes less active than this, in cores, are all equally quiet.
const QUIET: f64 = 0.001;

/// Series come back only while the total stays under this share of the budget.
const COMFORT: f64 = 0.95;

/// The first ranks are as many as fit in one part in this many of the budget.
const FAVOURED_SHARE: usize = 4;

gmp_abi::codes! {
    /// The series that go together, the last to go first.
    Tier {
        /// Everything else: a process without these is absent.
        Core = "processes",
        /// The histograms that alerts read.
        Alerts = "alerts",
        /// The other histograms.
        Histograms = "histograms",
        /// Series with the label `p`.
        PerP = "per_p",
    }
}

/// The tiers that go in each step.
const STEPS: [&[Tier]; 3] = [
    &[Tier::PerP, Tier::Histograms],
    &[Tier::Alerts],
    &[Tier::Core],
];

/// What one process asks for.
pub struct Claim<K> {
    pub key: K,
    /// By [`Tier`].
    pub series: [usize; Tier::ALL.len()],
    /// The seconds for which it has been watched.
    pub seconds: f64,
    /// The seconds, in those, for which it has kept Ps busy or goroutines waiting.
    pub active_seconds: f64,
    /// Whether it has a finding.
    pub is_troubled: bool,
}

#[derive(Clone, Copy)]
struct Standing {
    tiers: Option<usize>,
    activity: f64,
    active_seconds: f64,
    troubled_at: Option<Instant>,
}

/// What each process was given last time.
pub struct SeriesBudget<K> {
    standings: HashMap<K, Standing>,
    at: Instant,
}

impl<K> Default for SeriesBudget<K> {
    fn default() -> Self {
        Self {
            standings: HashMap::new(),
            at: Instant::now(),
        }
    }
}

impl<K: Copy + Eq + Hash + Ord> SeriesBudget<K> {
    /// How many tiers each claim gets, of at most `limit` series in all.
    pub fn share(&mut self, claims: &[Claim<K>], limit: usize, now: Instant) -> Vec<usize> {
        let elapsed = now - std::mem::replace(&mut self.at, now);
        let mut standings: Vec<_> = claims
            .iter()
            .map(|c| self.standing(c, elapsed, now))
            .collect();
        let losers = losers(claims, &standings, limit);
        let most = cut(claims, &losers, limit);
        let comfortable = cut(claims, &losers, (limit as f64 * COMFORT) as usize);
        let shares = standings.iter_mut().enumerate().map(|(i, standing)| {
            let tiers = standing
                .tiers
                .unwrap_or(most[i])
                .clamp(comfortable[i], most[i]);
            *standing.tiers.insert(tiers)
        });
        let shares = shares.collect();
        self.standings = claims
            .iter()
            .map(|claim| claim.key)
            .zip(standings)
            .collect();
        shares
    }

    fn standing(&self, claim: &Claim<K>, elapsed: Duration, now: Instant) -> Standing {
        let before = self.standings.get(&claim.key);
        let activity = match before {
            Some(before) if !elapsed.is_zero() => {
                let recent = (claim.active_seconds - before.active_seconds) / elapsed.as_secs_f64();
                // A young process has no older past to be averaged with.
                let memory = MEMORY.as_secs_f64().min(claim.seconds);
                let weight = (elapsed.as_secs_f64() / memory).min(1.0);
                before.activity + (recent - before.activity) * weight
            }
            _ => claim.active_seconds / claim.seconds.max(f64::MIN_POSITIVE),
        };
        Standing {
            tiers: before.and_then(|before| before.tiers),
            activity,
            active_seconds: claim.active_seconds,
            troubled_at: (claim.is_troubled.then_some(now))
                .or(before.and_then(|before| before.troubled_at))
                .filter(|&at| now - at < MEMORY),
        }
    }
}

/// The indices of the claims that may lose series, the lowest rank first.
fn losers<K: Ord>(claims: &[Claim<K>], standings: &[Standing], limit: usize) -> Vec<usize> {
    let poorest = standings.iter().filter_map(|standing| standing.tiers).min();
    let rank = |i: usize| {
        let standing = standings[i];
        let advantage = if standing.tiers > poorest {
            ADVANTAGE
        } else {
            1.0
        };
        let activity = standing.activity.max(QUIET) * advantage;
        // The bits of positive numbers are in their order.
        let is_troubled = standing.troubled_at.is_some();
        (is_troubled, activity.to_bits(), Reverse(&claims[i].key))
    };
    let mut losers = Vec::from_iter(0..claims.len());
    losers.sort_by_key(|&i| rank(i));
    let mut room = limit / FAVOURED_SHARE;
    while let Some(&i) = losers.last()
        && (standings[i].troubled_at.is_some() || standings[i].activity > QUIET)
        && let Some(rest) = room.checked_sub(claims[i].series.iter().sum())
    {
        room = rest;
        losers.pop();
    }
    losers
}

/// The tiers that each claim keeps once `losers` have given up enough to fit `limit`.
fn cut<K>(claims: &[Claim<K>], losers: &[usize], limit: usize) -> Vec<usize> {
    let mut tiers = vec![Tier::ALL.len(); claims.len()];
    let mut total: usize = claims.iter().flat_map(|claim| claim.series).sum();
    for step in STEPS {
        for &i in losers {
            for &tier in step {
                if total <= limit {
                    return tiers;
                }
                total -= claims[i].series[tier as usize];
                tiers[i] = tier as usize;
            }
        }
    }
    tiers
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Processes of 10 + 10 + 10 + 30 series, watched for `seconds` at these levels of activity.
    fn claims(seconds: f64, activity: &[f64]) -> Vec<Claim<usize>> {
        let claim = |(key, activity): (usize, &f64)| Claim {
            key,
            series: [10, 10, 10, 30],
            is_troubled: false,
            seconds,
            active_seconds: activity * seconds,
        };
        activity.iter().enumerate().map(claim).collect()
    }

    #[test]
    fn details_go_first_then_what_alerts_read_then_processes_and_the_quietest_first() {
        let claims = claims(10.0, &[0.5, 0.1, 2.0]);
        let share = |limit| SeriesBudget::default().share(&claims, limit, Instant::now());
        assert_eq!(share(180), [4, 4, 4]);
        assert_eq!(share(179), [4, 3, 4]);
        assert_eq!(share(100), [2, 2, 4]);
        assert_eq!(share(60), [2, 2, 2]);
        assert_eq!(share(40), [1, 1, 2]);
        assert_eq!(share(15), [0, 0, 1]);
    }

    #[test]
    fn late_comers_that_are_busy_or_troubled_keep_everything_beside_any_number_of_idle_ones() {
        for (idle, least) in [(120, 2), (200, 1), (400, 0)] {
            let (mut budget, now) = (SeriesBudget::default(), Instant::now());
            let mut claims = claims(10.0, &[vec![0.0; idle + 1], vec![0.005]].concat());
            claims[idle].is_troubled = true;
            budget.share(&claims[..idle], 3000, now);
            let shares = budget.share(&claims, 3000, now);
            assert_eq!(shares[idle..], [4, 4], "beside {idle}");
            assert_eq!(shares.into_iter().min(), Some(least), "beside {idle}");
        }
    }

    #[test]
    fn trouble_brings_series_back_at_once_and_keeps_them_for_a_while() {
        let (mut budget, start) = (SeriesBudget::default(), Instant::now());
        let mut claims = claims(10.0, &[1.0, 0.0]);
        let mut share = |is_troubled, after| {
            claims[1].is_troubled = is_troubled;
            claims[0].active_seconds += 1000.0;
            budget.share(&claims, 85, start + after)
        };
        assert_eq!(share(false, Duration::ZERO), [4, 2]);
        assert_eq!(share(true, Duration::ZERO), [2, 4]);
        assert_eq!(share(false, MEMORY / 2), [2, 4]);
        assert_eq!(share(false, MEMORY), [4, 2]);
    }

    #[test]
    fn noise_does_not_move_series_and_a_real_change_does() {
        let (mut budget, start) = (SeriesBudget::default(), Instant::now());
        let mut random = fastrand::Rng::with_seed(7);
        let mut claims = claims(0.0, &[0.0; 8]);
        let mut scrapes = (1..).map(|n| start + Duration::from_secs(15 * n));
        let mut scrape = |surge: Option<usize>| {
            for claim in &mut claims {
                let boost = if surge == Some(claim.key) { 20.0 } else { 1.0 };
                claim.seconds += 15.0;
                claim.active_seconds += 15.0 * boost * (0.5 + random.f64());
            }
            budget.share(&claims, 360, scrapes.next().unwrap())
        };
        let first = scrape(None);
        assert!((0..200).all(|_| scrape(None) == first));
        let loser = first.iter().position(|&tiers| tiers == 2).unwrap();
        assert!((0..8).any(|_| scrape(Some(loser))[loser] == 4));
    }

    #[test]
    fn a_process_that_comes_and_goes_at_the_limit_does_not_make_another_flap() {
        let (mut budget, now) = (SeriesBudget::default(), Instant::now());
        let mut claims = claims(10.0, &[1.0; 21]);
        claims[20].series = [10, 0, 0, 0];
        claims[20].active_seconds = 1000.0;
        let with = budget.share(&claims, 1205, now);
        let without = budget.share(&claims[..20], 1205, now);
        assert!(with.contains(&3));
        assert_eq!(with[..20], without);
    }

    #[test]
    fn no_share_is_ever_over_the_limit() {
        let (mut budget, mut random) = (SeriesBudget::default(), fastrand::Rng::with_seed(3));
        for _ in 0..500 {
            let activity: Vec<_> = (0..random.usize(..12)).map(|_| random.f64()).collect();
            let (claims, limit) = (claims(10.0, &activity), random.usize(..700));
            let shares = budget.share(&claims, limit, Instant::now());
            let given = claims
                .iter()
                .zip(shares)
                .flat_map(|(c, tiers)| &c.series[..tiers]);
            assert!(given.sum::<usize>() <= limit);
        }
    }
}
