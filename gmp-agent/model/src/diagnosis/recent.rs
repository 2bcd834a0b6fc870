//! The last few readings and dumps of a process, and the figures that they come to.

use super::waits::{Growth, SiteKey, Still, Waits};
use super::{Figures, Queue, Stuck, Trend, WaitTime};
use crate::facts::{Dump, FutexKind, Group, Histogram, Reading, Total, Window};
use crate::ids::Time;
use gmp_abi::{MState, Source};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// A trend is made of this many steps.
pub const STEPS: usize = 10;

/// The stretch of time whose fewest goroutines make one point of the slow trend.
const FLOOR_EVERY: Duration = Duration::from_secs(60);

/// A runtime's own histogram of latency has one wait in this many.
const TIMED_ONE_IN: f64 = 8.0;

/// A wait for a P of more seconds than this is long.
const LONG_WAIT: f64 = 0.017;

/// The goroutines that a server may keep for one client, its own included. A proxy keeps four.
pub const PER_CLIENT: f64 = 6.0;

/// Each list is in order of time, and holds the ends of at most [`STEPS`] steps.
#[derive(Default)]
pub struct Recent {
    readings: VecDeque<Reading>,
    waits: VecDeque<Waits>,
    /// What the last of `waits` was made from.
    groups: Option<Arc<[Group]>>,
    lock_wait_at_dump: Option<f64>,
    floors: VecDeque<(Time, f64)>,
    floor_so_far: Option<(Time, f64)>,
    highest_floor: f64,
}

/// Adds `item`, and keeps the ends of at most [`STEPS`] steps.
pub fn push<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() > STEPS {
        list.pop_front();
    }
    list.reserve_exact(1);
    list.push_back(item);
}

impl Recent {
    pub fn add_reading(&mut self, reading: Reading) {
        if let Some(parked) = reading.parked() {
            let clients = self.waits.back().map_or(0.0, |waits| self.clients(waits));
            let parked = parked - PER_CLIENT * clients;
            let (since, floor) = self
                .floor_so_far
                .get_or_insert((reading.observed_at, parked));
            *floor = floor.min(parked);
            if reading.observed_at - *since >= FLOOR_EVERY {
                push(&mut self.floors, (*since, *floor));
                self.highest_floor = self.highest_floor.max(*floor);
                self.floor_so_far = None;
            }
        }
        push(&mut self.readings, reading);
    }

    /// Adds a dump, unless it is no newer than the last.
    pub fn add_dump(&mut self, dump: &Dump) {
        let is_same = |groups| Arc::ptr_eq(groups, &dump.groups);
        let waits = match self.waits.back() {
            Some(last) if last.at >= dump.started => return,
            Some(last) if self.groups.as_ref().is_some_and(is_same) => last.again(dump.started),
            _ => Waits::new(dump),
        };
        self.groups = Some(dump.groups.clone());
        self.lock_wait_at_dump = self.lock_wait();
        push(&mut self.waits, waits);
    }

    /// Forgets the dumps, which are no longer to be had.
    pub fn lose_dump(&mut self) {
        self.waits.clear();
        self.groups = None;
    }

    /// Whether the last step shows the beginning of trouble that leaves the Ps idle.
    pub fn is_worsening(&self) -> bool {
        let mut latest = self.readings.iter().rev();
        latest.next().zip(latest.next()).is_some_and(|(to, from)| {
            to.observed.goroutines > from.observed.goroutines
                || to.all_threads() > from.all_threads()
                || Window { from, to }.lock_wait() >= Some(1.0)
                || self
                    .waits
                    .back()
                    .is_some_and(|waits| waits.deadlocked.is_some())
        })
    }

