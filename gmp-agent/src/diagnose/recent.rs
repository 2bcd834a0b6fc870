//! The last few marks and crowds of a process, and the figures that they come to.

use super::crowd::{Crowd, SiteKey};
use super::span::Span;
use super::{Figures, Mark, Trend};
use crate::layout::Total;
use crate::model::{FutexKind, Histogram};
use crate::walk::{Census, Group};
use gmp_abi::{MState, Source};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A trend is made of this many steps.
pub const STEPS: usize = 10;

/// The stretch of time whose fewest goroutines make one point of the slow trend.
const FLOOR_EVERY: Duration = Duration::from_secs(60);

/// A runtime's own histogram of latency has one wait in this many.
const TIMED_ONE_IN: f64 = 8.0;

/// A wait for a P of more seconds than this is long.
const LONG_WAIT: f64 = 0.017;

/// Each list is in order of time, and holds the ends of at most [`STEPS`] steps.
#[derive(Default)]
pub struct Recent {
    marks: VecDeque<Mark>,
    crowds: VecDeque<Crowd>,
    /// What the last crowd was made from.
    groups: Option<Arc<[Group]>>,
    lock_wait_at_census: Option<f64>,
    floors: VecDeque<(Instant, f64)>,
    floor_so_far: Option<(Instant, f64)>,
    highest_floor: f64,
}

fn push<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() > STEPS {
        list.pop_front();
    }
    list.reserve_exact(1);
    list.push_back(item);
}

impl Recent {
    pub fn add_mark(&mut self, mark: Mark) {
        if let Some(parked) = mark.parked() {
            let (since, floor) = self.floor_so_far.get_or_insert((mark.at, parked));
            *floor = floor.min(parked);
            if mark.at - *since >= FLOOR_EVERY {
                push(&mut self.floors, (*since, *floor));
                self.highest_floor = self.highest_floor.max(*floor);
                self.floor_so_far = None;
            }
        }
        push(&mut self.marks, mark);
    }

    /// Adds a census, unless it is no newer than the last.
    pub fn add_census(&mut self, census: &Census) {
        let is_same = |groups| Arc::ptr_eq(groups, &census.groups);
        let crowd = match self.crowds.back() {
            Some(last) if last.at >= census.started => return,
            Some(last) if self.groups.as_ref().is_some_and(is_same) => last.again(census.started),
            _ => Crowd::new(census),
        };
        self.groups = Some(census.groups.clone());
        self.lock_wait_at_census = self.lock_wait();
        push(&mut self.crowds, crowd);
    }

    /// Keeps every other mark and crowd, to make room for a window twice as long.
    pub fn thin(&mut self) {
        fn every_other<T>(list: &mut VecDeque<T>) {
            *list = list.drain(..).step_by(2).collect();
        }
        every_other(&mut self.marks);
        every_other(&mut self.crowds);
    }

    /// Forgets the censuses, which are no longer to be had.
    pub fn lose_census(&mut self) {
        self.crowds.clear();
        self.groups = None;
    }

    /// Whether the last step shows the beginning of trouble that leaves the Ps idle.
    pub fn is_worsening(&self) -> bool {
        let mut latest = self.marks.iter().rev();
        latest.next().zip(latest.next()).is_some_and(|(to, from)| {
            to.observed.goroutines > from.observed.goroutines
                || to.all_threads() > from.all_threads()
                || Span { from, to }.lock_wait() >= Some(1.0)
        })
    }

