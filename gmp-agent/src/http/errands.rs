//! Work that reads a process because a client asked for it.
//!
//! Such a read can block for ever, so it gets a thread of its own, and the client is answered when
//! its time is up. The thread keeps its place until it ends. A process can have only one of the
//! places, so one that hangs leaves room for the rest.

use crate::ids::Pid;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{Semaphore, oneshot};

const PLACES: usize = 2;

/// For the wait for a place and the work together.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Errands {
    patience: Duration,
    places: Arc<Semaphore>,
    turns: Mutex<HashMap<Pid, Weak<Semaphore>>>,
}

impl Default for Errands {
    fn default() -> Self {
        Self {
            patience: PATIENCE,
            places: Arc::new(Semaphore::new(PLACES)),
            turns: Mutex::default(),
        }
    }
}

impl Errands {
    /// What `work` returns, unless it takes too long.
    pub async fn run<T: Send + 'static>(
        &self,
        pid: Pid,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let errand = async {
            let turn = self.turn(pid).acquire_owned().await.ok()?;
            let place = self.places.clone().acquire_owned().await.ok()?;
            let (done, result) = oneshot::channel();
            let thread = std::thread::Builder::new().name("errand".into());
            let spawned = thread.spawn(move || {
                let _held = (turn, place);
                done.send(work()).ok();
            });
            spawned.ok()?;
            result.await.ok()
        };
        tokio::time::timeout(self.patience, errand).await.ok()?
    }

    fn turn(&self, pid: Pid) -> Arc<Semaphore> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&pid).and_then(Weak::upgrade);
        let turn = turn.unwrap_or_else(|| Arc::new(Semaphore::new(1)));
        turns.insert(pid, Arc::downgrade(&turn));
        turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[tokio::test]
    async fn a_process_that_hangs_takes_one_place_however_often_it_is_asked() {
        let mut errands = Errands {
            patience: Duration::from_millis(10),
            ..Errands::default()
        };
        let never = Arc::new(Barrier::new(usize::MAX));
        for _ in 0..=PLACES {
            let never = never.clone();
            assert_eq!(errands.run(Pid(1), move || _ = never.wait()).await, None);
        }
        errands.patience = Duration::from_secs(60);
        assert_eq!(errands.run(Pid(2), || 7).await, Some(7));
    }
}