    /// The rates of the last `steps` steps, and the trends of all, once there are that many.
    pub fn figures(&self, steps: usize) -> Option<Figures> {
        let readings = self
            .readings
            .range(self.readings.len().checked_sub(steps + 1)?..);
        let (from, to) = (readings.clone().next()?, self.readings.back()?);
        let window = Window { from, to };
        let depth = to.sums.depth.since(&from.sums.depth);
        let lateness = |of: Window| of.histogram(|reading| reading.sums.timer_lateness.as_ref());
        let latency = window.histogram(Reading::latency);
        let threads = |state| readings.clone().map(move |reading| reading.threads(state));
        let wakeups =
            |kind| Some(window.futex_waits(kind)?.count() as f64 / window.observed_seconds());
        // A small share rests on few samples, so it must hold over all that is kept as well.
        let whole = Window {
            from: self.readings.front()?,
            to,
        };
        let sampled =
            |share: &dyn Fn(Window) -> Option<f64>| Some(share(window)?.min(share(whole)?));
        let each_step =
            (readings.clone().zip(readings.clone().skip(1))).map(|(from, to)| Window { from, to });
        // One sample can stand for most of a second, so the stops must show in more than one step.
        let stops = |of: Window| of.mean(|sums| sums.stopped_seconds);
        let with_stops = each_step.clone().filter(|&step| stops(step) > Some(0.0));
        let sampled_stops =
            sampled(&stops).map(|share| if with_stops.count() > 1 { share } else { 0.0 });
        let schedules = Source::ALL.map(|source| window.total(Total::Schedules(source)));
        let one_in = (to.observed.latency.as_ref()).map_or(1.0, |_| TIMED_ONE_IN);
        let per_second = |timed: f64| timed * one_in / window.observed_seconds();
        let ps = f64::from(to.observed.maxprocs.max(1));
        let queued = depth.mean()? * ps;
        // By Little's law, waits that add up to a second each second are one goroutine in the queues.
        let long_wait_share = |all| 1.0 - (per_second(short_waits(all)) / queued).min(1.0);
        let (first, last) = (self.waits.front(), self.waits.back());
        let clients_gained = first.zip(last).map_or(0.0, |(first, last)| {
            self.clients(last) - self.clients(first)
        });
        // What grows along with clients is likely to be kept for each.
        let may_leak = |growth, gain: f64| {
            growth == Growth::Leak || growth == Growth::Suspect && 2.0 * clients_gained < gain
        };
        let (site, parked_at_site) = self.fastest_site(may_leak).unzip();
        let (growth_site, growth) = self
            .fastest_site(|growth, _| growth == Growth::Client)
            .unzip();
        let stuck = |still: fn(&Waits) -> Option<Still>| {
            let last = last.filter(|last| last.has_objects)?;
            Some(still(last).map_or(Stuck::default(), |still| Stuck {
                goroutines: still.count as f64,
                seconds: (last.at - still.since).as_secs_f64(),
                is_proven: still.is_proven,
            }))
        };
        let descriptors = readings
            .clone()
            .filter_map(|reading| reading.observed.descriptors);
        let [descriptors, descriptor_limit] = descriptors
            .max()
            .map_or([None; 2], |both| both.map(|n| Some(n as f64)));
        Some(Figures {
            seconds: window.observed_seconds(),
            ps,
            busy_ps: window.mean(|sums| Some(sums.busy_seconds()))?,
            depth: depth.mean()?,
            queued_share: share_over(&depth, 2.0)?,
            runnable: self.trend(|reading| Some(reading.runnable())),
            schedules: (schedules.into_iter().sum::<Option<f64>>())
                .or(latency.as_ref().map(|all| per_second(all.count() as f64))),
            latency_p50: latency.as_ref().and_then(|all| all.quantile(0.5)),
            latency_p99: latency.as_ref().and_then(|all| all.quantile(0.99)),
            long_wait_share: latency.as_ref().map(long_wait_share),
            late_share: sampled(&|of| share_over(&lateness(of)?, 0.004)),
            lateness_p99: lateness(window).and_then(|all| all.quantile(0.99)),
            preemptions: window.total(Total::Preemptions),
            long_slices: window.mean(|sums| sums.long_slice_seconds),
            stopped_share: window.stopped_share(sampled_stops),
            created: window.total(Total::GoroutinesCreated),
            parked: self.trend(Reading::parked),
            parked_floor: self.slow_trend(),
            parked_at_site,
            site,
            clients_gained,
            growth,
            growth_site,
            stuck_senders: stuck(|waits| waits.stuck_senders),
            deadlocked: stuck(|waits| waits.deadlocked),
            deadlock_is_of_senders: last.is_some_and(|last| last.deadlock_is_of_senders),
            stuck_on_lock: stuck(|waits| waits.stuck_on_lock),
            queue: self.queue(from.observed_at),
            descriptors,
            descriptor_limit,
            unaccepted: None,
            lock_wait: window.lock_wait(),
            typical_lock_wait: median(each_step.filter_map(|step| step.lock_wait())),
            on_locks: self.on_locks(from.observed_at),
            on_sockets: self.typical(from.observed_at, |waits| waits.on_sockets),
            threads: self.trend(|reading| Some(reading.all_threads())),
            syscall_threads: threads(MState::Syscall).fold(0.0, f64::max),
            detached_threads: threads(MState::Detached).sum::<f64>() / (steps + 1) as f64,
            spinning_threads: window.mean(|sums| Some(sums.spinning_seconds))?,
            locked_threads: to.observed.locked_threads.into(),
            idle_wakeups: wakeups(FutexKind::Idle),
            locked_wakeups: wakeups(FutexKind::Locked)
                .or_else(|| window.rate(|seen| Some(seen.locked_timeslices? as f64))),
            suspended_share: window.mean(|sums| Some(sums.suspended_seconds))?,
            suspension: readings
                .clone()
                .rev()
                .find_map(|reading| reading.observed.suspension),
            cpu: window.cpu()?,
            system_cpu: window.rate(|seen| Some(seen.cpu.system.as_secs_f64()))?,
            cpu_wait: window.cpu_wait(),
            timeslices: window.rate(|seen| Some(seen.kernel_wait?.timeslices as f64)),
            cpus: to.observed.cpus.map(|cpus| cpus.count.into()),
            idle_cpus: window.unused_cpus(|unused| unused.idle),
            stolen_cpus: window.unused_cpus(|unused| unused.stolen),
            quota: to.observed.quota.and_then(|quota| quota.cores),
            quota_is_inherited: to.observed.quota.is_some_and(|quota| quota.is_inherited),
            throttled_share: window.throttled_share(),
            throttled_cpus: window.rate(|seen| Some(seen.quota?.throttled.as_secs_f64())),
            throttled_from_above: window
                .rate(|seen| Some(seen.quota?.throttled_from_above?.as_secs_f64())),
        })
    }

