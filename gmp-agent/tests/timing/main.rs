//! The tests that measure time, or to which other work is a noisy neighbour. Each has the machine to itself.

mod bpftrace;
mod dashboards_live;
#[allow(dead_code, reason = "the other tests of the dashboards use the rest")]
#[path = "../agent/dashboards_queries.rs"]
mod dashboards_queries;
mod explain;
mod explain_daemon;
mod explain_host;
mod metrics_page;
#[path = "../programs/mod.rs"]
mod programs;