    /// The rates of the last `steps` steps, and the trends of all, once there are that many.
    pub fn figures(&self, steps: usize) -> Option<Figures> {
        let marks = self.marks.range(self.marks.len().checked_sub(steps + 1)?..);
        let (from, to) = (marks.clone().next()?, self.marks.back()?);
        let span = Span { from, to };
        let depth = to.depth.since(&from.depth);
        let lateness = span.histogram(|mark| &mark.lateness);
        let latency = span.histogram(|mark| &mark.latency);
        let threads = |state| marks.clone().map(move |mark| mark.threads(state));
        let system_cpu = span.rate(|seen| Some(seen.cpu.system.as_secs_f64()))?;
        let periods = span.rate(|seen| Some(seen.quota?.periods as f64));
        let throttled = span.rate(|seen| Some(seen.quota?.throttled_periods as f64));
        let counted_stops = span
            .total(Total::StopTheWorldNanos)
            .map(|nanos| nanos / 1e9);
        // A small share rests on few samples, so it must hold over all that is kept as well.
        let whole = Span {
            from: self.marks.front()?,
            to,
        };
        let sampled = |share: fn(&Span) -> Option<f64>| Some(share(&span)?.min(share(&whole)?));
        let pairs = marks.clone().zip(marks.clone().skip(1));
        // One sample can stand for most of a second, so the stops must show in more than one step.
        let with_stops =
            (pairs.clone()).filter(|(from, to)| to.stopped_seconds > from.stopped_seconds);
        let sampled_stops = sampled(|span| span.increase(|mark| mark.stopped_seconds))
            .map(|share| if with_stops.count() > 1 { share } else { 0.0 });
        let schedules = Source::ALL.map(|source| span.total(Total::Schedules(source)));
        let one_in = (to.observed.latency.as_ref()).map_or(1.0, |_| TIMED_ONE_IN);
        let per_second = |timed: f64| timed * one_in / span.seconds();
        let ps = f64::from(to.observed.maxprocs.max(1));
        let queued = depth.mean()? * ps;
        // By Little's law, waits that add up to a second each second are one goroutine in the queues.
        let long_wait_share = |all| 1.0 - (per_second(short_waits(all)) / queued).min(1.0);
        let lock_waits = pairs.map(|(from, to)| Span { from, to }.lock_wait());
        let (site, parked_at_site) = self.fastest_site().unzip();
        Some(Figures {
            seconds: span.seconds(),
            ps,
            busy_ps: span.mean(|mark| mark.busy_seconds)?,
            depth: depth.mean()?,
            queued_share: share_over(&depth, 2.0)?,
            runnable: self.trend(|mark| Some(mark.runnable as f64)),
            schedules: (schedules.into_iter().sum::<Option<f64>>())
                .or(latency.as_ref().map(|all| per_second(all.count() as f64))),
            latency_p50: latency.as_ref().and_then(|all| all.quantile(0.5)),
            latency_p99: latency.as_ref().and_then(|all| all.quantile(0.99)),
            long_wait_share: latency.as_ref().map(long_wait_share),
            late_share: sampled(|span| share_over(&span.histogram(|mark| &mark.lateness)?, 0.004)),
            lateness_p99: lateness.as_ref().and_then(|all| all.quantile(0.99)),
            preemptions: span.total(Total::Preemptions),
            long_slices: (to.long_slice_seconds)
                .and(span.mean(|mark| mark.long_slice_seconds.unwrap_or(0.0))),
            stopped_share: (counted_stops
                .into_iter()
                .chain(sampled_stops)
                .reduce(f64::max))
            .map(|share| share.min(1.0)),
            created: span.total(Total::GoroutinesCreated),
            parked: self.trend(Mark::parked),
            parked_floor: self.slow_trend(),
            parked_at_site,
            site,
            lock_wait: span.lock_wait(),
            typical_lock_wait: median(lock_waits.flatten()),
            on_locks: self.on_locks(from.at),
            on_sockets: self.typical(from.at, |crowd| crowd.on_sockets),
            threads: self.trend(|mark| Some(mark.all_threads())),
            syscall_threads: threads(MState::Syscall).fold(0.0, f64::max),
            detached_threads: threads(MState::Detached).sum::<f64>() / (steps + 1) as f64,
            spinning_threads: span.mean(|mark| mark.spinning_seconds)?,
            locked_threads: to.observed.locked_threads.into(),
            idle_wakeups: span.futex_waits(FutexKind::Idle),
            locked_wakeups: (span.futex_waits(FutexKind::Locked))
                .or_else(|| span.rate(|seen| Some(seen.locked_timeslices? as f64))),
            suspended_share: span.mean(|mark| mark.suspended_seconds)?,
            suspension: marks
                .clone()
                .rev()
                .find_map(|mark| mark.observed.suspension),
            cpu: system_cpu + span.rate(|seen| Some(seen.cpu.user.as_secs_f64()))?,
            system_cpu,
            cpu_wait: span.rate(|seen| Some(seen.kernel_wait?.time.as_secs_f64())),
            timeslices: span.rate(|seen| Some(seen.kernel_wait?.timeslices as f64)),
            cpus: to.observed.cpus.map(|cpus| cpus.count.into()),
            idle_cpus: span.unused_cpus(|unused| unused.idle),
            stolen_cpus: span.unused_cpus(|unused| unused.stolen),
            quota: to.observed.quota.and_then(|quota| quota.cores),
            quota_is_inherited: to.observed.quota.is_some_and(|quota| quota.is_inherited),
            throttled_share: (throttled.zip(periods))
                .map(|(throttled, all)| throttled / all.max(f64::EPSILON)),
            throttled_cpus: span.rate(|seen| Some(seen.quota?.throttled.as_secs_f64())),
            throttled_from_above: span
                .rate(|seen| Some(seen.quota?.throttled_from_above?.as_secs_f64())),
        })
    }