    fn trend(&self, count: impl Fn(&Reading) -> Option<f64>) -> Option<Trend> {
        Trend::of(
            (self.readings.iter())
                .filter_map(|reading| Some((reading.observed_at, count(reading)?))),
        )
    }

    /// Traffic also rises for minutes on end, but only a leak goes past every earlier peak.
    fn slow_trend(&self) -> Option<Trend> {
        let is_record = self.floors.get(STEPS)?.1 >= self.highest_floor;
        is_record.then(|| Trend::of(self.floors.iter().copied()))?
    }

    /// What the dumps together make of a site.
    fn growth(&self, site: SiteKey) -> Option<Growth> {
        let all = self.waits.iter().flat_map(Waits::sites);
        all.filter(|&(key, ..)| key == site)
            .map(|(.., growth)| growth)
            .max()
    }

    fn clients(&self, waits: &Waits) -> f64 {
        let sites = waits
            .sites()
            .filter(|&(site, ..)| self.growth(site) == Some(Growth::Client));
        sites.map(|(_, count, _)| count as f64).sum()
    }

    /// The longest of the queues that some dump shows to be served.
    fn queue(&self, start: Time) -> Option<Queue> {
        let recent = self.waits.iter().filter(|waits| waits.at >= start).count();
        let recent = self
            .waits
            .range(self.waits.len().checked_sub(recent.max(3))?..);
        let queues = self.waits.back()?.lines.iter().filter_map(|latest| {
            let each = recent
                .clone()
                .map(|waits| waits.lines.iter().find(|it| it.address == latest.address));
            let mut counts = Vec::from_iter(each.clone().map(|line| line.map_or(0, |it| it.count)));
            counts.sort_unstable();
            each.clone()
                .flatten()
                .any(|line| line.is_served)
                .then(|| Queue {
                    goroutines: counts[counts.len() / 4] as f64,
                    wait: WaitTime::of(each.clone().flatten().map(|line| line.motion)),
                    is_behind_lock: 2 * each.flatten().filter(|line| line.is_behind_lock).count()
                        > counts.len(),
                    address: latest.address,
                })
        });
        queues.max_by(|a, b| a.goroutines.total_cmp(&b.goroutines))
    }

    /// Of the sites that `is_chosen` by their kind and their gain.
    fn fastest_site(&self, is_chosen: impl Fn(Growth, f64) -> bool) -> Option<(SiteKey, Trend)> {
        let (first, last) = (self.waits.front()?, self.waits.back()?);
        let gained = last.sites().filter(|&(site, count, _)| {
            let gain = count.saturating_sub(first.count(site).unwrap_or(0));
            gain > 0
                && self
                    .growth(site)
                    .is_some_and(|growth| is_chosen(growth, gain as f64))
        });
        let trends = gained.filter_map(|(site, ..)| {
            let point = |waits: &Waits| Some((waits.at, waits.count(site)? as f64));
            Some((site, Trend::of(self.waits.iter().filter_map(point))?))
        });
        trends.max_by_key(|(_, trend)| (trend.is_steady, (trend.last - trend.first) as i64))
    }

    /// A dump is one moment, so the median counts. In a large process they come seldom, and then
    /// it is the lesser of the last two, however old.
    fn typical(&self, start: Time, count: impl Fn(&Waits) -> u64) -> Option<f64> {
        let recent = self.waits.iter().filter(|waits| waits.at >= start).count();
        let waits = self.waits.iter().rev().take(recent.max(2));
        median(waits.map(|waits| count(waits) as f64))
    }

    /// An old dump says nothing of a queue for a lock once waits have ended since.
    fn on_locks(&self, start: Time) -> Option<f64> {
        let seen = self.typical(start, |waits| waits.on_locks)?;
        let ended = self.lock_wait().zip(self.lock_wait_at_dump);
        let has_moved = ended.is_some_and(|(now, then)| now - then > 0.01 * seen);
        (self.waits.back()?.at >= start || !has_moved).then_some(seen)
    }

    fn lock_wait(&self) -> Option<f64> {
        let totals = &self.readings.back()?.observed.totals;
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
