//! Keeps a scrape within the host's budget of series.
//!
//! The per-P series of every process go before any histogram does, and every histogram before any
//! process. Within a tier the quietest process loses first. Two things prevent flapping: a process
//! must be several times as active as another to take its place, and series come back only when
//! they fit with room to spare.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

/// Activity is averaged over about this long.
const MEMORY: Duration = Duration::from_secs(300);

/// How many times as active a process must be to take the place of another.
const ADVANTAGE: f64 = 3.0;

/// Processes less active than this, in cores, are all equally quiet.
const QUIET: f64 = 0.01;

/// Series come back only while the total stays under this share of the budget.
const COMFORT: f64 = 0.95;

gmp_abi::codes! {
    /// The series that go together, the last to go first.
    Tier {
        /// Everything else: a process without these is absent.
        Core = "processes",
        /// Histograms.
        Histograms = "histograms",
        /// Series with the label `p`.
        PerP = "per_p",
    }
}

/// What one process asks for.
pub struct Claim<K> {
    pub key: K,
    /// By [`Tier`].
    pub series: [usize; Tier::ALL.len()],
    /// The seconds for which it has been watched.
    pub seconds: f64,
    /// The seconds, in those, for which it has kept Ps busy or goroutines waiting.
    pub active_seconds: f64,
}

#[derive(Clone, Copy)]
struct Standing {
    tiers: Option<usize>,
    activity: f64,
    active_seconds: f64,
}

/// What each process was given last time.
pub struct Budget<K> {
    standings: HashMap<K, Standing>,
    at: Instant,
}

impl<K> Default for Budget<K> {
    fn default() -> Self {
        Self {
            standings: HashMap::new(),
            at: Instant::now(),
        }
    }
}

impl<K: Copy + Eq + Hash + Ord> Budget<K> {
    /// How many tiers each claim gets, of at most `limit` series in all.
    pub fn share(&mut self, claims: &[Claim<K>], limit: usize, now: Instant) -> Vec<usize> {
        let elapsed = now - std::mem::replace(&mut self.at, now);
        let mut standings: Vec<_> = claims.iter().map(|c| self.standing(c, elapsed)).collect();
        let rank = |i: usize| {
            let Standing {
                tiers, activity, ..
            } = standings[i];
            activity.max(QUIET) * ADVANTAGE.powi(tiers.unwrap_or(0) as i32)
        };
        let mut quietest_first: Vec<_> = (0..claims.len()).collect();
        let newest_first = |a: usize, b: usize| claims[b].key.cmp(&claims[a].key);
        quietest_first.sort_by(|&a, &b| rank(a).total_cmp(&rank(b)).then(newest_first(a, b)));

        let most = cut(claims, &quietest_first, limit);
        let comfortable = cut(claims, &quietest_first, (limit as f64 * COMFORT) as usize);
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

    fn standing(&self, claim: &Claim<K>, elapsed: Duration) -> Standing {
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
        }
    }
}

/// The tiers that each claim keeps once enough have gone to fit `limit`.
fn cut<K>(claims: &[Claim<K>], quietest_first: &[usize], limit: usize) -> Vec<usize> {
    let mut tiers = vec![Tier::ALL.len(); claims.len()];
    let mut total: usize = claims.iter().flat_map(|claim| claim.series).sum();
    for tier in (0..Tier::ALL.len()).rev() {
        for &i in quietest_first {
            if total <= limit {
                return tiers;
            }
            total -= claims[i].series[tier];
            tiers[i] = tier;
        }
    }
    tiers
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Processes of 10 + 20 + 30 series, watched for `seconds` at these levels of activity.
    fn claims(seconds: f64, activity: &[f64]) -> Vec<Claim<usize>> {
        let claim = |(key, activity): (usize, &f64)| Claim {
            key,
            series: [10, 20, 30],
            seconds,
            active_seconds: activity * seconds,
        };
        activity.iter().enumerate().map(claim).collect()
    }

    #[test]
    fn per_p_series_go_first_then_histograms_then_processes_and_the_quietest_first() {
        let claims = claims(10.0, &[0.5, 0.1, 2.0]);
        let share = |limit| Budget::default().share(&claims, limit, Instant::now());
        assert_eq!(share(180), [3, 3, 3]);
        assert_eq!(share(179), [3, 2, 3]);
        assert_eq!(share(90), [2, 2, 2]);
        assert_eq!(share(50), [1, 1, 2]);
        assert_eq!(share(15), [0, 0, 1]);
    }

    #[test]
    fn noise_does_not_move_series_and_a_real_change_does() {
        let (mut budget, start) = (Budget::default(), Instant::now());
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
        assert!((0..8).any(|_| scrape(Some(loser))[loser] == 3));
    }

    #[test]
    fn a_process_that_comes_and_goes_at_the_limit_does_not_make_another_flap() {
        let (mut budget, now) = (Budget::default(), Instant::now());
        let mut claims = claims(10.0, &[1.0; 21]);
        claims[20].series = [10, 0, 0];
        claims[20].active_seconds = 1000.0;
        let with = budget.share(&claims, 1205, now);
        let without = budget.share(&claims[..20], 1205, now);
        assert!(with.contains(&2));
        assert_eq!(with[..20], without);
    }

    #[test]
    fn no_share_is_ever_over_the_limit() {
        let (mut budget, mut random) = (Budget::default(), fastrand::Rng::with_seed(3));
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