    fn trend(&self, count: impl Fn(&Mark) -> Option<f64>) -> Option<Trend> {
        Trend::of((self.marks.iter()).filter_map(|mark| Some((mark.at, count(mark)?))))
    }

    /// Traffic also rises for minutes on end, but only a leak goes past every earlier peak.
    fn slow_trend(&self) -> Option<Trend> {
        let is_record = self.floors.get(STEPS)?.1 >= self.highest_floor;
        is_record.then(|| Trend::of(self.floors.iter().copied()))?
    }

    fn fastest_site(&self) -> Option<(SiteKey, Trend)> {
        let (first, last) = (self.crowds.front()?, self.crowds.back()?);
        let gained = last
            .sites()
            .filter(|&(site, count)| first.count(site) < Some(count));
        let trends = gained.filter_map(|(site, _)| {
            let point = |crowd: &Crowd| Some((crowd.at, crowd.count(site)? as f64));
            Some((site, Trend::of(self.crowds.iter().filter_map(point))?))
        });
        trends.max_by_key(|(_, trend)| (trend.is_steady, (trend.last - trend.first) as i64))
    }

    /// A census is one moment, so the median counts. In a large process they come seldom, and then
    /// it is the lesser of the last two, however old.
    fn typical(&self, start: Instant, count: impl Fn(&Crowd) -> u64) -> Option<f64> {
        let recent = self.crowds.iter().filter(|crowd| crowd.at >= start).count();
        let crowds = self.crowds.iter().rev().take(recent.max(2));
        median(crowds.map(|crowd| count(crowd) as f64))
    }

    /// An old census says nothing of a queue for a lock once waits have ended since.
    fn on_locks(&self, start: Instant) -> Option<f64> {
        let seen = self.typical(start, |crowd| crowd.on_locks)?;
        let ended = self.lock_wait().zip(self.lock_wait_at_census);
        let has_moved = ended.is_some_and(|(now, then)| now - then > 0.01 * seen);
        (self.crowds.back()?.at >= start || !has_moved).then_some(seen)
    }

    fn lock_wait(&self) -> Option<f64> {
        let totals = &self.marks.back()?.observed.totals;
        Some(*totals.get(&Total::MutexWaitNanos)? as f64 / 1e9)
    }
}

/// Of two in the middle, the lesser.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    Some(values[values.len().checked_sub(1)? / 2])
}

/// The most seconds that the waits which were not long can add up to.
fn short_waits(latency: &Histogram) -> f64 {
    let buckets = latency.scale.bounds().zip(latency.counts);
    let short = buckets.take_while(|&(bound, _)| bound <= LONG_WAIT);
    short.map(|(bound, count)| bound * count as f64).sum()
}

/// The share of a histogram that lies over the first of its bounds to reach `limit`.
fn share_over(histogram: &Histogram, limit: f64) -> Option<f64> {
    let (_, under) = histogram.cumulative().find(|&(bound, _)| bound >= limit)?;
    (histogram.count() > 0).then(|| 1.0 - under as f64 / histogram.count() as f64)
}
