//! A read of a process that the screen does not wait for, since it can take for ever.

use crate::fleet::Watch;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The last result of a read, and the next one if that is under way.
pub struct Background<T> {
    pub last: Option<Outcome<T>>,
    running: Option<JoinHandle<Outcome<T>>>,
}

pub struct Outcome<T> {
    pub value: T,
    pub started: Instant,
    pub took: Duration,
}

impl<T: Send + 'static> Background<T> {
    pub fn new() -> Self {
        Self {
            last: None,
            running: None,
        }
    }

    /// Starts `read`, unless the last one has not ended.
    pub fn start(&mut self, watch: &Arc<Watch>, read: fn(&Watch) -> T) {
        let (watch, started) = (watch.clone(), Instant::now());
        self.running.get_or_insert_with(|| {
            std::thread::spawn(move || Outcome {
                value: read(&watch),
                started,
                took: started.elapsed(),
            })
        });
    }

    /// Takes the result of a read that has ended, and says whether there was one.
    pub fn collect(&mut self) -> bool {
        let ended = self.running.take_if(|thread| thread.is_finished());
        let outcome = ended.map(|thread| thread.join().expect("a read does not panic"));
        outcome.map(|new| self.last = Some(new)).is_some()
    }
}
