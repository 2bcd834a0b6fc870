//! The one way to read a watched process on demand, and to names of code.
//!
//! Such a read can block for ever, so it gets a thread of its own, and the caller gets a future that
//! it may drop. The thread keeps its place until it ends. A process can have only one of the places,
//! so one that hangs leaves room for the rest. The futures need no runtime.

use super::Watch;
use crate::collect::examine;
use gmp_inspect::Error;
use gmp_inspect::memory::ReadError;
use gmp_model::diagnosis::{Examination, Finding};
use gmp_model::facts::Dump;
use std::io;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::{Semaphore, oneshot};

static PLACES: Semaphore = Semaphore::const_new(2);

impl Watch {
    /// Every goroutine, now.
    pub async fn goroutines(self: Arc<Self>) -> Result<Dump, Error> {
        read(self.turn.clone(), move || {
            self.collector.subject.goroutines()
        })
        .await?
    }

    /// Its present findings, each with the code responsible.
    pub async fn explain(self: Arc<Self>) -> Result<Vec<Finding>, Error> {
        let mut findings = self.record.lock().monitor.findings().to_vec();
        read(self.turn.clone(), move || {
            examine::blame(&self.collector.subject, &mut findings);
            findings
        })
        .await
    }

    /// See [`examine::examine`].
    pub async fn examine(self: Arc<Self>, end: Instant) -> Result<Examination, Error> {
        read(self.turn.clone(), move || {
            examine::examine(&self.collector, end)
        })
        .await?
    }
}

async fn read<T: Send + 'static>(
    turn: Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    let held = (turn.acquire_owned().await, PLACES.acquire().await);
    let (done, result) = oneshot::channel();
    let spawned = std::thread::Builder::new()
        .name("read".into())
        .spawn(move || {
            let _held = held;
            done.send(work()).ok();
        });
    spawned.map_err(ReadError::Other)?;
    let panicked = |_| ReadError::Other(io::Error::other("a bug made the agent fail on it"));
    Ok(result.await.map_err(panicked)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;
    use tokio::time::timeout;

    #[tokio::test]
    async fn a_process_that_hangs_takes_one_place_however_often_it_is_asked() {
        let [hanging, other] = [(); 2].map(|()| Arc::new(Semaphore::new(1)));
        for _ in 0..5 {
            let never = read(hanging.clone(), || std::thread::sleep(Duration::MAX));
            assert!(timeout(Duration::from_millis(10), never).await.is_err());
        }
        assert_eq!(read(other, || 7).await.unwrap(), 7);
    }
}
