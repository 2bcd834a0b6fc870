//! The agent against the real kernel and real programs. One binary, so that it links once.

mod bpftrace;
mod daemon;
mod dashboards;
mod demo;
mod discovery;
mod doctor;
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
mod known_values;
mod page;
mod page_browser;
mod programs;
mod rules;
mod top;
mod trace;
mod trace_probes;
