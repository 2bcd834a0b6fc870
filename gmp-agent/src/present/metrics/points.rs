//! The values of one scrape, and their translation into Prometheus's own types.

use super::budget::Tier;
use super::catalog::{FAMILIES, Family, Metric};
use gmp_model::facts::Histogram;
use prometheus::proto::{self, LabelPair, MetricFamily, MetricType};

/// One labelled value of a metric.
struct Point<'a> {
    metric: Metric,
    labels: Vec<LabelPair>,
    value: Value<'a>,
}

enum Value<'a> {
    Number(f64),
    Histogram(&'a Histogram),
}

/// The points of one process, or of the agent.
#[derive(Default)]
pub struct Points<'a> {
    /// The labels that all of them have.
    common: Vec<LabelPair>,
    points: Vec<Point<'a>>,
}

type Labels<'l> = &'l [(&'static str, &'l str)];

fn pairs(labels: Labels) -> impl Iterator<Item = LabelPair> {
    labels.iter().map(|&(name, value)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    })
}

impl<'a> Points<'a> {
    pub fn labelled(common: Labels) -> Self {
        Self {
            common: pairs(common).collect(),
            points: Vec::new(),
        }
    }

    /// Adds nothing for `None`: what is not known is absent.
    pub fn number(&mut self, metric: Metric, labels: Labels, value: impl Into<Option<f64>>) {
        self.add(metric, labels, value.into().map(Value::Number));
    }

    /// Adds nothing for `None`.
    pub fn count(&mut self, metric: Metric, labels: Labels, value: impl Into<Option<u64>>) {
        self.number(metric, labels, value.into().map(|count| count as f64));
    }

    /// Adds nothing for `None`.
    pub fn histogram(
        &mut self,
        metric: Metric,
        labels: Labels,
        value: impl Into<Option<&'a Histogram>>,
    ) {
        self.add(metric, labels, value.into().map(Value::Histogram));
    }

    fn add(&mut self, metric: Metric, labels: Labels, value: Option<Value<'a>>) {
        self.points.extend(value.map(|value| Point {
            metric,
            labels: self.common.iter().cloned().chain(pairs(labels)).collect(),
            value,
        }));
    }

    /// How many series they make, by [`Tier`].
    pub fn series(&self) -> [usize; Tier::ALL.len()] {
        let mut series = [0; _];
        for point in &self.points {
            series[point.family().tier as usize] += match point.value {
                Value::Number(_) => 1,
                // The bucket without a bound, the sum and the count.
                Value::Histogram(histogram) => histogram.scale.bounds().count() + 3,
            };
        }
        series
    }
}

impl Point<'_> {
    fn family(&self) -> &'static Family {
        &FAMILIES[self.metric as usize]
    }

    fn into_proto(self) -> proto::Metric {
        let kind = self.family().kind;
        let mut metric = proto::Metric::from_label(self.labels);
        match self.value {
            Value::Number(value) if kind == MetricType::COUNTER => {
                let mut counter = proto::Counter::default();
                counter.set_value(value);
                metric.set_counter(counter);
            }
            Value::Number(value) => {
                let mut gauge = proto::Gauge::default();
                gauge.set_value(value);
                metric.set_gauge(gauge);
            }
            Value::Histogram(values) => {
                let bucket = |(bound, count)| {
                    let mut bucket = proto::Bucket::default();
                    bucket.set_upper_bound(bound);
                    bucket.set_cumulative_count(count);
                    bucket
                };
                let mut histogram = proto::Histogram::default();
                histogram.set_bucket(values.cumulative().map(bucket).collect());
                histogram.set_sample_count(values.count());
                histogram.set_sample_sum(values.sum);
                metric.set_histogram(histogram);
            }
        }
        metric
    }
}

/// Groups by metric the points that are in each set's first `tiers`.
pub fn families<'a>(sets: impl IntoIterator<Item = (Points<'a>, usize)>) -> Vec<MetricFamily> {
    let empty = |family: &Family| {
        let mut proto = MetricFamily::default();
        proto.set_name(family.name.into());
        proto.set_help(family.help.into());
        proto.set_field_type(family.kind);
        proto
    };
    let mut families: Vec<_> = FAMILIES.iter().map(empty).collect();
    for (set, tiers) in sets {
        for point in set
            .points
            .into_iter()
            .filter(|p| (p.family().tier as usize) < tiers)
        {
            families[point.metric as usize]
                .mut_metric()
                .push(point.into_proto());
        }
    }
    families.retain(|family| !family.get_metric().is_empty());
    families
}
