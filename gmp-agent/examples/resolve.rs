//! Resolves one executable, and prints as JSON what that took and what was not found.
//! `cargo xtask bench resolve` runs it.

use anyhow::Context;
use gmp_agent::host::executable::Resolver;
use std::fs::File;
use std::time::Instant;

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os().nth(1).context("usage: resolve FILE")?;
    let file = File::open(path)?;
    let start = Instant::now();
    let executable = Resolver::default().resolve(&file)?;
    let (seconds, heap) = (start.elapsed().as_secs_f64(), HEAP.peak_usage());
    let layout = &executable.layout;
    let report = serde_json::json!({
        "version": layout.version,
        "seconds": seconds,
        "heap_bytes": heap,
        "gaps": layout.gaps,
    });
    println!("{report}");
    Ok(())
}
