//! Tests, benchmarks, the eBPF build and packaging.

fn main() {}
