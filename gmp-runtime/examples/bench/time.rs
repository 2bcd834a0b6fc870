//! What timers cost.

use crate::harness::{check, cpu_nanos, nap};
use crate::tasks::GROUP;
use gmp_runtime::time::sleep;

pub async fn timers<const STACKFUL: bool>(n: u64) -> f64 {
    GROUP.add(check(n.try_into()));
    let before = cpu_nanos();
    for i in 0..n {
        go!(async move {
            for j in 0..10 {
                wait!(sleep(nap(i, j)));
            }
            GROUP.done();
        });
    }
    wait!(GROUP.wait());
    (cpu_nanos() - before) / (10 * n) as f64
}
