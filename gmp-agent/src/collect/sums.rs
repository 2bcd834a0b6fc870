//! Turns the totals in the maps into the model's [`Sums`]. It reads only the agent's own memory.

use super::Aggregates;
use gmp_ebpf::counter::Counter;
use gmp_model::facts::{Histogram, PSums, ProbeSums, Scale, Sums};

/// Reads one process's totals, and widens those that wrap. It must see each before it wraps again.
#[derive(Default)]
pub struct SumsReader {
    /// Each wrapping total in full, in the order in which they are read.
    wide: Vec<u128>,
    next: usize,
}

impl SumsReader {
    /// The totals now.
    pub fn read(&mut self, aggregates: &Aggregates) -> Sums {
        self.next = 0;
        let target = &aggregates.target;
        let (sampled, probed) = (&target.sampled, &target.probed);
        let has_timers = target.sample_plan.timer_mask != 0;
        let samples_stops = target.sample_plan.stopped_statuses != 0;
        Sums {
            seconds: self.seconds(&sampled.nanos),
            global_runqueue: sampled.global_runqueue.get(),
            global_runqueue_seconds: self.seconds(&sampled.global_runqueue_nanos),
            spinning_seconds: self.seconds(&sampled.spinning_nanos),
            pressure_seconds: self.seconds(&sampled.pressure_nanos),
            stopped_seconds: samples_stops.then(|| self.seconds(&sampled.stopped_nanos)),
            suspended_seconds: self.seconds(&sampled.suspended_nanos),
            long_slice_seconds: (target.sample_plan.slice_mask != 0)
                .then(|| self.seconds(&sampled.long_slice_nanos)),
            depth: self.histogram(Scale::Depth, &sampled.depth),
            timer_lateness: has_timers.then(|| self.histogram(Scale::Time, &sampled.lateness)),
            probes: aggregates.has_probes().then(|| ProbeSums {
                latency: self.histogram(Scale::Time, &probed.latency),
                run: self.histogram(Scale::Time, &probed.run),
                steal_size: self.histogram(Scale::Steal, &probed.steal_size),
            }),
            futex_waits: aggregates.kernel.is_some().then(|| {
                let kinds = target.futex_waits.each_ref();
                kinds.map(|waits| self.histogram(Scale::Time, waits))
            }),
            // Last, because their number changes.
            ps: self.ps(aggregates),
        }
    }

    fn ps(&mut self, aggregates: &Aggregates) -> Vec<PSums> {
        let count = aggregates.target.sampled.p_count.get() as u32;
        let totals = aggregates.pages().flatten().zip(0..count);
        let live = totals.filter_map(|(p, id)| {
            Some(PSums {
                id,
                runqueue_seconds: self.seconds(&p.runqueue_nanos),
                busy_seconds: self.seconds(&p.busy_nanos),
                runqueue: p.last.get().checked_sub(1)?,
            })
        });
        live.collect()
    }

    fn histogram(&mut self, scale: Scale, totals: &gmp_ebpf::histogram::Histogram) -> Histogram {
        Histogram {
            scale,
            counts: totals.buckets.each_ref().map(Counter::get),
            sum: self.widen(&totals.sum) / scale.raw().1,
        }
    }

    fn seconds(&mut self, nanos: &Counter) -> f64 {
        self.widen(nanos) / 1e9
    }

    fn widen(&mut self, total: &Counter) -> f64 {
        if self.next == self.wide.len() {
            self.wide.push(0);
        }
        let wide = &mut self.wide[self.next];
        self.next += 1;
        *wide += u128::from(total.get().wrapping_sub(*wide as u64));
        *wide as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_that_wraps_goes_on_rising() {
        let (mut reader, total) = (SumsReader::default(), Counter::default());
        for step in 1..=9 {
            total.add(1 << 62);
            reader.next = 0;
            assert_eq!(reader.widen(&total), f64::from(step) * 2f64.powi(62));
        }
    }
}
