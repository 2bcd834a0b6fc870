//! The starts of services, which belong to no one process.

use super::catalog::Metric;
use super::points::Points;
use crate::store::Starter;

pub fn points(starts: &[(Starter, u64)]) -> Points<'static> {
    let mut points = Points::default();
    for (program, count) in starts {
        let labels = [
            ("service", &*program.service),
            ("runtime", program.runtime.name()),
            ("exe", &program.exe),
        ];
        points.count(Metric::Starts, &labels, *count);
    }
    points
}
