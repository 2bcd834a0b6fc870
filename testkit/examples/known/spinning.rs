//! A known time of spinning. An M spins for microseconds at times that nobody chooses, so this
//! thread spins itself, and says so in the status block as the only M of a second scheduler.

use crate::{converse, idle_runtime};
use gmp_abi::{StatusBlock, note};
use serde_json::json;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Spins for `busy` µs in every `period` µs.
pub fn periodic(period: u64, busy: u64, cycles: u64) {
    let (_runtime, block) = (idle_runtime(), status_block());
    block.scheduler_count.store(2, Relaxed);
    let [period, busy] = [period, busy].map(Duration::from_micros);
    converse(|| {
        let (start, mut spun) = (Instant::now(), Duration::ZERO);
        for cycle in 1..=cycles as u32 {
            let since = Instant::now();
            block.schedulers[1].spinning.store(1, Relaxed);
            while since.elapsed() < busy {}
            block.schedulers[1].spinning.store(0, Relaxed);
            spun += since.elapsed();
            std::thread::sleep((period * cycle).saturating_sub(start.elapsed()));
        }
        json!({ "seconds": spun.as_secs_f64() })
    })
}

/// The notes are in the first page of the program's image.
fn status_block() -> &'static StatusBlock {
    unsafe extern "C" {
        safe static __ehdr_start: [u32; 1024];
    }
    let header = [note::TYPE, u32::from_le_bytes(*b"gmp\0"), gmp_abi::VERSION];
    let found = __ehdr_start.windows(5).find(|words| words[..3] == header);
    let distance = &found.expect("the program has the note")[3..];
    let offset = i64::from(distance[0]) | i64::from(distance[1]) << 32;
    let address = distance
        .as_ptr()
        .addr()
        .wrapping_add_signed(offset as isize);
    // SAFETY: the note leads to the block, which is a static made of atomics.
    unsafe { &*std::ptr::with_exposed_provenance(address) }
}
