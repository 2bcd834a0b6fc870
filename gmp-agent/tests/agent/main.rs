//! The agent against the real kernel and real programs: the tests that can share the machine.

mod daemon;
mod dashboards;
#[allow(dead_code, reason = "the live tests of the dashboards use the rest")]
mod dashboards_queries;
mod demo;
mod discovery;
mod faults;
mod go_builds;
mod go_damaged;
mod go_dwarf;
mod go_garbage;
mod go_oracle;
mod go_schedtrace;
mod go_services;
mod go_totals;
mod goroutines;
mod goroutines_dump;
mod goroutines_gmp;
mod holders;
mod layers;
mod own_faults;
mod page;
mod page_browser;
mod patterns;
#[path = "../programs/mod.rs"]
mod programs;
mod replay;
mod rules;
mod series_budget;
mod starts;
mod status_block;
mod top;
