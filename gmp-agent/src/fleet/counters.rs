//! What the fleet's threads have done, and what has gone wrong for them.

use super::supervisor::Faults;
use crate::host::shortage::Shortage;
use gmp_ebpf::counter::Counter;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A shortage that goes on is logged again after this long.
const REMIND_AFTER: Duration = Duration::from_secs(300);

/// What the fleet's threads have done.
#[derive(Default)]
pub struct Counters {
    pub samples: Counter,
    pub failed_samples: Counter,
    pub failed_observations: Counter,
    /// Looks at a process, and connections, that had to wait for want of descriptors or memory.
    pub shortages: Counter,
    /// Panics, and threads that were replaced.
    pub threads: Arc<Faults>,
    shortage_logged: Mutex<Option<Instant>>,
}

impl Counters {
    /// Counts work that had to wait, and logs why now and then.
    pub fn note_shortage(&self, shortage: Shortage) {
        self.shortages.add(1);
        let mut logged = self.shortage_logged.lock();
        if logged.is_none_or(|at| at.elapsed() > REMIND_AFTER) {
            *logged = Some(Instant::now());
            tracing::warn!("work is postponed: {shortage}");
        }
    }
}
