//! A value that the first goroutine to need it computes, while the others wait.

use super::Semaphore;
use std::sync::OnceLock;

/// Runs an initialiser once and keeps its result.
///
/// If the initialiser panics or is dropped before it ends, the next caller's runs.
///
/// ```
/// use gmp_runtime::sync::Once;
/// static ANSWER: Once<u32> = Once::new();
/// # gmp_runtime::run(async {
/// assert_eq!(*ANSWER.get_or_init(async { 42 }).await, 42);
/// assert_eq!(*ANSWER.get_or_init(async { 7 }).await, 42);
/// # });
/// ```
#[derive(Debug)]
pub struct Once<T = ()> {
    value: OnceLock<T>,
    turn: Semaphore,
}

impl<T> Once<T> {
    const_unless_loom! {
        /// One whose initialiser has not run.
        pub fn new() -> Self {
            Self {
                value: OnceLock::new(),
                turn: Semaphore::new(1),
            }
        }
    }

    /// The value, if it has been computed.
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// The value, computed by `init` if no other initialiser finishes first.
    #[track_caller]
    pub fn get_or_init(&self, init: impl Future<Output = T>) -> impl Future<Output = &T> {
        let turn = self.turn.acquire(1);
        async move {
            if let Some(value) = self.get() {
                return value;
            }
            let _turn = turn.await;
            if let Some(value) = self.get() {
                return value;
            }
            let value = init.await;
            self.value.get_or_init(|| value)
        }
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self::new()
    }
}
